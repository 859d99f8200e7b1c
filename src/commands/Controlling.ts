import * as Effect from "effect/Effect";
import type { DaemonUnreachable } from "../native/DaemonSocket.ts";
import { userFolders } from "../native/UserFolders.ts";
import { BUILD } from "../protocol/Daemon.ts";
import type { JsonObject } from "../protocol/Json.ts";
import { ErrorCode } from "../protocol/Link.ts";
import type { DaemonReport } from "../protocol/Reports.ts";
import { asSentence, counted } from "../protocol/Wording.ts";
import {
  askOver,
  type DaemonRefused,
  describeOtherVersion,
  findDaemon,
  introduce,
} from "../services/daemon/Client.ts";
import { CommandFailed, ExitCode, wrongUsage } from "./Failure.ts";
import { type Shutdown, unlessStopped } from "./Shutdown.ts";

export const NOT_RUNNING =
  "The daemon is not running. It starts when a command or a client needs it.";

export const fromDaemonError = (error: DaemonUnreachable | DaemonRefused): CommandFailed => {
  if (error._tag === "DaemonUnreachable") {
    return new CommandFailed({
      exitCode: ExitCode.notSent,
      message: `The daemon cannot be used: ${asSentence(error.reason)}`,
    });
  }
  if (error.code === ErrorCode.invalidParams) return wrongUsage(error.message);
  return new CommandFailed({
    exitCode: error.code === undefined ? ExitCode.unknown : ExitCode.toolError,
    message: error.message,
  });
};

/** Asks the daemon one thing, without starting it. Undefined if it is not running. */
export const askIfRunning = <A>(
  method: string,
  params?: JsonObject,
): Effect.Effect<A | undefined, CommandFailed, Shutdown> =>
  Effect.gen(function* () {
    const daemon = yield* Effect.mapError(findDaemon(userFolders().state), fromDaemonError);
    if (daemon !== undefined && daemon.greeting.belay !== BUILD) {
      return yield* wrongUsage(`Cannot ask, because ${describeOtherVersion(daemon.greeting)}`);
    }
    const link =
      daemon && (yield* Effect.mapError(introduce(daemon, { intent: "control" }), fromDaemonError));
    return (
      link &&
      ((yield* Effect.mapError((yield* askOver(link)).ask(method, params), fromDaemonError)) as A)
    );
  }).pipe(Effect.scoped, unlessStopped);

export const daemonReport: Effect.Effect<DaemonReport | undefined, CommandFailed, Shutdown> =
  askIfRunning("report");

export const askDaemon = <A>(
  method: string,
  params: JsonObject,
): Effect.Effect<A, CommandFailed, Shutdown> =>
  Effect.filterOrFail(
    askIfRunning<A>(method, params),
    (answer): answer is A => answer !== undefined,
    () => wrongUsage(NOT_RUNNING),
  );

export const describeDaemon = ({ pid, version, isKept, sessions }: DaemonReport): string =>
  `The daemon is running (pid ${pid}, version ${version}), with ${counted(sessions.length, "session")}. It ${isKept ? "stays until it is stopped" : "exits when unused"}.`;
