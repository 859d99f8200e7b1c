import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { groupBy } from "../../internal/Collections.ts";
import { asSentence, counted, shellWord } from "../../internal/Format.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import { memoryByTree } from "../../native/process/System.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { Overview, ServerReport } from "../../protocol/Reports.ts";
import { askRunning, NOT_RUNNING, overview } from "../Control.ts";
import { runtimeFlags, word } from "../Flags.ts";
import {
  asLine,
  asText,
  printJson,
  printLines,
  report,
  styled,
  table,
  waitingFor,
} from "../render/Terminal.ts";

const { json } = runtimeFlags;

const named = { name: word("server", "As belay status shows it"), json };

const mebibytes = (bytes: number): string => `${Math.round(bytes / 2 ** 20)} MiB`;

const describeProcesses = ({ processes = [], sessions }: Overview): string => {
  const daemons = processes
    .filter(({ isDaemon }) => isDaemon)
    .map(({ pid }) => `the daemon (pid ${pid})`);
  const others = processes.length - daemons.length;
  const parts = [
    ...daemons,
    ...(others === 0 ? [] : [`${others} that ${others === 1 ? "serves" : "serve"} agents`]),
  ];
  return `belay is running with ${counted(sessions.length, "session")}, in ${processes.length === 1 ? "one process" : `${processes.length} processes`}: ${parts.join(" and ")}.`;
};

interface Saving {
  readonly name: string;
  readonly processes: number;
  readonly bytes: number;
}

/** For each server that runs more than once: the memory of all of its processes but the largest. */
const savingsOf = (
  servers: ReadonlyArray<ServerReport>,
  memory: ReadonlyMap<number, number>,
): ReadonlyArray<Saving> => {
  const unshared = servers.filter(({ isolation, program }) => isolation === "session" && program);
  return [...groupBy(unshared, ({ program }) => program).values()].flatMap((same) => {
    const sizes = same.flatMap(({ pids }) => pids.map((pid) => memory.get(pid) ?? 0));
    const bytes = sizes.reduce((sum, size) => sum + size, 0) - Math.max(0, ...sizes);
    return bytes === 0 ? [] : { name: same[0]?.names[0] ?? "", processes: sizes.length, bytes };
  });
};

const describeSaving = ({ name, processes, bytes }: Saving): string =>
  asLine(
    `"${name}" runs ${processes} times. If it keeps nothing for one client, sharing it would save ${mebibytes(bytes)}: belay share ${shellWord(name)}`,
  );

const describeLauncher = ({ names, pids, launcher }: ServerReport): ReadonlyArray<string> => {
  if (launcher === undefined || pids.length === 0) return [];
  const how = launcher.program === null ? "behind" : `${launcher.program} without`;
  return [asLine(`"${names.join(", ")}" runs ${how} ${launcher.name}.`)];
};

export const status = Command.make(
  "status",
  { json },
  Effect.fnUntraced(function* (flags) {
    const all = yield* overview;
    if (all === undefined)
      return yield* report(flags.json, { running: false, servers: [] }, [NOT_RUNNING]);
    const memory = yield* memoryByTree;
    const servers = all.servers.map((server) => ({
      ...server,
      memoryBytes: server.pids.reduce((sum, pid) => sum + (memory.get(pid) ?? 0), 0) || null,
    }));
    const sharingWouldSave = savingsOf(servers, memory);
    if (flags.json) return yield* printJson({ running: true, ...all, servers, sharingWouldSave });

    const rows = servers.map(({ names, state, pids, memoryBytes, sessions, starts, cwd }) => [
      names.join(", "),
      state,
      pids.join(" ") || "-",
      memoryBytes === null ? "-" : mebibytes(memoryBytes),
      String(sessions.length),
      String(starts),
      cwd ?? "-",
    ]);
    const errors = servers.flatMap(({ names, lastError }) =>
      lastError === null
        ? []
        : [
            "",
            `${styled("red", `${asLine(names.join(", "))}, last error:`)} ${asText(asSentence(lastError).trimEnd()).replaceAll("\n", "\n  ")}`,
          ],
    );
    const launchers = [...new Set(servers.flatMap(describeLauncher))];
    const header = ["SERVER", "STATE", "PID", "MEMORY", "SESSIONS", "STARTS", "FOLDER"];
    yield* printLines([
      describeProcesses(all),
      ...(rows.length === 0 ? [] : ["", ...table([header, ...rows])]),
      ...(launchers.length === 0 ? [] : ["", ...launchers]),
      ...errors,
      ...(sharingWouldSave.length === 0 ? [] : ["", ...sharingWouldSave.map(describeSaving)]),
    ]);
  }),
);

const here = (name: string): JsonObject => ({ name, cwd: orNothing(() => process.cwd()) });

export const logs = Command.make(
  "logs",
  named,
  Effect.fnUntraced(function* (flags) {
    const answer = yield* askRunning("logs", here(flags.name));
    if (flags.json) return yield* printJson(answer.logs);
    yield* printLines(
      answer.logs.flatMap(({ cwd, text }) => [
        ...(answer.logs.length > 1 ? [styled("bold", asLine(`In ${cwd}:`))] : []),
        asText(text.trimEnd()) || styled("dim", "(nothing on stderr)"),
      ]),
    );
  }),
);

export const restart = Command.make(
  "restart",
  named,
  Effect.fnUntraced(function* (flags) {
    const { servers } = yield* askRunning("restart", here(flags.name)).pipe(
      waitingFor(() => `Restarting ${flags.name}`),
    );
    yield* report(flags.json, servers, [`${asLine(flags.name)} has restarted.`]);
  }),
);
