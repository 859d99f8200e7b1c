import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { Timing } from "../actor/Timing.ts";
import type { EntryPoint } from "../native/EntryPoint.ts";
import * as StreamLink from "../native/StreamLink.ts";
import type { Hello } from "../protocol/Daemon.ts";
import { ENVELOPE_BYTES, Limits, limitsWith } from "../protocol/Limits.ts";
import { followEdits } from "../services/configured/ConfigWatch.ts";
import { joinDaemon } from "../services/daemon/Client.ts";
import { handOver, packSettings } from "../services/daemon/Handover.ts";
import { type Options as RelayOptions, relay } from "../services/daemon/Relay.ts";
import { here, tryDaemon } from "./Attach.ts";
import { describeServers, readConfig } from "./Configuration.ts";
import { wrongUsage } from "./Failure.ts";
import { DEFAULT_PORT, optionalText, portFlag, runtimeFlags, toggle } from "./Flags.ts";
import { Shutdown } from "./Shutdown.ts";
import { warn } from "./Terminal.ts";

const httpFlags = {
  http: toggle(
    "http",
    "Serve streamable HTTP at /mcp and the dashboard at /, from a runtime in this process",
  ),
  port: portFlag(`With --http: the port, or 0 for any (default: ${DEFAULT_PORT})`),
  host: optionalText("host", "ADDRESS", "With --http: where to listen (default: 127.0.0.1)"),
  allowHost: optionalText(
    "allow-host",
    "NAMES",
    "With --http: host names that clients may use, separated by commas",
  ),
  lenders: optionalText("lenders", "PATH", "With --http: take lenders on this private socket too"),
};

export const serve = Command.make(
  "serve",
  { ...runtimeFlags, ...httpFlags },
  Effect.fnUntraced(function* (flags) {
    const { config, sources } = yield* readConfig(flags);
    const timing = yield* Timing;
    const { asked } = yield* Shutdown;
    if (config.servers.size === 0) warn(describeServers(config));
    if (flags.http) {
      const { serveHttp } = yield* Effect.promise(() => import("./ServeHttp.ts"));
      return yield* serveHttp(config, sources, flags);
    }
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
        ({ message }) => message,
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
        ? Effect.flatMap(here, ({ serveHere }) => serveHere(link, config, sources, session))
        : Effect.raceFirst(relay(link, daemon, relayOptions), asked);
    yield* Effect.provideService(served, Limits, limits);

    // A client that is slow to read its last answers gets a while, unless belay was told to stop.
    const hurried = Effect.delay(asked, timing.exitGrace);
    yield* Effect.timeoutOption(Effect.raceFirst(link.flushed, hurried), timing.drain);
  }, Effect.scoped),
);
