import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { BUILD } from "../../../protocol/Daemon.ts";
import type { ReleaseFailed } from "../../../protocol/Errors.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { Control, ControlAnswers, ProcessReport } from "../../../protocol/Reports.ts";
import { internalError, invalidParams, type RpcError } from "../../../protocol/Transport.ts";
import { methodNotFound } from "../../rpc/IncomingRequests.ts";
import type { ManagedProcess } from "../../runtime/ManagedProcess.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import { followActivity } from "./Activity.ts";

interface Options {
  /** Whether the process stays when it has no session. */
  readonly isKept: () => boolean;
  /** The folder of sessions that have no lease, in a process that has such. */
  readonly ownCwd?: string;
  /** Releases a session, where it holds more than the runtime knows of. */
  readonly release?: (session: string) => Effect.Effect<void, ReleaseFailed>;
  /** Reloads the configuration of sessions that do not watch it themselves. */
  readonly renew?: Effect.Effect<void>;
}

type Handlers = {
  readonly [Method in keyof ControlAnswers]: (
    params: JsonObject,
  ) => Effect.Effect<ControlAnswers[Method], RpcError>;
};

const failed = ({ message }: { readonly message: string }): RpcError => internalError(message);

const logsOf = (processes: ReadonlyArray<ManagedProcess>): ReturnType<Handlers["logs"]> => {
  const logs = processes.flatMap(({ report, log }) =>
    log ? { cwd: report().cwd, text: log() } : [],
  );
  return logs.length > 0
    ? Effect.succeed({ logs })
    : invalidParams(
        'belay keeps no stderr of its own capabilities, as it may quote a page or the screen. "belay status" has their last error.',
      );
};

/** Answers the commands and the dashboard, which look at a runtime and steer it. */
export const answerControl = Effect.fnUntraced(function* ({
  isKept,
  ownCwd,
  release,
  renew = Effect.void,
}: Options): Effect.fn.Return<Control<RpcError>, never, Runtime | Scope.Scope> {
  const runtime = yield* Runtime;
  const activity = yield* followActivity;
  // Nothing is counted until somebody asks.
  const metrics = yield* Effect.promise(
    () => import("../../observers/telemetry/Prometheus.ts"),
  ).pipe(
    Effect.flatMap(({ prometheusMetrics }) => prometheusMetrics),
    Effect.provideContext(yield* Effect.context<Runtime | Scope.Scope>()),
    Effect.uninterruptible,
    Effect.cached,
  );
  const processes = runtime.processes;

  const unitsMeant = ({
    id,
  }: JsonObject): Effect.Effect<ReadonlyArray<ManagedProcess>, RpcError> => {
    const meant = processes().filter(({ report }) => report().id === id);
    return meant.length > 0 ? Effect.succeed(meant) : invalidParams("That server has gone.");
  };

  /** The processes to restart. If an edit has changed the entry, that is its replacement. */
  const unitsToRestart = Effect.fnUntraced(function* ({ id, name, cwd }: JsonObject) {
    const before = processes();
    const old = before.find(({ report }) => report().id === id)?.report();
    yield* renew;
    const namesakes = processes().filter(({ report }) =>
      report().names.includes(old?.names[0] ?? String(name)),
    );
    const meant = [
      processes().filter(({ report }) => report().id === id),
      namesakes.filter(({ report }) => report().cwd === (old?.cwd ?? cwd)),
      namesakes.filter((managed) => !before.includes(managed)),
    ].find(({ length }) => length > 0);
    return (
      meant ?? (yield* invalidParams("That server has gone: its entry was removed, or is wrong."))
    );
  });

  const steer = (params: JsonObject, verb: "stop" | "restart"): ReturnType<Handlers["stop"]> =>
    Effect.flatMap(verb === "stop" ? unitsMeant(params) : unitsToRestart(params), (meant) =>
      Effect.mapBoth(
        Effect.forEach(meant, (managed) => managed[verb], { concurrency: "unbounded" }),
        { onFailure: failed, onSuccess: () => ({ servers: meant.map(({ report }) => report()) }) },
      ),
    );

  const inSession = (
    { name }: JsonObject,
    act: (session: string) => Effect.Effect<void, RpcError>,
  ): ReturnType<Handlers["abort"]> => {
    const session = runtime.leases.report(ownCwd).find((report) => report.name === name);
    return session === undefined
      ? invalidParams("That session has ended.")
      : Effect.as(act(session.name), session);
  };

  const overview = (): ProcessReport => ({
    pid: process.pid,
    version: BUILD,
    isKept: isKept(),
    memoryBytes: process.memoryUsage.rss(),
    servers: processes().map(({ report }) => report()),
    sessions: runtime.leases.report(ownCwd),
  });

  const handlers: Handlers = {
    report: () => Effect.sync(overview),
    watch: () => Effect.sync(() => ({ ...overview(), ...activity() })),
    metrics: () => Effect.flatMap(metrics, ({ text }) => Effect.all({ text })),
    logs: (params) => Effect.flatMap(unitsMeant(params), logsOf),
    stop: (params) => steer(params, "stop"),
    restart: (params) => steer(params, "restart"),
    abort: (params) => inSession(params, runtime.abortSession),
    release: (params) =>
      inSession(params, (session) =>
        Effect.mapError((release ?? runtime.releaseSession)(session), failed),
      ),
  };
  // A newer belay may ask for a method that this one lacks.
  return (method, params = {}) =>
    Object.hasOwn(handlers, method) ? handlers[method](params) : methodNotFound(method);
});
