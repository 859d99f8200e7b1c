import { randomBytes } from "node:crypto";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import { shellWord } from "../../internal/Format.ts";
import { HttpServer, httpServerLayer } from "../../layers/HttpServer.ts";
import { EntryPoint } from "../../native/process/DaemonProcess.ts";
import { PRINTED_SESSION } from "../../protocol/McpHeaders.ts";
import type { Config, Sources } from "../../services/config/Config.ts";
import { cannotJoin, notSent, orWrongUsage, Shutdown, wrongUsage } from "../Exit.ts";
import { DEFAULT_PORT } from "../Flags.ts";
import { describeDashboard, report, warn } from "../render/Terminal.ts";
import { withTokens } from "./Token.ts";

interface HttpFlags {
  readonly port: number | undefined;
  readonly host: string | undefined;
  readonly allowHost: string | undefined;
  readonly lenders: string | undefined;
  readonly cluster: string | undefined;
  readonly advertise: string | undefined;
  readonly json: boolean;
}

/** Output that is not a terminal may be a log, so there the token is only referred to. */
const describeServing = (url: string, token: string, entryPoint: string): ReadonlyArray<string> => {
  const isShown = process.stdout.isTTY && !process.env.BELAY_TOKEN;
  const lookUp = process.env.BELAY_TOKEN
    ? "$BELAY_TOKEN"
    : `$(node ${shellWord(entryPoint)} token show)`;
  const entry = {
    type: "http",
    url,
    headers: {
      Authorization: `Bearer ${isShown ? token : "${BELAY_TOKEN}"}`,
      "Belay-Session": PRINTED_SESSION + randomBytes(3).toString("hex"),
    },
  };
  return [
    `belay is serving MCP at ${url}`,
    "",
    "For a client. Give each agent a Belay-Session of its own:",
    `  ${JSON.stringify({ mcpServers: { belay: entry } })}`,
    "",
    "To try it:",
    `  curl ${shellWord(url)} -H "Authorization: Bearer ${isShown ? token : lookUp}" \\`,
    `    -H 'Belay-Session: try' -H 'Content-Type: application/json' \\`,
    `    -d '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'`,
  ];
};

export const serveHttp = Effect.fnUntraced(function* (
  config: Config,
  sources: Sources,
  flags: HttpFlags,
) {
  const { port = DEFAULT_PORT, host = "127.0.0.1" } = flags;
  // Node takes an empty host for every interface, and an unset shell variable is easily empty.
  if (host.trim() === "")
    return yield* wrongUsage("--host is empty. Give an address, or leave it out.");
  if (flags.lenders?.trim() === "")
    return yield* wrongUsage("--lenders is empty. Give a path, or leave it out.");
  const { asked } = yield* Shutdown;
  const { cluster: database, advertise } = flags;
  if (database === undefined && advertise !== undefined)
    return yield* wrongUsage("--advertise needs --cluster.");
  const cluster =
    database === undefined
      ? undefined
      : yield* (yield* Effect.promise(() => import("./ServeCluster.ts"))).connect(config, sources, {
          url: database,
          host,
          advertise,
        });
  const tokens = yield* withTokens(Result.succeed);
  // Nodes that start together each make a default token, and the database keeps one of them.
  if (cluster !== undefined)
    yield* Effect.andThen(
      orWrongUsage(tokens.default()),
      Effect.mapError(Effect.repeat(cluster.sync, { times: 1 }), cannotJoin),
    );
  const token = yield* orWrongUsage(tokens.default());
  const allowedHosts = flags.allowHost?.match(/[^\s,]+/g) ?? [];
  const place = { host, port, allowedHosts };
  const { lenders } = flags;
  const layer = httpServerLayer({ ...place, config, sources, tokens, lenders, warn, cluster });
  const built = yield* Effect.mapError(Layer.build(layer), ({ _tag, reason }) =>
    _tag === "ClusterFailed"
      ? cannotJoin({ reason })
      : wrongUsage(
          _tag === "ListenFailed"
            ? `Cannot listen (${reason}). Choose another --port or --host.`
            : `Cannot take lenders at ${lenders}: ${reason}. Choose another --lenders.`,
        ),
  );
  const { address, origin, admission, lost } = Context.get(built, HttpServer);
  if (!/^(127\.|::1$)/.test(address.address))
    warn(
      "Other machines can reach this address, and tokens travel in clear. Put TLS in front of it.",
    );
  const url = `${origin}/mcp`;
  yield* report(flags.json, { url }, [
    ...describeServing(url, token, yield* EntryPoint),
    "",
    ...describeDashboard(origin, admission),
  ]);
  yield* Effect.raceFirst(
    asked,
    Effect.andThen(
      lost,
      notSent("The cluster has given this node up, and its sessions have ended. Start it again."),
    ),
  );
}, Effect.scoped);
