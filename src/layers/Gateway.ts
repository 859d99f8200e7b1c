import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as HttpRouter from "effect/http/HttpRouter";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { Timing } from "../actor/Timing.ts";
import * as StreamTransport from "../native/framing/StreamTransport.ts";
import { ENVELOPE_BYTES, Limits } from "../protocol/Limits.ts";
import type { MountOptions } from "../services/gateway/http/Mount.ts";
import { Belay } from "../services/runtime/Belay.ts";
import { Runtime } from "../services/runtime/Runtime.ts";

/** Serves the tools of `Belay` to MCP clients of every revision. */
export class Gateway extends Context.Service<Gateway, { readonly closed: Effect.Effect<void> }>()(
  "belay/Gateway",
) {
  /**
   * Serves one client on this process's stdin and stdout, to which nothing else may write. `closed` ends when it has gone.
   *
   * @example
   * Gateway.use(({ closed }) => closed).pipe(Effect.provide(Layer.provide(Gateway.layerStdio(), tools)));
   */
  static layerStdio({
    sessionId = `stdio-${process.pid}`,
  }: { readonly sessionId?: string } = {}): Layer.Layer<Gateway, never, Belay> {
    const make = Effect.gen(function* () {
      const { view, limits } = (yield* Belay).internals;
      const { serve } = yield* Effect.promise(
        () => import("../services/gateway/RevisionRouter.ts"),
      );
      const transport = yield* StreamTransport.make(process.stdin, process.stdout, {
        maxBytes: limits.argumentBytes + ENVELOPE_BYTES,
      });
      const serving = yield* serve(transport, {
        view,
        sessionId,
        cwd: process.cwd(),
        abort: view.abortSession(sessionId),
      }).pipe(
        Effect.provideService(Limits, limits),
        Effect.andThen(Effect.timeoutOption(transport.flushed, (yield* Timing).drain)),
        Effect.forkScoped,
      );
      return { closed: Effect.asVoid(Fiber.await(serving)) };
    });
    return Layer.effect(Gateway, make);
  }

  /**
   * Adds a route for streamable HTTP to the app's router. Each client gets a session of its own.
   *
   * @example
   * HttpRouter.serve(Layer.merge(ownRoutes, Gateway.layerHttp({ authenticate: Redacted.make(token) })));
   */
  static layerHttp<R = never>(
    options: MountOptions<R>,
  ): Layer.Layer<never, never, Belay | HttpRouter.HttpRouter | Exclude<R, Scope.Scope>> {
    const make = Effect.gen(function* () {
      const { view, runtime, limits } = (yield* Belay).internals;
      const { mount } = yield* Effect.promise(() => import("../services/gateway/http/Mount.ts"));
      yield* Effect.provideContext(
        mount(view, options),
        Context.make(Runtime, runtime).pipe(Context.add(Limits, limits)),
      );
    });
    return Layer.effectDiscard(make) as Layer.Layer<
      never,
      never,
      Belay | HttpRouter.HttpRouter | Exclude<R, Scope.Scope>
    >;
  }
}
