import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { ErrorCode, type Link, type RequestId, RpcError } from "../../protocol/Link.ts";
import { describeCause } from "../../protocol/Wording.ts";

export type RequestHandler = (
  method: string,
  params: JsonObject,
) => Effect.Effect<object, RpcError>;

export const methodNotFound = (method: string): RpcError =>
  new RpcError({
    code: ErrorCode.methodNotFound,
    message: `Method not found: ${method.slice(0, 200)}`,
  });

/** The requests that one end of a link is serving, each in its own fiber. */
export class Incoming {
  readonly #link: Link;
  readonly #handle: RequestHandler;
  readonly #capacity: number;
  readonly #serving = new Map<RequestId, Fiber.Fiber<unknown, unknown>>();

  constructor(link: Link, handle: RequestHandler, capacity: number) {
    this.#link = link;
    this.#handle = handle;
    this.#capacity = capacity;
  }

  serve(id: RequestId, method: string, params: unknown): Effect.Effect<void> {
    const refusal = this.#refusal(id, method, params);
    if (refusal !== undefined) return Effect.sync(() => this.refuse(id, refusal));
    const answered = Effect.suspend(() =>
      method === "ping" ? Effect.succeed({}) : this.#handle(method, isObject(params) ? params : {}),
    ).pipe(Effect.map((result) => this.#link.write({ jsonrpc: "2.0", id, result })));
    return Effect.map(Effect.forkDetach(answered, { startImmediately: true }), (fiber) => {
      this.#serving.set(id, fiber);
      fiber.addObserver((exit) => {
        this.#serving.delete(id);
        // A cancelled request gets no answer.
        if (Exit.isFailure(exit) && !Cause.hasInterruptsOnly(exit.cause)) {
          this.refuse(id, toRpcError(exit.cause));
        }
      });
    });
  }

  refuse(id: RequestId | null, { code, message, data }: RpcError): void {
    this.#link.write({
      jsonrpc: "2.0",
      id,
      error: { code, message, ...(data !== undefined && { data }) },
    });
  }

  cancel(id: unknown): void {
    this.#serving.get(id as RequestId)?.interruptUnsafe();
  }

  readonly answered: Effect.Effect<void> = Effect.suspend(() =>
    Effect.asVoid(Fiber.awaitAll([...this.#serving.values()])),
  );

  readonly cancelAll: Effect.Effect<void> = Effect.suspend(() =>
    Fiber.interruptAll([...this.#serving.values()]),
  );

  #refusal(id: RequestId, method: string, params: unknown): RpcError | undefined {
    if (this.#serving.has(id)) {
      const message = "A request with this id is still being served.";
      return new RpcError({ code: ErrorCode.invalidRequest, message });
    }
    if (params !== undefined && params !== null && !isObject(params)) {
      return new RpcError({ code: ErrorCode.invalidParams, message: "params must be an object." });
    }
    if (this.#serving.size >= this.#capacity && method !== "ping") {
      const message = "Too many requests are in flight. Nothing was sent: try again later.";
      return new RpcError({ code: ErrorCode.internal, message });
    }
    return undefined;
  }
}

const toRpcError = (cause: Cause.Cause<RpcError>): RpcError =>
  Option.getOrElse(
    Cause.findErrorOption(cause),
    () => new RpcError({ code: ErrorCode.internal, message: describeCause(Cause.squash(cause)) }),
  );
