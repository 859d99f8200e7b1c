import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { userFolders } from "../native/UserFolders.ts";
import type { DaemonReport } from "../protocol/Reports.ts";
import { askOver, findDaemon, introduce, joinDaemon } from "../services/daemon/Client.ts";
import { daemonReport, describeDaemon, fromDaemonError, NOT_RUNNING } from "./Controlling.ts";
import { runtimeFlags } from "./Flags.ts";
import { Shutdown, unlessStopped } from "./Shutdown.ts";
import { printJson, printLines } from "./Terminal.ts";

const flags = { json: runtimeFlags.json };

const show = (report: DaemonReport | undefined, asJson: boolean): Effect.Effect<void> => {
  if (!asJson) return printLines([report === undefined ? NOT_RUNNING : describeDaemon(report)]);
  return printJson({
    running: report !== undefined,
    pid: report?.pid,
    version: report?.version,
    isKept: report?.isKept,
  });
};

const start = Command.make("start", flags, ({ json }) =>
  Effect.gen(function* () {
    const { ask } = yield* askOver(yield* joinDaemon(userFolders().state, { intent: "control" }));
    yield* show((yield* ask("keep")) as unknown as DaemonReport, json);
  }).pipe(Effect.scoped, Effect.mapError(fromDaemonError), unlessStopped),
).pipe(Command.withDescription("Start the daemon, and keep it running when unused"));

const stop = Command.make("stop", flags, ({ json }) =>
  Effect.gen(function* () {
    const daemon = yield* findDaemon(userFolders().state);
    const link = daemon && (yield* introduce(daemon, { intent: "stop" }));
    // It closes the connection when its servers have stopped.
    if (link !== undefined) yield* Effect.ignore(link.read);
    yield* json || daemon === undefined
      ? show(undefined, json)
      : printLines(["The daemon has stopped."]);
  }).pipe(Effect.scoped, Effect.mapError(fromDaemonError), unlessStopped),
).pipe(Command.withDescription("Stop the daemon and all of its servers"));

const status = Command.make("status", flags, ({ json }) =>
  Effect.flatMap(daemonReport, (report) => show(report, json)),
).pipe(Command.withDescription("Say whether the daemon is running"));

const run = Command.make(
  "run",
  {},
  Effect.fnUntraced(function* () {
    const { hostLayer } = yield* Effect.promise(() => import("../layers/Host.ts"));
    const { runDaemon } = yield* Effect.promise(() => import("../services/daemon/Daemon.ts"));
    const folders = userFolders();
    const { asked } = yield* Shutdown;
    yield* Effect.provide(runDaemon(folders.state, asked), hostLayer(folders));
  }, Effect.mapError(fromDaemonError)),
).pipe(Command.withDescription("Be the daemon, in the foreground, unless one is running"));

export const daemon = Command.make("daemon").pipe(
  Command.withSubcommands([start, stop, status, run]),
);
