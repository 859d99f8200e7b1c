import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { memoryByGroup } from "../native/Memory.ts";
import type { ServerReport } from "../protocol/Reports.ts";
import { asSentence } from "../protocol/Wording.ts";
import { askDaemon, daemonReport, describeDaemon, NOT_RUNNING } from "./Controlling.ts";
import { runtimeFlags } from "./Flags.ts";
import { asLine, asText, printJson, printLines, styled, table, waitingFor } from "./Terminal.ts";

const { json } = runtimeFlags;

const named = {
  name: Argument.String("server").pipe(Argument.withDescription("As belay status shows it")),
  json,
};

export const status = Command.make(
  "status",
  { json },
  Effect.fnUntraced(function* (flags) {
    const report = yield* daemonReport;
    if (report === undefined)
      return yield* flags.json
        ? printJson({ running: false, servers: [] })
        : printLines([NOT_RUNNING]);
    const memory = yield* memoryByGroup;
    const servers = report.servers.map((server) => ({
      ...server,
      memoryBytes: server.pids.reduce((sum, pid) => sum + (memory.get(pid) ?? 0), 0) || null,
    }));
    if (flags.json) return yield* printJson({ running: true, ...report, servers });

    const rows = servers.map(({ names, state, pids, memoryBytes, sessions, starts, cwd }) => [
      names.join(", "),
      state,
      pids.join(" ") || "-",
      memoryBytes === null ? "-" : `${Math.round(memoryBytes / 2 ** 20)} MiB`,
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
    const header = ["SERVER", "STATE", "PID", "MEMORY", "SESSIONS", "STARTS", "FOLDER"];
    yield* printLines([
      describeDaemon(report),
      ...(rows.length === 0 ? [] : ["", ...table([header, ...rows])]),
      ...errors,
    ]);
  }),
);

export const logs = Command.make(
  "logs",
  named,
  Effect.fnUntraced(function* (flags) {
    type Log = { readonly cwd: string | null; readonly text: string };
    const answer = yield* askDaemon<{ logs: ReadonlyArray<Log> }>("logs", {
      name: flags.name,
      cwd: process.cwd(),
    });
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
    const { servers } = yield* askDaemon<{ servers: ReadonlyArray<ServerReport> }>("restart", {
      name: flags.name,
      cwd: process.cwd(),
    }).pipe(waitingFor(() => `Restarting ${flags.name}`));
    yield* flags.json ? printJson(servers) : printLines([`${asLine(flags.name)} has restarted.`]);
  }),
);
