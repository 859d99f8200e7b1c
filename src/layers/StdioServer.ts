import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { EntryPoint } from "../native/process/DaemonProcess.ts";
import type { Transport } from "../protocol/Transport.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import { TaskRecords } from "../services/gateway/TaskRecords.ts";
import { exposeRuntime } from "../services/gateway/daemon/ControlSocket.ts";
import * as Placing from "../services/gateway/daemon/Placement.ts";
import { serve } from "../services/gateway/RevisionRouter.ts";
import { Belay } from "../services/runtime/Belay.ts";
import { Placement } from "../services/views/ConfiguredView.ts";
import { closeRuntime, configuredLayer, hostLayer } from "./Host.ts";

interface Options {
  readonly transport: Transport;
  readonly config: Config;
  readonly sources: Sources;
  readonly session: string | undefined;
  readonly standalone: boolean;
  readonly until: Effect.Effect<void>;
  readonly warn: (message: string) => void;
}

const serveClient = Effect.fnUntraced(function* (
  { transport, config, sources, until }: Options,
  sessionId: string,
  placing: Placing.Placing | undefined,
) {
  const { view, runtime } = (yield* Belay).internals;
  const lease = runtime.leases.begin(sessionId, sources.cwd);
  lease.connect();
  yield* exposeRuntime(sources.folders.state, sources.cwd);
  const { client } = yield* serve(transport, {
    view,
    sessionId,
    until,
    cwd: sources.cwd,
    taskRecords: new TaskRecords(sources.folders.state, config.path),
    abort: runtime.abortSession(sessionId),
    onOpen: (clientName) => (lease.clientName = clientName),
  });
  const starting = runtime
    .capabilities()
    .flatMap(({ name, state }) => (state === "starting" ? name : []));
  // Some clients kill this process sooner than a starting server can be stopped.
  yield* Effect.all([placing?.finishListing(starting, client) ?? Effect.void, closeRuntime], {
    concurrency: 2,
  });
});

/** `belay serve`: one MCP client, whose own servers are children of this process. Building it takes until the client has gone. */
export const stdioServerLayer = (options: Options): Layer.Layer<never, never, EntryPoint> =>
  Effect.gen(function* () {
    const { config, sources, warn, session, session: sessionId = `stdio-${process.pid}` } = options;
    const isNamed = session !== undefined;
    const placing = options.standalone
      ? undefined
      : yield* Placing.make(config, { sessionId, isNamed, sources, warn });
    return Layer.effectDiscard(serveClient(options, sessionId, placing)).pipe(
      Layer.provide(configuredLayer(config, sources, warn)),
      Layer.provide(placing ? Layer.succeed(Placement, placing.placement) : Layer.empty),
    );
  }).pipe(Layer.unwrap, Layer.provide(hostLayer(options.sources.folders)));
