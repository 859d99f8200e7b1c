import * as Command from "effect/cli/Command";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { asSentence, nearest, shellWord } from "../../internal/Format.ts";
import { userFolders } from "../../native/files/UserFolders.ts";
import type { HeldReport } from "../../protocol/Reports.ts";
import { answerHeld, heldCalls } from "../../services/access/ApprovalBroker.ts";
import {
  type Change,
  type Choice,
  namesWaiting,
  review,
} from "../../services/access/pins/Review.ts";
import { type CommandFailed, wrongUsage } from "../Exit.ts";
import { optionalWord, runtimeFlags, toggle } from "../Flags.ts";
import { showDifference, visible } from "../render/Diff.ts";
import { asLine, asText, printJson, printLines, report, styled } from "../render/Terminal.ts";

/** The pins' part of what `belay approve` prints. */
export interface PinsPart {
  readonly data: {
    readonly approved: ReadonlyArray<Change>;
    readonly changes: ReadonlyArray<Change>;
  };
  readonly lines: ReadonlyArray<string>;
  /** The error to exit with after the lines are printed. */
  readonly failure: CommandFailed | undefined;
}

const nameOf = ({ server, tool }: Change): string =>
  visible(tool === null ? `the instructions of ${server}` : `${server}.${tool}`);

const describe = (change: Change): ReadonlyArray<string> => {
  const { tool, folder, before, after } = change;
  const [is, has] = tool === null ? ["are", "have"] : ["is", "has"];
  const heading = `${nameOf(change)} ${before === null ? `${is} new` : `${has} changed`}`;
  return [
    styled("bold", tool === null ? heading.replace(/^t/, "T") : heading) +
      (folder === null ? "" : styled("dim", ` (in ${visible(folder)})`)),
    ...showDifference(before ?? {}, after).map((line) => `  ${line}`),
    "",
  ];
};

const howToApprove = (changes: ReadonlyArray<Change>): ReadonlyArray<string> =>
  Array.from(new Set(changes.map(({ server }) => server)), (server) => {
    const tools = changes.filter((change) => change.server === server).map(({ tool }) => tool);
    const command = `belay approve ${visible(shellWord(server))}`;
    return `To approve, run: ${command}${tools.length > 1 ? `, or for one tool: ${command}.TOOL` : ""}`;
  });

const choose =
  (target: string): Choice =>
  (server, tool) =>
    target === server || (tool !== null && target === `${server}.${tool}`);

/** Shows what has changed, or approves what was shown of `target`. */
export const reviewPins = Effect.fnUntraced(function* (
  target: string | undefined,
): Effect.fn.Return<PinsPart, CommandFailed> {
  const { state } = userFolders();
  const { approved, waiting, problems } = yield* Effect.mapError(
    review(state, target === undefined ? undefined : choose(target)),
    ({ message }) => wrongUsage(asSentence(message)),
  );
  const complain = (): string | undefined => {
    if (problems.length > 0) return problems.map(({ message }) => asSentence(message)).join("\n");
    if (target === undefined) return undefined;
    if (waiting.length > 0)
      return "What is shown here was not approved, because you had not been shown it. Read it, then run this again.";
    if (approved.length > 0) return undefined;
    const near = nearest(target, namesWaiting(state));
    const hint =
      near === undefined || near === target
        ? "To see what does, run: belay approve"
        : `Did you mean "${visible(near)}"?`;
    return `Nothing of "${target}" waits for approval. ${hint}`;
  };
  const complaint = complain();
  return {
    data: { approved, changes: waiting },
    lines: [
      ...approved.map((change) => `Approved ${nameOf(change)}, as shown before.`),
      ...(approved.length > 0 && waiting.length > 0 ? [""] : []),
      ...waiting.flatMap(describe),
      ...(target === undefined ? howToApprove(waiting) : []),
    ],
    failure: complaint === undefined ? undefined : wrongUsage(complaint),
  };
});

const unreachable = ({ reason }: { readonly reason: string }): CommandFailed =>
  wrongUsage(`Held calls cannot be reached: ${asSentence(reason)}`);

const waitingCalls: Effect.Effect<ReadonlyArray<HeldReport>, CommandFailed> = Effect.suspend(() =>
  Effect.mapError(heldCalls(userFolders().state), unreachable),
);

const answerCall = (
  id: string,
  isApproved: boolean,
): Effect.Effect<HeldReport | undefined, CommandFailed> =>
  Effect.mapError(answerHeld(userFolders().state, id, isApproved), unreachable);

const describeCalls = (calls: ReadonlyArray<HeldReport>): Effect.Effect<ReadonlyArray<string>> =>
  Effect.map(Clock.currentTimeMillis, (nowMs) =>
    calls.flatMap(({ id, session, tool, expiresAtMs, arguments: args }) => [
      styled("bold", asLine(`${session} wants to call ${tool}`)),
      ...asText(args)
        .split("\n")
        .map((line) => `  ${line}`),
      asLine(
        `Within ${Math.max(0, Math.floor((expiresAtMs - nowMs) / 1000))} s, run: belay approve ${id}, or: belay approve ${id} --deny`,
      ),
      "",
    ]),
  );

const CALL_ID = /^[0-9a-f]{8}$/;

const parameters = {
  target: optionalWord(
    "id|server[.tool]",
    "A held call; or a server's changes, as they were last shown",
  ),
  deny: toggle("deny", "Refuse the held call"),
  ...runtimeFlags,
};

const gone = (id: string): string =>
  `The call ${id} no longer waits: it has been answered, or has ended. To see what does, run: belay approve`;

export const approve = Command.make(
  "approve",
  parameters,
  Effect.fnUntraced(function* ({ target, deny, json }) {
    const id = target !== undefined && CALL_ID.test(target) ? target : undefined;
    const decided = id === undefined ? undefined : yield* answerCall(id, !deny);
    if (decided !== undefined) {
      const said = `${deny ? "Denied" : "Approved"} the call of ${decided.tool} by ${decided.session}.`;
      return yield* report(json, { ...decided, isApproved: !deny }, [asLine(said)]);
    }
    if (deny) {
      return yield* wrongUsage(
        id === undefined
          ? "--deny takes the id of a held call. A changed tool stays withheld until you approve it."
          : gone(id),
      );
    }

    const { data, lines: changes, failure } = yield* reviewPins(target);
    // A server may be named like an id.
    if (id !== undefined && data.approved.length + data.changes.length === 0)
      return yield* wrongUsage(gone(id));
    const calls = target === undefined ? yield* waitingCalls : [];
    const lines = [...(yield* describeCalls(calls)), ...changes];
    yield* json
      ? printJson({ calls, ...data })
      : printLines(lines.length > 0 || failure ? lines : ["Nothing waits for you."]);
    if (failure !== undefined) return yield* failure;
  }),
).pipe(
  Command.withExamples([
    { command: "belay approve" },
    { command: "belay approve 3fa85f64 --deny" },
    { command: "belay approve files.read_file" },
  ]),
);
