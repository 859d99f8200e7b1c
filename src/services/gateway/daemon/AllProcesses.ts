import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { nearest } from "../../../internal/Format.ts";
import { isSuspended } from "../../../native/process/DaemonProcess.ts";
import { type RegisteredSocket, registeredSockets } from "../../../native/socket/SocketRegistry.ts";
import { CONTROL_SOCKET, DAEMON_SOCKET, type DaemonUnreachable } from "../../../protocol/Daemon.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type {
  ActivityReport,
  Control,
  ControlAnswers,
  ProcessReport,
  ServerReport,
} from "../../../protocol/Reports.ts";
import { ErrorCode } from "../../../protocol/Transport.ts";
import {
  type Answered,
  mergeActivity,
  mergeMetrics,
  mergeReports,
} from "../../operations/control/Merging.ts";
import { type Ask, askOver, DaemonRefused, greetAt, introduce, unreachable } from "./Client.ts";
import { DaemonTiming } from "./Timing.ts";

// A user's servers run in many belay processes. These functions look at all of them, and steer them, as one.

interface Member extends Answered {
  readonly ask: Ask;
}

const visit = Effect.fnUntraced(function* (
  listener: RegisteredSocket,
  isDaemon: boolean,
  method: string,
) {
  const timing = yield* DaemonTiming;
  const greeted = yield* greetAt(listener);
  const transport = greeted && (yield* introduce(greeted, { intent: "control" }));
  if (transport === undefined) return undefined;
  const peer = yield* askOver(transport);
  const frozen = Effect.flatMap(
    peer.silentFor(timing.daemon),
    () => new DaemonRefused({ message: `belay (pid ${transport.greeting.pid}) does not answer.` }),
  );
  const ask: Ask = (...question) => Effect.raceFirst(peer.ask(...question), frozen);
  // One that ends now has nothing left to show.
  const report = Option.getOrUndefined(yield* Effect.option(peer.ask(method)));
  return report && ({ ask, isDaemon, report: report as unknown as ProcessReport } satisfies Member);
});

/** Connects to each belay that answers, daemons first, and gives the ids of those that do not. */
const gather = Effect.fnUntraced(function* (
  stateFolder: string,
  method: "report" | "watch",
): Effect.fn.Return<
  { members: Array<Member>; silent: Array<number> },
  DaemonUnreachable,
  Scope.Scope
> {
  const timing = yield* DaemonTiming;
  const silent: Array<number> = [];
  const ofKind = Effect.fnUntraced(function* (kind: string) {
    const listeners = yield* Effect.mapError(registeredSockets(stateFolder, kind), unreachable);
    const askOne = (
      listener: RegisteredSocket,
    ): Effect.Effect<Member | undefined, never, Scope.Scope> => {
      const giveUp = (): undefined => void silent.push(listener.pid ?? 0);
      // An agent that was put in the background with Ctrl-Z must not make every look slow.
      if (listener.pid !== undefined && isSuspended(listener.pid)) return Effect.sync(giveUp);
      return Effect.orElseSucceed(
        Effect.timeout(visit(listener, kind === DAEMON_SOCKET, method), timing.control),
        giveUp,
      );
    };
    return yield* Effect.forEach(listeners, askOne, { concurrency: "unbounded" });
  });
  const found = yield* Effect.forEach([DAEMON_SOCKET, CONTROL_SOCKET], ofKind, { concurrency: 2 });
  return { members: found.flat().filter((member) => member !== undefined), silent };
});

const notFound = (kind: string, wanted: unknown, known: ReadonlyArray<string>): DaemonRefused => {
  const names = [...new Set(known)];
  const near = nearest(String(wanted), names);
  const listing = names.length === 0 ? "" : ` It has: ${names.slice(0, 20).join(", ")}.`;
  return new DaemonRefused({
    code: ErrorCode.invalidParams,
    message: `belay has no ${kind} "${String(wanted)}".${near === undefined ? listing : ` Did you mean "${near}"?`}`,
  });
};

/** Sends a request to the servers of this name. If several projects have one, the asker's folder decides. */
const askServers = Effect.fnUntraced(function* (
  members: ReadonlyArray<Member>,
  method: string,
  { id, name, cwd }: JsonObject,
) {
  const all = members.flatMap(({ ask, report }) =>
    report.servers.map((server) => ({ ask, server })),
  );
  const preferring = (some: typeof all, isBetter: (server: ServerReport) => boolean): typeof all =>
    some.some(({ server }) => isBetter(server))
      ? some.filter(({ server }) => isBetter(server))
      : some;
  const named = all.filter(({ server }) =>
    id === undefined ? server.names.includes(name as string) : server.id === id,
  );
  const names = all.flatMap(({ server }) => server.names);
  if (named.length === 0) return yield* notFound("server", name ?? id, names);
  const meant = preferring(
    preferring(named, (server) => server.cwd === cwd),
    ({ starts }) => starts > 0,
  );
  const answers = yield* Effect.forEach(
    meant,
    ({ ask, server }) => ask(method, { id: server.id, name: server.names[0], cwd: server.cwd }),
    { concurrency: "unbounded" },
  );
  const key = method === "logs" ? "logs" : "servers";
  return { [key]: answers.flatMap((answer) => answer[key]) };
});

/** Sends a request to a session's processes. Its `serve` goes first, and cancels its calls in the daemon. */
const askSession = Effect.fnUntraced(function* (
  members: ReadonlyArray<Member>,
  method: string,
  { name }: JsonObject,
) {
  const { sessions = [] } = mergeReports(members, []) ?? {};
  const session = sessions.find((each) => each.name === name);
  const names = sessions.map((each) => each.name);
  if (session === undefined) return yield* notFound("session", name, names);
  for (const { ask, report } of members.toReversed())
    if (report.sessions.some((each) => each.name === name)) yield* ask(method, { name });
  return session;
});

const askAll = Effect.fnUntraced(function* (
  stateFolder: string,
  method: keyof ControlAnswers,
  params: JsonObject = {},
): Effect.fn.Return<object | undefined, DaemonUnreachable | DaemonRefused, Scope.Scope> {
  const { members, silent } = yield* gather(stateFolder, method === "watch" ? "watch" : "report");
  if (members.length === 0 && silent.length > 0)
    return yield* new DaemonRefused({
      message: `belay (pid ${silent.join(", ")}) does not answer. It may have been suspended.`,
      code: ErrorCode.internal,
    });
  if (members.length === 0) return undefined;
  switch (method) {
    case "report":
      return mergeReports(members, silent);
    case "watch":
      return {
        ...mergeReports(members, silent),
        ...mergeActivity(members.map(({ report }) => report as unknown as ActivityReport)),
      };
    case "metrics": {
      const texts = yield* Effect.forEach(members, ({ ask }) => ask(method), {
        concurrency: "unbounded",
      });
      return { text: mergeMetrics(members, texts as Array<ControlAnswers["metrics"]>) };
    }
    case "abort":
    case "release":
      return yield* askSession(members, method, params);
    default:
      return yield* askServers(members, method, params);
  }
}, Effect.scoped);

/** Sends control requests to all of a user's running belays, and merges their answers. It starts none. */
export const controlAll =
  (stateFolder: string): Control<DaemonUnreachable | DaemonRefused, never, undefined> =>
  (method, params) =>
    Effect.map(
      askAll(stateFolder, method, params),
      (answer) => answer as ControlAnswers[typeof method] | undefined,
    );
