import * as Effect from "effect/Effect";
import { asSentence } from "../../internal/Format.ts";
import type { Listing, ListKind } from "../../protocol/Mcp.ts";
import type { Config } from "../../services/config/Config.ts";
import type { CapabilityInfo } from "../../services/runtime/CatalogEntry.ts";
import type { Listed } from "../../services/runtime/Snapshot.ts";
import { Tools } from "../Attach.ts";
import { requireServer } from "../Configuration.ts";
import { type CommandFailed, fromCallError } from "../Exit.ts";
import { optionalWord, refreshFlag, runtimeFlags } from "../Flags.ts";
import { waitingFor, warn } from "./Terminal.ts";

export const listingParameters = {
  server: optionalWord("server", "This server alone"),
  ...runtimeFlags,
  refresh: refreshFlag,
};

export interface Wanted {
  readonly server: string | undefined;
  readonly refresh: boolean;
}

/** One server's list, waited for in full; or the lists of all that answer in time. */
export const fetchList = Effect.fnUntraced(function* <Kind extends ListKind>(
  config: Config,
  kind: Kind,
  { server, refresh }: Wanted,
): Effect.fn.Return<ReadonlyArray<Listed<Listing[Kind][number]>>, CommandFailed, Tools> {
  const view = yield* Tools;
  if (server !== undefined) yield* requireServer(config, server);
  const refreshAll = Effect.forEach(
    refresh && server === undefined ? config.servers.keys() : [],
    (capability) => Effect.ignore(view.list(kind, { capability, refresh })),
    { concurrency: "unbounded" },
  );
  return yield* refreshAll.pipe(
    Effect.andThen(view.list(kind, { capability: server, refresh })),
    Effect.mapError(fromCallError),
    waitingFor(() => `Starting ${server ?? "servers"}`),
  );
});

/** Why a server may be missing from a list. */
export const describeGap = (
  info: CapabilityInfo,
  kind: ListKind,
  command: string,
): string | undefined => {
  const problem = info.error ?? info.listProblems[kind];
  if (problem !== undefined) return asSentence(problem).trimEnd();
  return info.listed.includes(kind)
    ? undefined
    : `it has not answered yet. To wait for it, run: belay ${command} ${info.name}`;
};

export const warnOfGaps = Effect.fnUntraced(function* (
  kind: ListKind,
  command: string,
  { server }: Wanted,
) {
  if (server !== undefined) return;
  for (const info of yield* (yield* Tools).capabilities) {
    const gap = describeGap(info, kind, command);
    if (gap !== undefined) warn(`"${info.name}" may be missing here: ${gap}`);
  }
});
