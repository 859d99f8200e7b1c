import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { BrowserContext } from "playwright-core";
import type { ToolContext } from "../code/Tool.ts";

/** Nothing was sent to any page. */
export class BrowserUnavailable extends Data.TaggedError("BrowserUnavailable")<{
  /** The cause and the fix. */
  readonly reason: string;
}> {}

export interface Contexts {
  /**
   * The session's context, with the browser started if need be and kept from idling until the scope
   * closes. It is the same object until the session is released or the browser has stopped.
   */
  readonly lease: (
    call: Pick<ToolContext, "use">,
  ) => Effect.Effect<BrowserContext, BrowserUnavailable, Scope.Scope>;
  /** Why pages may not reach this address, if they may not. */
  readonly refusal: (url: URL) => string | undefined;
}
