import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Timing } from "../../../actor/Timing.ts";
import { asSentence, formatMillis } from "../../../internal/Format.ts";
import { throughShell } from "../../../native/process/Launch.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { jsonOrNothing } from "../../../protocol/json/JsonText.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { lastWords } from "./Failures.ts";

export interface ExecutorOptions {
  /** A line for the platform's shell. */
  readonly command: string;
  readonly cwd: string;
  /** The whole environment. */
  readonly env: Readonly<Record<string, string>>;
  readonly timeoutMs: number;
}

/** Only `not-started` proves that the executor did nothing. */
export class ExecutorFailed extends Schema.TaggedError<ExecutorFailed>()("ExecutorFailed", {
  // The command line may hold a secret, so the executor is named by its setting.
  setting: Schema.Literals(["computerUseCommand", "recordScreenCommand"]),
  kind: Schema.Literals([
    "not-started",
    "exit",
    "timeout",
    "stdin-closed",
    "oversized",
    "not-json",
    "malformed",
    "reported",
  ]),
  reason: Schema.String,
}) {
  override get message(): string {
    return asSentence(`The executor desktop.${this.setting} ${this.reason}`);
  }
}

/** Runs an executor once, and gives the JSON it printed. Its whole process group ends with the call. */
export const exchange = Effect.fnUntraced(function* (
  setting: ExecutorFailed["setting"],
  { command, cwd, env, timeoutMs }: ExecutorOptions,
  request: unknown,
) {
  const processes = yield* Processes;
  const { exitGrace, stdinGrace } = yield* Timing;
  const { resultBytes } = yield* Limits;
  const child = yield* Effect.mapError(
    processes.spawn({ ...throughShell(command), cwd, env }),
    (error) => {
      const why =
        error._tag === "LaunchFailed"
          ? `${error.reason}. Check its command, cwd and env`
          : error.message;
      return new ExecutorFailed({ setting, kind: "not-started", reason: `did not start: ${why}` });
    },
  );

  const fail = (
    kind: ExecutorFailed["kind"],
    cause: string,
    fix: string,
  ): Effect.Effect<never, ExecutorFailed> =>
    Effect.suspend(() => {
      const reason = `${cause}${lastWords(child, env)}. ${fix}`;
      return new ExecutorFailed({ setting, kind, reason });
    });
  const oversized = fail(
    "oversized",
    `printed more than ${resultBytes} bytes`,
    "Make it print less, such as a screenshot's path in place of its data",
  );
  const unread = fail(
    "stdin-closed",
    "closed its stdin before it had the whole request",
    "Make it read stdin to the end",
  );

  const chunks: Array<Buffer> = [];
  let bytes = 0;
  const overflow = Deferred.makeUnsafe<void>();
  child.stdout.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= resultBytes) return void chunks.push(chunk);
    child.stdout.pause();
    Deferred.doneUnsafe(overflow, Effect.void);
  });

  const refusal = Deferred.makeUnsafe<void>();
  child.stdin.write(`${JSON.stringify(request)}\n`, (error) => {
    // A write that the process's exit cut short may report no error.
    if (error || child.stdin.destroyed) Deferred.doneUnsafe(refusal, Effect.void);
    else child.stdin.end();
  });

  const ending = yield* Effect.raceAllFirst([
    child.exited,
    Effect.andThen(Deferred.await(overflow), oversized),
    // A crash closes stdin too, and its exit says more.
    Effect.andThen(Deferred.await(refusal), Effect.delay(unread, stdinGrace)),
    Effect.delay(
      fail(
        "timeout",
        `did not finish in ${formatMillis(timeoutMs)} and was stopped`,
        "Make it exit once it has replied, or raise its timeoutMs",
      ),
      timeoutMs,
    ),
  ]);
  // Something that it left running may hold the pipes open.
  yield* Effect.timeoutOption(child.silent, exitGrace);
  if (bytes > resultBytes) return yield* oversized;
  if (ending !== "exited with code 0")
    return yield* fail("exit", ending, "Run the command by hand to see why it fails");
  if (yield* Deferred.isDone(refusal)) return yield* unread;

  // The output is not quoted: it may hold screen text. The decoder drops a byte order mark.
  const printed = new TextDecoder().decode(Buffer.concat(chunks));
  const reply = jsonOrNothing(printed);
  if (reply !== undefined) return reply;
  const what = printed.trim() === "" ? "printed nothing" : "printed something that is not JSON";
  return yield* fail(
    "not-json",
    what,
    "Make it print one JSON object, and anything else on stderr",
  );
}, Effect.scoped);
