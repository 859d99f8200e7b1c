import * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import { Timing } from "../../actor/Timing.ts";
import { redactJson } from "../../native/KnownSecrets.ts";
import { NotApproved } from "../../protocol/Errors.ts";
import { TASK_NEWS } from "../../protocol/Tasks.ts";
import { previewJson } from "../../protocol/json/Preview.ts";
import { isObject } from "../../protocol/Json.ts";
import { ELICIT, lacking, type ServerRequest } from "../../protocol/ServerRequests.ts";
import type { ClientHandle } from "./ClientHandle.ts";

const QUESTION_CHARACTERS = 4000;

/** A call that policy holds until the user has answered. */
export interface PendingApproval {
  readonly sessionId: string;
  readonly callId: string;
  /** As `capability.tool`. */
  readonly tool: string;
  readonly arguments: unknown;
  /** After this it is not sent, and the question is interrupted. */
  readonly timeoutMs: number;
}

/** True lets the call go, and false refuses it. A failure is no answer. */
export type Approve = (call: PendingApproval) => Effect.Effect<boolean, unknown>;

/**
 * Whom to ask about a held call, besides an MCP client that takes questions.
 *
 * @example
 * Layer.provide(tools, Approver.layer(({ tool }) => askTheUser(tool)));
 */
export class Approver extends Context.Reference<Approve | undefined>("belay/Approver", {
  defaultValue: () => undefined,
}) {
  static layer(approve: Approve): Layer.Layer<never> {
    return Layer.succeed(Approver, approve);
  }
}

export interface Approvals {
  readonly hold: (
    call: Omit<PendingApproval, "timeoutMs">,
    asking: {
      readonly caller: ClientHandle | undefined;
      readonly askClient: boolean;
      readonly timeoutMs: number | undefined;
    },
  ) => Effect.Effect<void, NotApproved>;
}

// The form has a field because some clients accept an empty one by themselves.
const questionAbout = (call: PendingApproval): ServerRequest => ({
  method: ELICIT,
  params: {
    message: `Allow this call of ${JSON.stringify(call.tool)}?\n\n${previewJson(redactJson(call.arguments), QUESTION_CHARACTERS)}`,
    requestedSchema: {
      type: "object",
      properties: { approve: { type: "boolean", title: "Allow it, this once" } },
      required: ["approve"],
    },
  },
});

/** A question that is dismissed is left to the other ways of answering. */
const askClient = (caller: ClientHandle, question: ServerRequest): ReturnType<Approve> =>
  Effect.flatMap(caller.ask(question), ({ action, content }) =>
    action === "accept" || action === "decline"
      ? Effect.succeed(action === "accept" && isObject(content) && content.approve === true)
      : Effect.fail("dismissed"),
  );

export const make: Effect.Effect<Approvals> = Effect.gen(function* () {
  const timing = yield* Timing;
  const approver = yield* Approver;

  const hold: Approvals["hold"] = Effect.fnUntraced(function* (held, asking) {
    const { caller, timeoutMs = Duration.toMillis(timing.approval) } = asking;
    const call = { ...held, timeoutMs };
    const refusal = (why: NotApproved["why"]): NotApproved =>
      new NotApproved({ tool: call.tool, why });
    const question = caller && asking.askClient && questionAbout(call);
    const ways = [
      ...(approver === undefined ? [] : [Effect.suspend(() => approver(call))]),
      ...(caller && question && lacking(caller.capabilities, question) === undefined
        ? [askClient(caller, question)]
        : []),
    ];
    if (ways.length === 0) return yield* refusal("unreachable");
    caller?.notify(TASK_NEWS, { statusMessage: "It is waiting for the user's approval." });
    // In a fiber of its own, so that an approver that ignores interruption cannot hold up the deadline.
    const answer = yield* Effect.acquireUseRelease(
      Effect.forkDetach(Effect.raceAll(ways), { startImmediately: true }),
      (fiber) => Effect.timeoutOption(Fiber.await(fiber), timeoutMs),
      (fiber) => Effect.sync(() => fiber.interruptUnsafe()),
    );
    if (Option.isNone(answer) || Exit.isFailure(answer.value)) return yield* refusal("unanswered");
    if (answer.value.value !== true) return yield* refusal("denied");
    caller?.notify(TASK_NEWS, {});
  });

  return { hold };
});
