import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Branch, type DashboardState, duration } from "../../../../protocol/Dashboard.ts";
import { counted, mebibytes, type Tone } from "./Format.ts";
import { Logs, type LogSource } from "./Logs.tsx";
import { Action, Badge, Card, Empty } from "./Parts.tsx";

const TONES: Record<Branch["state"], Tone> = {
  running: "good",
  starting: "busy",
  failed: "bad",
  idle: "quiet",
};

const bytesOf = (processes: Branch["processes"]): number =>
  processes.reduce((sum, { memoryBytes }) => sum + (memoryBytes ?? 0), 0);

const describeProcesses = (processes: Branch["processes"]): ReadonlyArray<string> =>
  processes.length > 1
    ? [`${processes.length} processes`, mebibytes(bytesOf(processes) || null)]
    : processes.map(({ pid, memoryBytes }) => `pid ${pid} · ${mebibytes(memoryBytes)}`);

const factsOf = ({ kind, state, processes, restarts, sessions }: Branch): string =>
  [
    kind === "lent" && "lent",
    ...describeProcesses(processes),
    restarts > 0 && counted(restarts, "restart"),
    sessions.length > 0 && counted(sessions.length, "session"),
  ]
    .filter(Boolean)
    .join(" · ") || (state === "idle" ? "Starts when it is needed" : "");

const Limb = (props: {
  readonly branch: Branch;
  /** Whether another row has the same name. */
  readonly isNamesake: boolean;
  readonly onLogs: (source: LogSource) => void;
}): JSX.Element => {
  const { branch } = props;
  const { id, state, lastError } = branch;
  const name = branch.names.join(", ");
  return (
    <li aria-label={name}>
      <div class="row">
        <div class="grow">
          <bdi class="name" title={branch.cwd ?? undefined}>
            {name}
          </bdi>
          <Badge tone={TONES[state]} word={state} />
        </div>
        {id !== null && (
          <div class="actions">
            {branch.kind === "server" && (
              <button
                type="button"
                aria-label={`Logs of ${name}`}
                onClick={() => props.onLogs({ id, name })}
              >
                Logs
              </button>
            )}
            <Action
              label={state === "idle" ? "Start" : "Restart"}
              subject={name}
              verb="restart"
              params={{ id }}
              done={`Started ${name}. It stops again when it is not needed.`}
            />
            <Action
              label="Stop"
              subject={name}
              verb="stop"
              params={{ id }}
              done={`Stopped ${name}. Its next call starts it again.`}
              hint="Its calls in flight end as unknown"
              isOff={state === "idle"}
            />
          </div>
        )}
      </div>
      <p class="muted">{factsOf(branch)}</p>
      {props.isNamesake && <p class="muted">{branch.cwd}</p>}
      {lastError !== null && (
        <details class="last-error" open={state === "failed"}>
          <summary>Last error</summary>
          <pre>{lastError}</pre>
        </details>
      )}
    </li>
  );
};

export const Tree = ({ state }: { readonly state: DashboardState }): JSX.Element => {
  const { runtime, branches, nowMs } = state;
  const [logs, setLogs] = useState<LogSource>();
  const belays = runtime?.processes ?? (runtime ? [{ ...runtime, isDaemon: false }] : []);
  const allBytes = bytesOf([...belays, ...branches.flatMap(({ processes }) => processes)]);
  return (
    <Card
      title="What is running"
      aside={runtime && <span class="muted">{mebibytes(allBytes)} in all</span>}
    >
      <div class="trunk">
        <span class="name">{state.host === "daemon" ? "belay" : "belay serve --http"}</span>
        <Badge tone={runtime ? "good" : "quiet"} word={runtime ? "running" : "not running"} />
        <p class="muted">
          {runtime
            ? [
                ...belays.map(
                  ({ pid, isDaemon, memoryBytes }) =>
                    `${isDaemon ? "daemon, " : ""}pid ${pid} · ${mebibytes(memoryBytes)}`,
                ),
                `up ${duration(nowMs - runtime.startedAtMs)}`,
              ].join(" · ")
            : "Starts when a command or a client needs it"}
        </p>
      </div>
      {branches.length === 0 ? (
        <Empty>
          No tools are configured. Add some with <code>belay add</code> or <code>belay import</code>
          .
        </Empty>
      ) : (
        <ul class="tree">
          {branches.map((branch) => (
            <Limb
              key={branch.id ?? branch.names[0]}
              branch={branch}
              isNamesake={branches.some(
                (other) => other !== branch && other.names[0] === branch.names[0],
              )}
              onLogs={setLogs}
            />
          ))}
        </ul>
      )}
      {logs && <Logs source={logs} tick={nowMs} onClose={() => setLogs(undefined)} />}
    </Card>
  );
};
