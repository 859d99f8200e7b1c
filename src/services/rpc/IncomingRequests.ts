import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import { InFlight } from "../../internal/Collections.ts";
import { describeCause } from "../../internal/Format.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import {
  asJson,
  ErrorCode,
  internalError,
  invalidParams,
  keyOfId,
  type RequestId,
  RpcError,
  type Transport,
} from "../../protocol/Transport.ts";

export type RequestHandler = (
  method: string,
  params: JsonObject,
  request: {
    readonly id: RequestId;
    /** The id of this end's request that it belongs to, if the transport can tell. */
    readonly about: RequestId | undefined;
  },
) => Effect.Effect<object, RpcError>;

export const methodNotFound = (method: string): RpcError =>
  new RpcError({
    code: ErrorCode.methodNotFound,
    message: `Method not found: ${method.slice(0, 200)}`,
  });

/** The requests that one end of a transport is serving, each in its own fiber. */
export class IncomingRequests {
  readonly #transport: Transport;
  readonly #handle: RequestHandler;
  readonly #capacity: number;
  readonly #serving = new InFlight<unknown, Fiber.Fiber<unknown, unknown>>();

  constructor(transport: Transport, handle: RequestHandler, capacity: number) {
    this.#transport = transport;
    this.#handle = handle;
    this.#capacity = capacity;
  }

  serve(id: RequestId, method: string, params: unknown, about?: RequestId): Effect.Effect<void> {
    const refusal = this.#refusal(id, method, params);
    if (refusal !== undefined) return Effect.sync(() => this.refuse(id, refusal));
    const answered = Effect.map(
      Effect.suspend(() => this.#handle(method, isObject(params) ? params : {}, { id, about })),
      (result) => this.#transport.write({ jsonrpc: "2.0", id, result }),
    );
    return Effect.map(Effect.forkDetach(answered, { startImmediately: true }), (fiber) => {
      this.#serving.set(keyOfId(id), fiber);
      fiber.addObserver((exit) => {
        this.#serving.take(keyOfId(id));
        // A cancelled request gets no answer.
        if (Exit.isFailure(exit) && !Cause.hasInterruptsOnly(exit.cause))
          this.refuse(id, toRpcError(exit.cause));
      });
    });
  }

  refuse(id: RequestId | null, error: RpcError): void {
    this.#transport.write({ jsonrpc: "2.0", id, error: asJson(error) });
  }

  cancel(id: unknown): void {
    this.#serving.get(keyOfId(id))?.interruptUnsafe();
  }

  readonly answered: Effect.Effect<void> = Effect.suspend(() =>
    Effect.asVoid(Fiber.awaitAll(this.#serving.values())),
  );

  readonly cancelAll: Effect.Effect<void> = Effect.suspend(() =>
    Fiber.interruptAll(this.#serving.values()),
  );

  #refusal(id: RequestId, method: string, params: unknown): RpcError | undefined {
    if (this.#serving.has(keyOfId(id))) {
      const message = "A request with this id is still being served.";
      return new RpcError({ code: ErrorCode.invalidRequest, message });
    }
    if (params !== undefined && params !== null && !isObject(params))
      return invalidParams("params must be an object.");
    if (this.#serving.size >= this.#capacity && method !== "ping")
      return internalError("Too many requests are in flight. Nothing was sent: try again later.");
    return undefined;
  }
}

const toRpcError = (cause: Cause.Cause<RpcError>): RpcError =>
  Option.getOrElse(Cause.findErrorOption(cause), () =>
    internalError(describeCause(Cause.squash(cause))),
  );
