import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Struct from "effect/Struct";
import { type CallError, ServerError } from "../../protocol/Errors.ts";
import { asPlainData, withDoubles } from "../../protocol/json/PlainJson.ts";
import { isObject } from "../../protocol/Json.ts";
import { Limits, type LimitValues } from "../../protocol/Limits.ts";
import type { CallOptions } from "./CallPipeline.ts";
import { type Lifecycle, Runtime } from "./Runtime.ts";
import type { ServedView, View } from "./View.ts";

const plainError = (error: CallError): CallError => {
  if (error._tag !== "ServerError") return error;
  const { code, original } = error as ServerError & { readonly original?: unknown };
  const { message, data } = isObject(original) ? original : error;
  return new ServerError({ code, message: String(message), data: asPlainData(data) });
};

const plainly =
  <Request extends CallOptions<unknown>, A, R>(
    send: (request: Request) => Effect.Effect<A, CallError, R>,
  ): typeof send =>
  (request) => {
    const { onProgress } = request;
    const hearing: CallOptions["onProgress"] =
      onProgress && ((progress) => onProgress(withDoubles(progress)));
    return Effect.mapBoth(send({ ...request, onProgress: hearing }), {
      onSuccess: asPlainData,
      onFailure: plainError,
    });
  };

/** For belay's own gateways. It may change in any release. */
interface Internals {
  /** Its results are as their servers wrote them. */
  readonly view: ServedView & Lifecycle;
  readonly runtime: Runtime["Service"];
  readonly limits: LimitValues;
}

/** A runtime with one view, as an app embeds it. */
export class Belay extends Context.Service<
  Belay,
  View & Lifecycle & { readonly internals: Internals }
>()("belay/Belay") {}

/** Makes the service. Its results are ordinary data, since an app reads them. */
export const makeBelay = Effect.fnUntraced(function* (
  served: ServedView,
): Effect.fn.Return<Belay["Service"], never, Runtime> {
  const runtime = yield* Runtime;
  const view = {
    ...served,
    ...Struct.pick(runtime, ["events", "abortSession", "releaseSession", "close"]),
  };
  return {
    ...view,
    call: plainly(view.call),
    readResource: plainly(view.readResource),
    getPrompt: plainly(view.getPrompt),
    list: (kind, options) => Effect.map(view.list(kind, options), withDoubles),
    internals: { view, runtime, limits: yield* Limits },
  };
});
