import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { asSentence } from "../../../internal/Format.ts";
import { setStopped, stopFileIn } from "../../../native/files/StopFile.ts";
import { memoryByTree } from "../../../native/process/System.ts";
import type { PlaygroundReport, ToolReport } from "../../../protocol/Dashboard.ts";
import { leadingEntries, peek } from "../../../protocol/json/LazyJson.ts";
import { isContainer, isObject, jsonBytes } from "../../../protocol/Json.ts";
import type { CallToolResult } from "../../../protocol/Mcp.ts";
import type { ControlAnswers } from "../../../protocol/Reports.ts";
import { answerHeld } from "../../access/ApprovalBroker.ts";
import { toErrorResult } from "../../gateway/Outcome.ts";
import { excerpt } from "../../observers/journal/Excerpt.ts";
import { journalFolder } from "../../observers/journal/JournalWriter.ts";
import { recentCalls } from "./RecentCalls.ts";
import { DASHBOARD_SESSION, type Failure, gatherState, type Source } from "./Source.ts";

const WHOLE_BYTES = 256 * 1024;
const SHOWN_CHARACTERS = 100_000;
const MOST_BLOCKS = 100;
const PICTURE_BYTES = 8 * 1024 * 1024;

const beginningOf = (value: unknown, characters: number): unknown =>
  excerpt(value, String, characters).value;

/** Cuts a large result before it is redacted, since scanning all of it would hold up calls. */
const shownOf = (result: CallToolResult): CallToolResult => {
  if (jsonBytes(result) <= WHOLE_BYTES) return result;
  const content: Array<unknown> = [];
  let characters = SHOWN_CHARACTERS;
  let pictureBytes = PICTURE_BYTES;
  for (const [, block] of leadingEntries(result.content, WHOLE_BYTES)) {
    if (characters <= 0 || content.length === MOST_BLOCKS) {
      content.push({ type: "text", text: "[… more blocks]" });
      break;
    }
    const isPicture =
      isObject(block) && block.type === "image" && (pictureBytes -= jsonBytes(block)) >= 0;
    const shown = isPicture ? block : beginningOf(block, characters);
    if (!isPicture) characters -= jsonBytes(shown);
    content.push(shown);
  }
  const structured = peek(result, "structuredContent", WHOLE_BYTES);
  return {
    content,
    isError: result.isError === true,
    structuredContent: isContainer(structured)
      ? beginningOf(structured, SHOWN_CHARACTERS)
      : structured,
  } as CallToolResult;
};

/** How long a memory reading is reused, since each may start a process. */
const MEMORY_LIFETIME = "2 seconds";

/** `gone` ends when the page no longer waits for the answer. */
export type Verb = (params: unknown, gone: Effect.Effect<void>) => Effect.Effect<object, Failure>;

const taking =
  <Fields extends Record<string, Schema.Decoder<unknown>>>(
    fields: Fields,
    act: (
      params: Schema.Struct<Fields>["Type"],
      gone: Effect.Effect<void>,
    ) => Effect.Effect<object, Failure>,
  ): Verb =>
  (params, gone) =>
    Effect.flatMap(
      Schema.decodeUnknownEffect(
        Schema.Struct(fields) as Schema.Decoder<Schema.Struct<Fields>["Type"]>,
      )(params),
      (decoded) => act(decoded, gone),
    );

const ById = { id: Schema.String };
const ByName = { name: Schema.String };
const Filter = { words: Schema.String, onlyFailed: Schema.Boolean, timeZone: Schema.String };
const PlaygroundCall = {
  capability: Schema.String,
  tool: Schema.String,
  arguments: Schema.Record(Schema.String, Schema.Unknown),
};

/** What the page can ask for. */
export const makeApi = Effect.fnUntraced(function* (
  source: Source,
): Effect.fn.Return<ReadonlyMap<string, Verb>> {
  const memory = yield* Effect.cachedWithTTL(memoryByTree, MEMORY_LIFETIME);
  const stopFile = stopFileIn(source.stateFolder);

  const passOn = (
    method: keyof ControlAnswers,
    fields: typeof ById | typeof ByName,
  ): [string, Verb] => [
    method,
    taking(fields, (params) =>
      Effect.filterOrFail(source.control(method, params), Predicate.isNotUndefined, () => ({
        message: "The daemon is not running.",
      })),
    ),
  ];

  const tools = Effect.gen(function* () {
    const listed = yield* (yield* source.view).list("tools");
    return {
      tools: listed.map(({ capability, name, definition }): ToolReport => {
        const { description = "", inputSchema } = definition;
        return { capability, name, description, inputSchema };
      }),
    };
  }).pipe(Effect.scoped);

  const call = taking(PlaygroundCall, (attempt, gone) =>
    Effect.flatMap(source.view, (view) =>
      Effect.match(view.call({ ...attempt, sessionId: DASHBOARD_SESSION, cancel: gone }), {
        onSuccess: (result): PlaygroundReport => ({
          delivery: "completed",
          result: shownOf(result),
        }),
        onFailure: (error) => ({ delivery: error.delivery, result: toErrorResult(error) }),
      }),
    ).pipe(Effect.scoped),
  );

  const findCalls = recentCalls(journalFolder(source.stateFolder));
  const calls = taking(Filter, (filter, gone) =>
    Effect.map(Effect.raceFirst(findCalls(filter), Effect.as(gone, [])), (found) => ({
      calls: found.map((one) => Struct.omit(one, ["arguments", "result", "error"])),
    })),
  );
  const record = taking({ ...ById, filter: Schema.Struct(Filter) }, ({ id, filter }) =>
    Effect.filterOrFail(
      Effect.map(findCalls(filter), (found) => found.find((one) => one.id === id)),
      Predicate.isNotUndefined,
      () => ({ message: "That call is no longer among the latest. Narrow the filter." }),
    ),
  );

  const answer = taking({ ...ById, isApproved: Schema.Boolean }, ({ id, isApproved }) =>
    answerHeld(source.stateFolder, id, isApproved).pipe(
      Effect.mapError(({ reason }) => ({ message: reason })),
      Effect.filterOrFail(Predicate.isNotUndefined, () => ({
        message: "That call no longer waits.",
      })),
    ),
  );

  const halt = taking({ isStopped: Schema.Boolean }, ({ isStopped }) =>
    Effect.mapBoth(Effect.fromResult(setStopped(stopFile, isStopped)), {
      onFailure: (why) => ({ message: asSentence(why) }),
      onSuccess: () => ({}),
    }),
  );

  return new Map<string, Verb>([
    ["state", () => gatherState(source, memory)],
    ["tools", () => tools],
    ["calls", calls],
    ["record", record],
    ["call", call],
    ["answer", answer],
    ["halt", halt],
    ...(["logs", "restart", "stop"] as const).map((method) => passOn(method, ById)),
    ...(["abort", "release"] as const).map((method) => passOn(method, ByName)),
  ]);
});
