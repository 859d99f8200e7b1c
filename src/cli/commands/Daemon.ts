import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import * as Effect from "effect/Effect";
import { counted } from "../../internal/Format.ts";
import { userFolders } from "../../native/files/UserFolders.ts";
import { ExitReason } from "../../native/process/DaemonProcess.ts";
import { System } from "../../native/process/System.ts";
import { BUILD } from "../../protocol/Daemon.ts";
import type { ProcessReport } from "../../protocol/Reports.ts";
import {
  askOver,
  findDaemon,
  introduce,
  joinDaemon,
} from "../../services/gateway/daemon/Client.ts";
import { stopDaemons } from "../../services/gateway/daemon/Stopping.ts";
import { fromDaemonError } from "../Control.ts";
import { Shutdown, unlessStopped } from "../Exit.ts";
import { optionalText, runtimeFlags } from "../Flags.ts";
import { printLines, report } from "../render/Terminal.ts";

const NOT_RUNNING = "The daemon is not running. It starts when a command or a client needs it.";

const describeDaemon = ({ pid, version, isKept, sessions }: ProcessReport): string =>
  `The daemon is running (pid ${pid}, version ${version}), with ${counted(sessions.length, "session")}. It ${isKept ? "stays until it is stopped" : "exits when unused"}.`;

const flags = { json: runtimeFlags.json };

const show = (daemon: ProcessReport | undefined, asJson: boolean): Effect.Effect<void> => {
  const { pid, version, isKept } = daemon ?? {};
  const line = daemon === undefined ? NOT_RUNNING : describeDaemon(daemon);
  return report(asJson, { running: daemon !== undefined, pid, version, isKept }, [line]);
};

const start = Command.make("start", flags, ({ json }) =>
  Effect.gen(function* () {
    const { ask } = yield* askOver(yield* joinDaemon(userFolders().state, { intent: "control" }));
    yield* show((yield* ask("keep")) as unknown as ProcessReport, json);
  }).pipe(Effect.scoped, Effect.mapError(fromDaemonError), unlessStopped),
).pipe(Command.withDescription("Start the daemon, and keep it running when unused"));

const stop = Command.make("stop", flags, ({ json }) =>
  Effect.gen(function* () {
    const wasRunning = yield* stopDaemons(userFolders().state);
    yield* json || !wasRunning ? show(undefined, json) : printLines(["The daemon has stopped."]);
  }).pipe(Effect.mapError(fromDaemonError), unlessStopped),
).pipe(Command.withDescription("Stop the daemon and all of its servers"));

const status = Command.make("status", flags, ({ json }) =>
  Effect.gen(function* () {
    const daemon = yield* findDaemon(userFolders().state);
    const transport = daemon && (yield* introduce(daemon, { intent: "control" }));
    const answer = transport && (yield* (yield* askOver(transport)).ask("report"));
    yield* show(answer as unknown as ProcessReport | undefined, json);
  }).pipe(Effect.scoped, Effect.mapError(fromDaemonError), unlessStopped),
).pipe(Command.withDescription("Say whether the daemon is running"));

const run = Command.make(
  "run",
  { build: Flag.withHidden(optionalText("build", "BUILD", "That of the client which starts it")) },
  Effect.fnUntraced(function* ({ build }) {
    if (build !== undefined && build !== BUILD) return yield* printLines([ExitReason.otherBuild]);
    if (build !== undefined && !(yield* System).becomeIndependent())
      return yield* printLines([ExitReason.confined]);
    const { Daemon } = yield* Effect.promise(() => import("../../layers/Daemon.ts"));
    const layer = Daemon.layer(userFolders(), (yield* Shutdown).asked);
    const { hasServed } = yield* Effect.provide(Daemon, layer);
    if (!hasServed && build !== undefined) yield* printLines([ExitReason.gaveWay]);
  }, Effect.mapError(fromDaemonError)),
).pipe(Command.withDescription("Be the daemon, in the foreground, unless one is running"));

export const daemon = Command.make("daemon").pipe(
  Command.withSubcommands([start, stop, status, run]),
);
