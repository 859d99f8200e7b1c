import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import { asSentence } from "../internal/Format.ts";
import { userFolders } from "../native/files/UserFolders.ts";
import type { DaemonUnreachable } from "../protocol/Daemon.ts";
import type { Control, Overview } from "../protocol/Reports.ts";
import { ErrorCode } from "../protocol/Transport.ts";
import { controlAll } from "../services/gateway/daemon/AllProcesses.ts";
import type { DaemonRefused } from "../services/gateway/daemon/Client.ts";
import {
  CommandFailed,
  ExitCode,
  notSent,
  type Shutdown,
  unlessStopped,
  wrongUsage,
} from "./Exit.ts";
import { warn } from "./render/Terminal.ts";

export const NOT_RUNNING = "belay is not running. It starts when a command or a client needs it.";

export const fromDaemonError = (error: DaemonUnreachable | DaemonRefused): CommandFailed => {
  if (error._tag === "DaemonUnreachable")
    return notSent(`The daemon cannot be used: ${asSentence(error.reason)}`);
  if (error.code === ErrorCode.invalidParams) return wrongUsage(error.message);
  return new CommandFailed({
    exitCode: error.code === undefined ? ExitCode.unknown : ExitCode.toolError,
    message: error.message,
  });
};

/** Sends one control request to the user's running belays, and starts none. Undefined if none is running. */
export const askIfRunning: Control<CommandFailed, Shutdown, undefined> = (method, params) =>
  unlessStopped(
    Effect.mapError(
      Effect.suspend(() => controlAll(userFolders().state)(method, params)),
      fromDaemonError,
    ),
  );

export const overview: Effect.Effect<Overview | undefined, CommandFailed, Shutdown> = Effect.map(
  askIfRunning("report"),
  (report) => {
    for (const pid of report?.silent ?? [])
      warn(
        `belay (pid ${pid}) does not answer, so what it runs is not shown. It may have been suspended.`,
      );
    return report;
  },
);

export const askRunning: Control<CommandFailed, Shutdown> = (method, params) =>
  Effect.filterOrElse(askIfRunning(method, params), Predicate.isNotUndefined, () =>
    wrongUsage(NOT_RUNNING),
  );
