import { fstatSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { describeFileError } from "../../native/files/Files.ts";
import { EntryPoint } from "../../native/process/DaemonProcess.ts";
import { COMMAND_SESSION } from "../../protocol/Daemon.ts";
import { Unavailable } from "../../protocol/Errors.ts";
import { Limits, limitsWith } from "../../protocol/Limits.ts";
import { joinDaemon } from "../../services/gateway/daemon/Client.ts";
import { type CommandView, viewOver } from "../../services/gateway/daemon/RemoteView.ts";
import { make, warnOfLate } from "../../services/integrations/cursor/Cursor.ts";
import type { CursorEvent, TurnFailed } from "../../services/integrations/cursor/wire/Turn.ts";
import { commandHello, here, tryDaemon } from "../Attach.ts";
import { readConfig } from "../Configuration.ts";
import { CommandFailed, ExitCode, Shutdown, unlessStopped, wrongUsage } from "../Exit.ts";
import { optionalText, runtimeFlags } from "../Flags.ts";

const { json: _json, ...placeFlags } = runtimeFlags;

const parameters = {
  events: optionalText("events", "FILE", "Write the turn's events here, as JSON lines"),
  prompt: optionalText("prompt", "TEXT", "Start the turn with this message. Needs --model"),
  model: optionalText("model", "ID", "The model to ask for. Needs --prompt"),
  ...placeFlags,
};

type Log = (events: ReadonlyArray<CursorEvent>) => Effect.Effect<void, CommandFailed>;

/** Whether a path is stdin or stdout under any name. /dev/null may be both. */
const isStdinOrStdout = (path: string): boolean =>
  Result.try(() => {
    const file = statSync(path, { bigint: true });
    const standard = [0, 1].map((descriptor) => fstatSync(descriptor, { bigint: true }));
    return (
      !file.isCharacterDevice() &&
      standard.some(({ dev, ino }) => dev === file.dev && ino === file.ino)
    );
  }).pipe(Result.getOrElse(() => false));

const openLog = Effect.fnUntraced(function* (
  path: string | undefined,
): Effect.fn.Return<Log, CommandFailed, Scope.Scope | Shutdown> {
  if (path === undefined) return () => Effect.void;
  if (path === "-" || isStdinOrStdout(path))
    return yield* wrongUsage("stdin and stdout carry the frames. Give --events a file of its own.");
  const attempt = <A>(
    exitCode: ExitCode,
    work: () => Promise<A>,
  ): Effect.Effect<A, CommandFailed> =>
    Effect.tryPromise({
      try: work,
      catch: (error) => {
        const message = `${path} cannot be written: ${describeFileError(error)}. Give --events another file.`;
        return new CommandFailed({ exitCode, message });
      },
    });
  const file = yield* unlessStopped(attempt(ExitCode.usage, () => open(path, "w", 0o600)));
  yield* Effect.addFinalizer(() => Effect.ignore(Effect.tryPromise(() => file.close())));
  return (events) =>
    attempt(ExitCode.unknown, () =>
      file.appendFile(events.map((event) => `${JSON.stringify(event)}\n`).join("")),
    );
});

const toFailure = (event: Omit<Extract<CursorEvent, { type: "error" }>, "type">): CommandFailed => {
  const { reason, message, safeToRetry } = event;
  if (safeToRetry) {
    const exitCode = reason === "server" ? ExitCode.toolError : ExitCode.notSent;
    return new CommandFailed({ exitCode, message: `${message} Nothing was run here.` });
  }
  return new CommandFailed({
    exitCode: ExitCode.unknown,
    message: `${message} Its calls may have taken effect: check before repeating the turn.`,
  });
};

export const cursor = Command.make(
  "cursor",
  parameters,
  Effect.fnUntraced(function* (flags) {
    const { prompt, model, session: sessionId = COMMAND_SESSION } = flags;
    const request = prompt && model ? { prompt, model } : undefined;
    if (request === undefined && (prompt ?? model) !== undefined)
      return yield* wrongUsage(
        "Give both --prompt and --model, with some text in each, or neither.",
      );
    if (process.stdin.isTTY || process.stdout.isTTY)
      return yield* wrongUsage(
        "belay cursor reads and writes binary frames. Connect its stdin and stdout to pipes or files.",
      );
    const { config, sources } = yield* readConfig(flags);
    const limits = limitsWith(config.limits);
    const log = yield* openLog(flags.events);
    const { asked: cancel } = yield* Shutdown;

    const answer = Effect.fnUntraced(function* (tools: CommandView) {
      let undelivered: TurnFailed | undefined;
      const onLate = (failure: TurnFailed): Effect.Effect<void> =>
        failure.isUndelivered
          ? Effect.sync(() => void (undelivered = failure))
          : warnOfLate(failure);
      const { turn } = yield* Effect.provideService(make(tools, onLate), Limits, limits);
      const transport = { input: process.stdin, output: process.stdout };
      yield* Stream.runForEachArray(turn({ transport, sessionId, request, cancel }), (events) => {
        const error = events.find((event) => event.type === "error");
        return Effect.andThen(log(events), error === undefined ? Effect.void : toFailure(error));
      });
      if (undelivered === undefined) return;
      const { reason, message } = undelivered;
      return yield* toFailure({ reason, message, safeToRetry: false });
    });

    const { state } = sources.folders;
    const hello = commandHello(sessionId, config, sources);
    const daemon = flags.standalone ? undefined : yield* tryDaemon(state, hello);
    if (daemon === undefined) return yield* (yield* here).runInProcess(config, sources, answer);
    const reconnect = joinDaemon(state, hello).pipe(
      Effect.provideService(EntryPoint, yield* EntryPoint),
      Effect.mapError(
        ({ message }) => new Unavailable({ capability: "the daemon", reason: message }),
      ),
    );
    return yield* answer(yield* viewOver(daemon, config, reconnect));
  }, Effect.scoped),
).pipe(
  Command.withExamples([
    { command: "belay cursor --events events.jsonl < server.bin > client.bin" },
  ]),
);
