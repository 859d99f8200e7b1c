import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { WorkerFailure } from "../../../protocol/Worker.ts";
import type { Backend } from "../Backend.ts";

export const make: Effect.Effect<Backend, WorkerFailure, Scope.Scope> = new WorkerFailure({
  failure: "refused",
  reason: "this backend is not in this build",
});
