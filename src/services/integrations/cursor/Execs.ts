import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../../internal/Format.ts";
import { InvalidResult, limitPassed } from "../../../protocol/Errors.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { computerUse, recordScreen } from "./DesktopExecs.ts";
import { type Exec, inWords, unlessCancelled } from "./Exec.ts";
import type { Tools } from "./Options.ts";
import type { Outbox } from "./Outbox.ts";
import { resourceList, resourceRead } from "./ResourceExecs.ts";
import { requestContext, toolCall } from "./ToolExecs.ts";
import { HEADER_BYTES } from "./wire/Framing.ts";
import type { ExecServerMessage, McpToolDefinition, ShellArgs } from "./wire/generated/agent_pb.ts";
import {
  answerTo,
  type ClientMessage,
  encode,
  type ExecAnswer,
  streamClose,
  thrown,
} from "./wire/Messages.ts";
import { type Budget, CURSOR_LIMITS, formatBytes, OVER_BUDGET } from "./wire/Turn.ts";

const refusal = (what: string): string =>
  `belay does not ${what} for this request, and nothing was done. Use one of the MCP tools in the request context.`;

const NO_FILES = refusal("read or change files");
const NO_SHELL = refusal("run a shell");
const NO_FETCH = refusal("fetch addresses");
const NO_DIAGNOSTICS = refusal("gather diagnostics");

const shellFailure = ({ command, workingDirectory }: ShellArgs): ExecAnswer => ({
  case: "shellResult",
  value: { failure: { command, workingDirectory, exitCode: 1, stderr: NO_SHELL, aborted: true } },
});

const shellStream = (args: ShellArgs): ReadonlyArray<ExecAnswer> => {
  const { requestedSandboxPolicy: sandboxPolicy, workingDirectory: cwd } = args;
  const events = [
    { case: "start", value: { ...(sandboxPolicy && { sandboxPolicy }) } },
    { case: "stderr", value: { data: NO_SHELL } },
    { case: "exit", value: { code: 1, cwd, aborted: true } },
  ] as const;
  return [
    ...events.map((event): ExecAnswer => ({ case: "shellStream", value: { event } })),
    shellFailure(args),
  ];
};

const typedRefusal = ({
  case: kind,
  value,
}: ExecServerMessage["message"]): ExecAnswer | undefined => {
  switch (kind) {
    case "readArgs":
      return { case: "readResult", value: { error: { path: value.path, error: NO_FILES } } };
    case "lsArgs":
      return { case: "lsResult", value: { error: { path: value.path, error: NO_FILES } } };
    case "grepArgs":
      return { case: "grepResult", value: { error: { error: NO_FILES } } };
    case "writeArgs":
      return { case: "writeResult", value: { rejected: { path: value.path, reason: NO_FILES } } };
    case "deleteArgs":
      return { case: "deleteResult", value: { rejected: { path: value.path, reason: NO_FILES } } };
    case "diagnosticsArgs":
      return {
        case: "diagnosticsResult",
        value: { error: { path: value.path, error: NO_DIAGNOSTICS } },
      };
    case "fetchArgs":
      return { case: "fetchResult", value: { error: { url: value.url, error: NO_FETCH } } };
    case "shellArgs":
      return shellFailure(value);
    case "backgroundShellSpawnArgs": {
      const { command, workingDirectory } = value;
      return {
        case: "backgroundShellSpawnResult",
        value: { error: { command, workingDirectory, error: NO_SHELL } },
      };
    }
    case "writeShellStdinArgs":
      return { case: "writeShellStdinResult", value: { error: { error: NO_SHELL } } };
    default:
      return undefined;
  }
};

/** The answer to a request that belay does not serve, since it would go around policy. */
const refuse = (request: ExecServerMessage): ReadonlyArray<ClientMessage> => {
  const { id, message } = request;
  if (message.case === "shellStreamArgs")
    return [...shellStream(message.value).map((part) => answerTo(request, part)), streamClose(id)];
  const answer = typedRefusal(message);
  return answer === undefined
    ? thrown(id, "belay does not know this kind of request, and nothing was done.")
    : [answerTo(request, answer)];
};

export interface Execs {
  /** Refuses the request, or starts it in a fiber of its own. `bytes` is the size of its frame. */
  readonly serve: (request: ExecServerMessage, bytes: number) => Effect.Effect<void>;
  readonly abort: (id: number) => void;
  readonly abortAll: () => void;
  readonly isBusy: () => boolean;
  /** Ends when every request has been answered. */
  readonly answered: Effect.Effect<void>;
}

interface Running {
  readonly id: number;
  readonly isOnScreen: boolean;
  readonly aborted: Latch.Latch;
  readonly ended: Latch.Latch;
}

const TOO_LARGE = `The request is larger than the limit of ${formatBytes(CURSOR_LIMITS.argumentBytes)}. Nothing was sent: ask for less.`;

const toExec = (
  { message }: ExecServerMessage,
  callerTools: ReadonlyArray<McpToolDefinition>,
): Exec | undefined => {
  switch (message.case) {
    case "requestContextArgs":
      return requestContext(callerTools);
    case "mcpArgs":
      return toolCall(message.value);
    case "listMcpResourcesExecArgs":
      return resourceList(message.value);
    case "readMcpResourceExecArgs":
      return resourceRead(message.value);
    case "computerUseArgs":
      return computerUse(message.value);
    case "recordScreenArgs":
      return recordScreen(message.value);
    default:
      return undefined;
  }
};

/** The requests of one turn. Each gets an answer, however it ends. */
export const make = Effect.fnUntraced(function* (options: {
  readonly tools: Tools;
  readonly sessionId: string;
  readonly callerTools: ReadonlyArray<McpToolDefinition>;
  readonly budget: Budget;
  readonly outbox: Outbox;
}): Effect.fn.Return<Execs, never, Scope.Scope> {
  const { tools, sessionId, callerTools, budget, outbox } = options;
  const limits = yield* Limits;
  const fibers = yield* FiberSet.make();
  const running = new Set<Running>();

  const frameFor = (
    request: ExecServerMessage,
    exec: Exec,
    own: Running,
  ): Effect.Effect<Uint8Array> => {
    const context = { tools, sessionId, cancel: own.aborted.await };
    const toFrame = (answer: ExecAnswer): Uint8Array => encode(answerTo(request, answer));
    const unusable = (reason: string): Uint8Array =>
      toFrame(exec.failed(new InvalidResult({ reason }).message));
    const earlier = [...running].filter((other) => own.isOnScreen && other.isOnScreen);
    const turn = Effect.forEach(earlier, ({ ended }) => ended.await);
    return unlessCancelled(turn, context).pipe(
      Effect.andThen(() => exec.run(context)),
      Effect.catch((error) => Effect.succeed(exec.failed(inWords(error)))),
      Effect.map(toFrame),
      Effect.map((frame) =>
        frame.length - HEADER_BYTES > CURSOR_LIMITS.payloadBytes
          ? unusable(`it is larger than a frame's ${formatBytes(CURSOR_LIMITS.payloadBytes)}`)
          : frame,
      ),
      // Only the outline of a result has been checked, so the encoder may throw on it.
      Effect.catchDefect((defect) => Effect.succeed(unusable(describeCause(defect)))),
    );
  };

  /** Takes room for a request, or says why there is none. */
  const admit = (bytes: number): string | undefined => {
    if (bytes > CURSOR_LIMITS.argumentBytes) return TOO_LARGE;
    if (running.size >= limits.callsPerSession)
      return limitPassed("callsPerSession", limits).message;
    return budget.take(bytes)
      ? undefined
      : `${OVER_BUDGET} Nothing was sent: call again when others have ended.`;
  };

  const serve: Execs["serve"] = Effect.fnUntraced(function* (request, bytes) {
    const exec = toExec(request, callerTools);
    if (exec === undefined) return yield* outbox.send(...refuse(request));
    const excess = admit(bytes);
    if (excess !== undefined) return yield* outbox.send(answerTo(request, exec.failed(excess)));
    const own: Running = {
      id: request.id,
      isOnScreen: exec.isOnScreen === true,
      aborted: Latch.makeUnsafe(false),
      ended: Latch.makeUnsafe(false),
    };
    const frame = frameFor(request, exec, own);
    running.add(own);
    const leave = Effect.sync(() => {
      running.delete(own);
      budget.giveBack(bytes);
      own.ended.openUnsafe();
    });
    yield* FiberSet.run(fibers, Effect.ensuring(Effect.flatMap(frame, outbox.write), leave));
  });

  return {
    serve,
    abort: (id) => running.forEach((own) => own.id === id && own.aborted.openUnsafe()),
    abortAll: () => running.forEach(({ aborted }) => aborted.openUnsafe()),
    isBusy: () => running.size > 0,
    answered: FiberSet.awaitEmpty(fibers),
  };
});
