import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { Timing } from "../actor/Timing.ts";
import { hostLayer } from "../layers/Host.ts";
import type { EntryPoint } from "../native/DaemonProcess.ts";
import * as StreamLink from "../native/StreamLink.ts";
import type { Hello } from "../protocol/Daemon.ts";
import { ENVELOPE_BYTES, Limits, limitsWith } from "../protocol/Limits.ts";
import type { Link } from "../protocol/Link.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import { followEdits } from "../services/configured/ConfigWatch.ts";
import { openLive } from "../services/configured/LiveView.ts";
import { joinDaemon } from "../services/daemon/Client.ts";
import { handOver, packSettings } from "../services/daemon/Handover.ts";
import { type Options as RelayOptions, relay } from "../services/daemon/Relay.ts";
import * as Gateway from "../services/gateway/Gateway.ts";
import { Runtime } from "../services/runtime/Runtime.ts";
import { tryDaemon } from "./Attach.ts";
import { wrongUsage } from "./Failure.ts";
import { runtimeFlags } from "./Flags.ts";
import { httpFlags, serveHttp } from "./ServeHttp.ts";
import { describeServers, readConfig, Shutdown } from "./Standalone.ts";
import { warn } from "./Terminal.ts";

const serveHere = Effect.fnUntraced(function* (
  link: Link,
  config: Config,
  sources: Sources,
  sessionId: string,
) {
  const runtime = yield* Runtime;
  const { asked } = yield* Shutdown;
  const view = yield* openLive(config, sources, warn);
  yield* Effect.forkScoped(followEdits(config, sources, { warn, apply: view.apply }));
  yield* Gateway.serve(link, {
    view,
    sessionId,
    cwd: sources.cwd,
    abort: runtime.abortSession(sessionId),
    until: asked,
  });
  yield* Effect.catch(runtime.close, ({ message }) => Effect.sync(() => warn(message)));
}, Effect.scoped);

export const serve = Command.make(
  "serve",
  { ...runtimeFlags, ...httpFlags },
  Effect.fnUntraced(function* (flags) {
    const { config, sources } = yield* readConfig(flags);
    const timing = yield* Timing;
    const { asked } = yield* Shutdown;
    if (config.servers.size === 0) warn(describeServers(config));
    if (flags.http) return yield* serveHttp(config, sources, flags);
    if ((flags.port ?? flags.host ?? flags.allowHost ?? flags.lenders) !== undefined)
      return yield* wrongUsage("--port, --host, --allow-host and --lenders need --http.");
    if (process.stdin.isTTY)
      warn(
        "Waiting for an MCP client on stdin. To try a tool by hand, use belay list and belay call.",
      );

    const session = flags.session ?? `stdio-${process.pid}`;
    let latest = config;
    const hello = (isResumed: boolean): Extract<Hello, { readonly intent: "serve" }> => ({
      intent: "serve",
      session,
      isNamed: flags.session !== undefined,
      isResumed,
      client: handOver(latest, sources),
    });
    const daemon = flags.standalone
      ? undefined
      : yield* tryDaemon(sources.folders.state, hello(false));
    const relayOptions: RelayOptions<EntryPoint> = {
      warn,
      reconnect: Effect.mapError(
        Effect.suspend(() => joinDaemon(sources.folders.state, hello(true))),
        (error) => (error._tag === "DaemonRefused" ? error.message : error.reason),
      ),
      followEdits: (onEdit) =>
        followEdits(config, sources, {
          warn,
          apply: (edited) => onEdit(packSettings((latest = edited))),
        }),
    };

    const limits = limitsWith(config.limits);
    const link = yield* StreamLink.make(process.stdin, process.stdout, {
      maxBytes: limits.argumentBytes + ENVELOPE_BYTES,
      skipsNoise: false,
    });
    const served: Effect.Effect<void, never, Shutdown | EntryPoint> =
      daemon === undefined
        ? Effect.provide(serveHere(link, config, sources, session), hostLayer(sources.folders))
        : Effect.raceFirst(relay(link, daemon, relayOptions), asked);
    yield* Effect.provideService(served, Limits, limits);

    // A client that is slow to read its last answers gets a while, unless belay was told to stop.
    const hurried = Effect.delay(asked, timing.exitGrace);
    yield* Effect.timeoutOption(Effect.raceFirst(link.flushed, hurried), timing.drain);
  }, Effect.scoped),
).pipe(Command.withDescription("Serve all of the servers as one, over MCP on stdio or HTTP"));
