import { groupBy } from "../../../internal/Collections.ts";
import {
  type ActivityReport,
  type ControlAnswers,
  type Overview,
  type ProcessReport,
  type ServerReport,
  type SessionReport,
  SHOWN_CALLS,
} from "../../../protocol/Reports.ts";
import { latencyOf } from "./Activity.ts";

/** What one belay process has said of itself. */
export interface Answered {
  readonly isDaemon: boolean;
  readonly report: ProcessReport;
}

/** Merges session reports. The daemon counts a `serve` as a connection, with the calls relayed to it. */
const mergeSessions = (all: ReadonlyArray<Answered>): ReadonlyArray<SessionReport> => {
  const parts = all.flatMap(({ isDaemon, report }) =>
    report.sessions.map((session) => ({ isDaemon, session })),
  );
  return Array.from(groupBy(parts, ({ session }) => session.name).values(), (own) => {
    const total = (key: "calls" | "connections", ofDaemons: boolean): number =>
      own.reduce(
        (sum, { isDaemon, session }) => sum + (isDaemon === ofDaemons ? session[key] : 0),
        0,
      );
    const most = (key: "calls" | "connections"): number =>
      Math.max(total(key, true), total(key, false));
    return {
      ...(own.at(-1)?.session as SessionReport),
      calls: most("calls"),
      connections: most("connections"),
    };
  });
};

/** Shows a server that no agent has started once, though every agent has it. */
const withoutRepeats = (servers: ReadonlyArray<ServerReport>): ReadonlyArray<ServerReport> =>
  [...groupBy(servers, ({ names, cwd }) => JSON.stringify([names, cwd])).values()].flatMap((same) =>
    same.some(({ starts }) => starts > 0)
      ? same.filter(({ starts }) => starts > 0)
      : same.slice(0, 1),
  );

/** Daemons come first in `all`. Undefined if it is empty. */
export const mergeReports = (
  all: ReadonlyArray<Answered>,
  silent: ReadonlyArray<number>,
): Overview | undefined =>
  all[0] && {
    ...all[0].report,
    servers: withoutRepeats(all.flatMap(({ report }) => report.servers)),
    sessions: mergeSessions(all),
    processes: all.map(({ isDaemon, report: { pid, version, memoryBytes } }) => ({
      pid,
      version,
      memoryBytes,
      isDaemon,
    })),
    silent,
  };

export const mergeActivity = (all: ReadonlyArray<ActivityReport>): ActivityReport => ({
  startedAtMs: Math.min(...all.map(({ startedAtMs }) => startedAtMs)),
  calls: all
    .flatMap(({ calls }) => calls)
    .toSorted(
      (one, other) =>
        Number(other.delivery === "running") - Number(one.delivery === "running") ||
        other.startedAtMs + other.durationMs - (one.startedAtMs + one.durationMs),
    )
    .slice(0, SHOWN_CALLS),
  latency: latencyOf(all.flatMap(({ latency }) => latency)),
});

/**
 * Prometheus's text of each process, as one. A sum would fall when a process ended, which a counter
 * must not, so the series of each but the first daemon get the label `pid`.
 */
export const mergeMetrics = (
  all: ReadonlyArray<Answered>,
  answers: ReadonlyArray<ControlAnswers["metrics"]>,
): string => {
  const families = new Map<string, Set<string>>();
  for (const [index, { isDaemon, report }] of all.entries()) {
    const label = `pid="${report.pid}"`;
    let family = new Set<string>();
    for (const line of answers[index]?.text.split("\n").filter(Boolean) ?? []) {
      const name = /^# (?:HELP|TYPE) (\S+)/.exec(line)?.[1];
      if (name !== undefined) families.set(name, (family = families.get(name) ?? new Set()));
      const isAsItIs = name !== undefined || (isDaemon && index === 0);
      family.add(
        isAsItIs
          ? line
          : line.replace(/[{ ]/, (mark) => (mark === "{" ? `{${label},` : `{${label}} `)),
      );
    }
  }
  return [...families.values()]
    .flatMap((lines) => Array.from(lines, (line) => `${line}\n`))
    .join("");
};
