import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { WorkerFailure } from "../../../protocol/Worker.ts";
import type { Backend } from "../Backend.ts";
import * as Actions from "./Actions.ts";
import * as Applications from "./Applications.ts";
import { refused } from "./Failures.ts";
import * as Server from "./Server.ts";
import * as Trees from "./Trees.ts";
import * as Windows from "./Windows.ts";

/** The display that the environment names, through AT-SPI and the X protocol. */
export const make: Effect.Effect<Backend, WorkerFailure, Scope.Scope> = Effect.gen(function* () {
  const server = yield* Server.connect;
  const applications = yield* Applications.make(server);
  const windows = yield* Windows.make(server);
  const no = () => refused("this backend cannot do that yet");
  return {
    ...windows,
    ...Actions.make(applications),
    tree: Trees.make(server, applications, windows.windows),
    capture: no,
    captureScreen: no,
    pointer: no(),
    userIdleMs: Effect.undefined,
    devices: {
      check: no,
      key: no,
      character: no,
      move: no,
      button: no,
      wheel: no,
      releaseAll: Effect.void,
    },
    watchHotkey: () => Effect.void,
  };
});
