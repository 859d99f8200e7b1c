import type * as Effect from "effect/Effect";
import type { CallError } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { RequestError, RequestOptions } from "../../rpc/OutgoingRequests.ts";
import type { CallContext, Request } from "../../runtime/Capability.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";

/** Sends a call's request with these params, once. With a `method`, it is a request about the call's task. */
export type Exchange = (
  params: JsonObject,
  method?: string,
) => Effect.Effect<JsonObject, CallError>;

/** All that differs between speaking to a modern server and to a legacy one. */
export interface ProtocolAdapter {
  /** Sends a request of belay's own. */
  readonly ask: (
    method: string,
    params: JsonObject,
    options: RequestOptions,
  ) => Effect.Effect<JsonObject, RequestError>;
  /** A method that does nothing, and that any live server answers. */
  readonly ping: string;
  /** Tells the server this client's settings, such as its log level, before a call is sent. */
  readonly introduce: (caller: ClientHandle | undefined) => Effect.Effect<void>;
  readonly converse: (
    request: Request,
    call: CallContext,
    exchange: Exchange,
  ) => Effect.Effect<JsonObject, CallError>;
  /** Subscribes to a resource until it is interrupted, or the server ends the subscription. */
  readonly watch: (uri: string, onHeld: () => void) => Effect.Effect<unknown, RequestError>;
  /** Unsubscribes, after `watch` has ended. */
  readonly unwatch: (uri: string) => Effect.Effect<unknown, RequestError>;
  /** Has the server announce its lists' changes. `onListening` runs whenever it begins to. */
  readonly hearChanges: (onListening: () => void) => Effect.Effect<void>;
}
