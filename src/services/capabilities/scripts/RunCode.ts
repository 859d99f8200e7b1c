import { Worker } from "node:worker_threads";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import * as Semaphore from "effect/Semaphore";
import { Timing } from "../../../actor/Timing.ts";
import { asSentence, clip, describeCause, formatMillis } from "../../../internal/Format.ts";
import { type CallError, InvalidArguments, OUTCOME } from "../../../protocol/Errors.ts";
import { carried } from "../../../protocol/Extensions.ts";
import { exactJsonOrNothing, stringifyJson } from "../../../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { type CallToolResult, textOf, type Tool } from "../../../protocol/Mcp.ts";
import { TASK_NEWS, type TaskNews } from "../../../protocol/Tasks.ts";
import type { CallOptions } from "../../runtime/CallPipeline.ts";
import type { CallContext } from "../../runtime/Capability.ts";
import { type ClientHandle, refuseContinuation } from "../../runtime/ClientHandle.ts";
import type { ServedView } from "../../runtime/View.ts";
import { pathOf } from "./Declarations.ts";
import { Ledger } from "./Ledger.ts";
import { type FromScript, SCRIPT_LIMITS, type ToScript } from "./Messages.ts";

type Ending = Extract<FromScript, { _tag: "Returned" | "Failed" }>;
type ScriptCall = Extract<FromScript, { _tag: "Call" }>;

const turns = Semaphore.makeUnsafe(SCRIPT_LIMITS.scriptsAtOnce);

const turnsOfSessions = new WeakMap<ServedView, Semaphore.Semaphore>();

const turnsOf = (view: ServedView): Semaphore.Semaphore => {
  const own = turnsOfSessions.get(view) ?? Semaphore.makeUnsafe(SCRIPT_LIMITS.scriptsPerSession);
  turnsOfSessions.set(view, own);
  return own;
};

/** A running script, as its calls see it. */
interface Running {
  readonly ended: Effect.Effect<unknown>;
  /** Ends when it has thrown. */
  readonly failing: Effect.Effect<void>;
  readonly fail: (reason: string) => void;
}

/** So that a failure's calls are on the first page of a result that is shortened. */
const SHORT_REASON = 600;

const OUT_OF_TIME = `It computed for more than ${formatMillis(SCRIPT_LIMITS.busyMs)}`;

/** Runs a script in a thread of its own, which has ended when this does. */
const supervise = Effect.fnUntraced(
  function* (
    code: string,
    logs: Array<string>,
    answer: (call: ScriptCall, running: Running) => Effect.Effect<object>,
  ) {
    const timing = yield* Timing;
    const answering = yield* FiberSet.make();
    const run = yield* FiberSet.runtime(answering)();
    const ended = Deferred.makeUnsafe<Ending>();
    const end = (ending: Ending): unknown => Deferred.doneUnsafe(ended, Effect.succeed(ending));
    const fail = (reason: string): unknown => end({ _tag: "Failed", reason });
    const isFailing = Latch.makeUnsafe(false);
    const running = { ended: Deferred.await(ended), failing: isFailing.await, fail };
    // Open calls are cancelled and not interrupted, so that each says how far it got.
    yield* Effect.addFinalizer(() => (fail("It was stopped"), FiberSet.awaitEmpty(answering)));
    // Its stdout is not this process's, which may be a client's connection.
    const thread = yield* Effect.acquireRelease(
      Effect.sync(
        () =>
          new Worker(new URL(import.meta.resolve("#thread/scripts")), {
            workerData: code,
            env: {},
            execArgv: [],
            stdout: true,
            stderr: true,
          }),
      ),
      (started) => Effect.promise(() => started.terminate()),
    );
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a thread has no origin
    const reply = (message: ToScript): void => thread.postMessage(message);
    let calls = 0;
    thread.on("error", (error) => fail(describeCause(error)));
    thread.on("message", (message: FromScript) => {
      if (Deferred.isDoneUnsafe(ended)) return;
      if (message._tag === "Log") logs.push(message.text);
      else if (message._tag === "Failing") isFailing.openUnsafe();
      else if (message._tag !== "Call") end(message);
      else if (++calls > SCRIPT_LIMITS.calls)
        fail(`It made more than ${SCRIPT_LIMITS.calls} calls`);
      else
        run(
          Effect.map(answer(message, running), (outcome) =>
            reply({ id: message.id, json: stringifyJson(outcome) }),
          ),
        );
    });
    // From outside, so that it holds within one of QuickJS's own functions too.
    const watch = Effect.sync(
      () =>
        thread.performance.eventLoopUtilization().active > SCRIPT_LIMITS.busyMs &&
        fail(OUT_OF_TIME),
    );
    yield* Effect.forkScoped(Effect.forever(Effect.delay(watch, timing.emergencyStop)));
    return yield* Deferred.await(ended);
  },
  Effect.scoped,
  turns.withPermits(1),
);

/**
 * A script takes only final results, so belay waits for tasks and puts servers' questions itself.
 * The script may become a task of its own. `isHeld` is open while this call waits for approval.
 */
const forScript = (caller: ClientHandle, isHeld: Latch.Latch): ClientHandle => ({
  ...caller,
  capabilities: carried(caller.capabilities, "tasks"),
  continuation: undefined,
  notify: (method, params) => {
    if (method !== TASK_NEWS) return caller.notify(method, params);
    const { statusMessage, taskId }: TaskNews = params;
    if (statusMessage !== undefined && taskId === undefined) isHeld.openUnsafe();
    else isHeld.closeUnsafe();
    return caller.notify(method, { statusMessage });
  },
});

const asText = (...parts: ReadonlyArray<string>): CallToolResult["content"] =>
  parts.filter((text) => text !== "").map((text) => ({ type: "text", text }));

export const runCode = Effect.fnUntraced(function* (
  view: ServedView,
  tool: Tool,
  { code }: JsonObject,
  options: CallOptions,
): Effect.fn.Return<CallToolResult, CallError> {
  if (typeof code !== "string")
    return yield* new InvalidArguments({
      tool: tool.name,
      faults: [{ path: "code", problem: "must be a string" }],
    });
  yield* refuseContinuation(options.caller);
  const { sessionId, cwd, meta } = options;
  const ledger = new Ledger();
  const logs: Array<string> = [];

  const answer = Effect.fnUntraced(function* (
    script: CallContext,
    { server, tool: name, args: json }: ScriptCall,
    { ended, failing, fail }: Running,
  ) {
    // An abort ends the script's calls a moment before its thread.
    if (script.stoppedBy() !== undefined) return yield* Effect.as(ended, {});
    const isHeld = Latch.makeUnsafe(false);
    const caller = options.caller && forScript(options.caller, isHeld);
    // Nobody should be asked to approve a call of a script that has failed.
    const cancel = Effect.raceFirst(ended, Effect.andThen(failing, isHeld.await));
    const label = server === "" ? pathOf(name) : pathOf(server, name);
    const record = ledger.add(label, json);
    const args = exactJsonOrNothing(json);
    script.onAlive();
    script.onProgress?.({ progress: ledger.size, message: label });
    const outcome = yield* Effect.result(
      isObject(args)
        ? view.call({
            sessionId,
            cwd,
            meta,
            caller,
            capability: server || undefined,
            tool: name,
            arguments: args,
            isFromModel: true,
            cancel,
          })
        : new InvalidArguments({
            tool: label,
            faults: [{ path: "", problem: "must be an object" }],
          }),
    );
    if (Result.isFailure(outcome)) {
      const { message, delivery, _tag } = outcome.failure;
      record(delivery === "completed" ? "failed" : delivery);
      // Its client may have given up long ago, and would never hear what the rest of the script did.
      if (_tag === "NotApproved" && outcome.failure.why === "unanswered") fail(message);
      return { error: { name: _tag, message, delivery } };
    }
    const result = outcome.success;
    record(result.isError === true ? "failed" : "completed");
    return result.isError === true
      ? { error: { name: "ToolError", message: textOf(result), delivery: "completed", result } }
      : { result };
  });

  const report = (ending: Ending, reason: string): CallToolResult => {
    const logged = logs.length === 0 ? "" : `Logged:\n${logs.join("\n")}`;
    if (ending._tag === "Returned")
      return {
        content: [
          ...asText(
            ...(ending.text === ""
              ? [
                  `It returned nothing. Only what follows \`return\` is given back.\n${ledger.describe()}`,
                ]
              : [ledger.hasUnknown ? ledger.describe() : "", ending.text]),
            logged,
          ),
          ...ending.media,
        ],
      };
    return {
      isError: true,
      content: asText(
        `The script failed: ${asSentence(clip(ending.reason, SHORT_REASON))}\n${ledger.describe()}`,
        ending.reason.length > SHORT_REASON ? `The whole error:\n${ending.reason}` : "",
        logged,
      ),
      _meta: { [OUTCOME]: { delivery: ledger.delivery, reason } },
    };
  };

  const send = (script: CallContext): Effect.Effect<CallToolResult> =>
    Effect.map(
      turnsOf(view).withPermit(
        supervise(code, logs, (call, running) => answer(script, call, running)),
      ),
      (ending) => report(ending, "ScriptFailed"),
    );
  return yield* Effect.catchIf(
    view.run({ ...options, tool, arguments: { code }, send }),
    ({ delivery }) => delivery !== "not-sent",
    (error) => Effect.succeed(report({ _tag: "Failed", reason: error.message }, error._tag)),
  );
});
