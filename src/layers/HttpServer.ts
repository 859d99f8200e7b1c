import type { AddressInfo } from "node:net";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { Limits, limitsWith } from "../protocol/Limits.ts";
import type { Control } from "../protocol/Reports.ts";
import type { RpcError } from "../protocol/Transport.ts";
import { Tokens } from "../services/access/Tokens.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import type { ClusterFailed } from "../services/gateway/cluster/Database.ts";
import {
  type Front,
  type HttpServer as Listening,
  listen,
} from "../services/gateway/http/HttpServer.ts";
import * as HttpSessions from "../services/gateway/http/HttpSessions.ts";
import { originOf, type Place } from "../services/gateway/http/Listener.ts";
import * as LendingHost from "../services/integrations/lending/host/LendingHost.ts";
import { Admission, makeDashboard } from "../services/operations/dashboard/Dashboard.ts";
import { ownSource } from "../services/operations/dashboard/OwnSource.ts";
import type { Runtime } from "../services/runtime/Runtime.ts";
import { followEdits } from "../services/views/ConfigWatch.ts";
import { openProfileViews } from "../services/views/ProfileViews.ts";
import { closeRuntime, hostLayer } from "./Host.ts";

export class HttpServer extends Context.Service<
  HttpServer,
  {
    readonly address: AddressInfo;
    readonly origin: string;
    readonly admission: Admission;
    /** Ends when its cluster has given this node up. */
    readonly lost: Effect.Effect<void>;
  }
>()("belay/HttpServer") {}

interface Joined {
  readonly front: Front;
  readonly control: Control<RpcError>;
  readonly lost: Effect.Effect<void>;
}

/** What makes a server one node of several. */
export interface Clustering {
  readonly layer: Layer.Layer<never>;
  readonly join: (
    server: Listening,
    control: Control<RpcError>,
  ) => Effect.Effect<Joined, ClusterFailed, Runtime | Scope.Scope>;
}

interface Options extends Place {
  readonly cluster?: Clustering | undefined;
  readonly config: Config;
  readonly sources: Sources;
  readonly tokens: Tokens;
  /** A private socket on which lenders are taken too. */
  readonly lenders: string | undefined;
  readonly warn: (message: string) => void;
}

const make = Effect.fnUntraced(function* ({ config, sources, warn, cluster, ...options }: Options) {
  const view = yield* openProfileViews(config, sources, warn);
  const host = yield* LendingHost.make(view, config);
  yield* Effect.forkScoped(
    followEdits(config, sources, { warn, apply: host.apply, holdFor: view.holdFor }),
  );
  if (options.lenders !== undefined) yield* host.listenAt(options.lenders);
  const sessions = yield* HttpSessions.make(sources.cwd, sources.folders.state);
  let joined: Joined | undefined;
  const source = yield* ownSource(view, config, sources, () => joined?.control);
  const { route, admission } = yield* makeDashboard(source, options.tokens);
  const lending = { host, stateFolder: sources.folders.state };

  const server = yield* listen({
    ...options,
    view,
    sessions,
    lending,
    otherwise: route,
    front: cluster && (() => joined?.front),
  });
  const { address, drain } = server;
  joined = cluster && (yield* cluster.join(server, source.ownControl));
  yield* Effect.addFinalizer(() => Effect.andThen(drain, closeRuntime));
  return { address, admission, origin: originOf(address), lost: joined?.lost ?? Effect.never };
});

/** `belay serve --http`: MCP, lenders, the dashboard and metrics on one port. Calls in flight get a while when it closes. */
export const httpServerLayer = (options: Options) =>
  Layer.effect(HttpServer, make(options)).pipe(
    Layer.provide(Layer.succeed(Limits, limitsWith(options.config.limits))),
    Layer.provide(hostLayer(options.sources.folders)),
    Layer.provide(options.cluster?.layer ?? Layer.empty),
  );
