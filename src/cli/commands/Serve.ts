import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Timing } from "../../actor/Timing.ts";
import * as StreamTransport from "../../native/framing/StreamTransport.ts";
import { standardOutput } from "../../native/framing/Streams.ts";
import { ENVELOPE_BYTES, limitsWith } from "../../protocol/Limits.ts";
import { describeServers, readConfig } from "../Configuration.ts";
import { Shutdown, wrongUsage } from "../Exit.ts";
import { DEFAULT_PORT, optionalText, portFlag, runtimeFlags, toggle } from "../Flags.ts";
import { warn } from "../render/Terminal.ts";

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
  cluster: optionalText(
    "cluster",
    "POSTGRES_URL",
    "With --http: be one node of several, which share this database",
  ),
  advertise: optionalText(
    "advertise",
    "HOST:PORT",
    "With --cluster: where the other nodes reach this one (default: where it listens)",
  ),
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
    if ((flags.cluster ?? flags.advertise) !== undefined)
      return yield* wrongUsage("--cluster and --advertise need --http.");
    if ((flags.port ?? flags.host ?? flags.allowHost ?? flags.lenders) !== undefined)
      return yield* wrongUsage("--port, --host, --allow-host and --lenders need --http.");
    if (process.stdin.isTTY)
      warn(
        "Waiting for an MCP client on stdin. To try a tool by hand, use belay list and belay call.",
      );

    const limits = limitsWith(config.limits);
    const transport = yield* StreamTransport.make(process.stdin, yield* standardOutput, {
      maxBytes: limits.argumentBytes + ENVELOPE_BYTES,
    });
    const { stdioServerLayer } = yield* Effect.promise(() => import("../../layers/StdioServer.ts"));
    yield* Effect.scoped(
      Layer.build(stdioServerLayer({ ...flags, transport, config, sources, warn, until: asked })),
    );
    // A client that is slow to read its last answers gets a while, unless belay was told to stop.
    const hurried = Effect.delay(asked, timing.exitGrace);
    yield* Effect.timeoutOption(Effect.raceFirst(transport.flushed, hurried), timing.drain);
  }, Effect.scoped),
);
