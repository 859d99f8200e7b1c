import type { AddressInfo } from "node:net";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Limits, limitsWith } from "../protocol/Limits.ts";
import { Tokens } from "../services/access/Tokens.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import { listen } from "../services/gateway/http/HttpServer.ts";
import * as HttpSessions from "../services/gateway/http/HttpSessions.ts";
import { originOf, type Place } from "../services/gateway/http/Listener.ts";
import * as LendingHost from "../services/integrations/lending/host/LendingHost.ts";
import { Admission, makeDashboard } from "../services/operations/dashboard/Dashboard.ts";
import { ownSource } from "../services/operations/dashboard/OwnSource.ts";
import { followEdits } from "../services/views/ConfigWatch.ts";
import { openProfileViews } from "../services/views/ProfileViews.ts";
import { closeRuntime, hostLayer } from "./Host.ts";

export class HttpServer extends Context.Service<
  HttpServer,
  { readonly address: AddressInfo; readonly origin: string; readonly admission: Admission }
>()("belay/HttpServer") {}

interface Options extends Place {
  readonly config: Config;
  readonly sources: Sources;
  readonly tokens: Tokens;
  /** A private socket on which lenders are taken too. */
  readonly lenders: string | undefined;
  readonly warn: (message: string) => void;
}

const make = Effect.fnUntraced(function* ({ config, sources, warn, ...options }: Options) {
  const view = yield* openProfileViews(config, sources, warn);
  const host = yield* LendingHost.make(view, config);
  yield* Effect.forkScoped(
    followEdits(config, sources, { warn, apply: host.apply, holdFor: view.holdFor }),
  );
  if (options.lenders !== undefined) yield* host.listenAt(options.lenders);
  const sessions = yield* HttpSessions.make(sources.cwd, sources.folders.state);
  const source = yield* ownSource(view, config, sources);
  const { route, admission } = yield* makeDashboard(source, options.tokens);
  const lending = { host, stateFolder: sources.folders.state };
  const { address, drain } = yield* listen({
    ...options,
    view,
    sessions,
    lending,
    otherwise: route,
  });
  yield* Effect.addFinalizer(() => Effect.andThen(drain, closeRuntime));
  return { address, admission, origin: originOf(address) };
});

/** `belay serve --http`: MCP, lenders, the dashboard and metrics on one port. Calls in flight get a while when it closes. */
export const httpServerLayer = (options: Options) =>
  Layer.effect(HttpServer, make(options)).pipe(
    Layer.provide(Layer.succeed(Limits, limitsWith(options.config.limits))),
    Layer.provide(hostLayer(options.sources.folders)),
  );
