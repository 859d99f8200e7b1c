import * as Effect from "effect/Effect";
import type * as Duration from "effect/Duration";
import { NotApproved } from "../../protocol/Errors.ts";
import type { Caller } from "./Caller.ts";

/** A call that waits for the user. */
export interface HeldCall {
  readonly sessionId: string;
  readonly callId: string;
  readonly tool: string;
  readonly arguments: unknown;
  readonly caller: Caller | undefined;
}

export interface Approvals {
  readonly hold: (
    call: HeldCall,
    timeout: Duration.Input | undefined,
  ) => Effect.Effect<void, NotApproved>;
}

export const make: Effect.Effect<Approvals> = Effect.succeed({
  hold: ({ tool }) => Effect.fail(new NotApproved({ tool, why: "unreachable" })),
});
