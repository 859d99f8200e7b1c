import * as Effect from "effect/Effect";
import { connectCluster } from "../../layers/ClusterServer.ts";
import { noteSecret } from "../../native/KnownSecrets.ts";
import type { Config, Sources } from "../../services/config/Config.ts";
import { cannotJoin, wrongUsage } from "../Exit.ts";
import { warn } from "../render/Terminal.ts";

const SHORTEST_SECRET = 32;

/** Checks the flags of `serve --http --cluster`, and connects. */
export const connect = Effect.fnUntraced(function* (
  config: Config,
  sources: Sources,
  {
    url,
    host,
    advertise,
  }: { readonly url: string; readonly host: string; readonly advertise: string | undefined },
) {
  const { BELAY_CLUSTER_SECRET: secret = "", PGPASSWORD } = process.env;
  const database = URL.parse(url);
  if (database === null || !/^postgres(ql)?:$/.test(database.protocol))
    return yield* wrongUsage("--cluster takes a URL such as postgres://user@host/database.");
  if (secret.length < SHORTEST_SECRET)
    return yield* wrongUsage(
      `Set BELAY_CLUSTER_SECRET to the same ${SHORTEST_SECRET} or more random characters on every node.`,
    );
  const inUrl = database.password || (database.searchParams.get("password") ?? "");
  [secret, inUrl, PGPASSWORD ?? ""].forEach(noteSecret);
  const [, inBrackets, name = inBrackets, port] =
    /^(?:\[(.+)\]|([^:/\s]+)):(\d{1,5})$/.exec(advertise ?? "") ?? [];
  if (advertise !== undefined && !(Number(port) > 0 && Number(port) < 65_536))
    return yield* wrongUsage("--advertise takes HOST:PORT.");
  if (["0.0.0.0", "::"].includes(name ?? host))
    return yield* wrongUsage(
      "The other nodes need an address to reach this one at. Give it with --advertise HOST:PORT.",
    );
  return yield* Effect.mapError(
    connectCluster({
      url: database.href,
      // A command line is there for every user of the machine to read.
      password: inUrl === "" ? PGPASSWORD : undefined,
      secret,
      warn,
      config,
      stateFolder: sources.folders.state,
      advertise: { host: name ?? host, port: port === undefined ? undefined : Number(port) },
    }),
    cannotJoin,
  );
});
