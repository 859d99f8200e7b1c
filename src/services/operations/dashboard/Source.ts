import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { asSentence } from "../../../internal/Format.ts";
import { isStopped, stopFileIn } from "../../../native/files/StopFile.ts";
import type { memoryByTree } from "../../../native/process/System.ts";
import type { Branch, DashboardState } from "../../../protocol/Dashboard.ts";
import type { Control } from "../../../protocol/Reports.ts";
import { heldCalls } from "../../access/ApprovalBroker.ts";
import type { Config } from "../../config/Config.ts";
import type { CommandView } from "../../gateway/daemon/RemoteView.ts";

/** The session of the calls that are made from the page. */
export const DASHBOARD_SESSION = "dashboard";

export interface Failure {
  readonly message: string;
}

/** The runtime that a dashboard shows: in its own process, or the daemon. */
export interface Source {
  readonly host: DashboardState["host"];
  readonly stateFolder: string;
  readonly control: Control<Failure, never, undefined>;
  /** The current configuration, or what is wrong with it. */
  readonly config: () => Result.Result<Config, string>;
  /** Every capability of the configuration, also those that the runtime has not opened. */
  readonly offered: Effect.Effect<ReadonlyArray<Offered>>;
  readonly view: Effect.Effect<CommandView, Failure, Scope.Scope>;
}

export interface Offered extends Pick<Branch, "state" | "kind"> {
  readonly name: string;
  readonly error?: string | undefined;
}

const unopened = ({ name, kind, state, error }: Offered): Branch => ({
  id: null,
  kind,
  names: [name],
  cwd: null,
  state,
  pids: [],
  processes: [],
  sessions: [],
  starts: 0,
  restarts: 0,
  lastError: error ?? null,
});

/** The configuration's wrong entries. They have no row of their own while their last good version runs. */
const faultsOf = (config: Config, running: ReadonlySet<string>): ReadonlyArray<string> =>
  [...config.servers].flatMap(([name, server]) =>
    Result.isFailure(server) && running.has(name)
      ? `"${name}" is wrongly configured: ${asSentence(server.failure)}`
      : [],
  );

/** All that the page shows, but for the journal's calls. */
export const gatherState = Effect.fnUntraced(function* (
  source: Source,
  measured: typeof memoryByTree,
): Effect.fn.Return<DashboardState, Failure> {
  const report = yield* source.control("watch");
  const { servers = [], ...runtime } = report ?? {};
  const memory = servers.some(({ pids }) => pids.length > 0) ? yield* measured : undefined;
  const opened = servers.map((server) => ({
    ...server,
    processes: server.pids.map((pid) => ({ pid, memoryBytes: memory?.get(pid) ?? null })),
  }));
  const names = new Set(servers.flatMap((server) => server.names));
  const others = (yield* source.offered).filter(({ name }) => !names.has(name)).map(unopened);
  const config = source.config();
  return {
    host: source.host,
    faults: Result.isFailure(config) ? [config.failure] : faultsOf(config.success, names),
    hasJournal: Result.getOrUndefined(config)?.preferences.journal?.enabled !== false,
    runtime: report === undefined ? null : (runtime as DashboardState["runtime"]),
    branches: [...opened, ...others].toSorted((one, other) =>
      one.names.join().localeCompare(other.names.join()),
    ),
    // Where the brokers' folder cannot be used, no call can wait at one.
    held: yield* Effect.orElseSucceed(heldCalls(source.stateFolder), () => []),
    isStopped: isStopped(stopFileIn(source.stateFolder)),
    nowMs: yield* Clock.currentTimeMillis,
  };
});
