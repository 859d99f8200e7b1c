import * as Effect from "effect/Effect";
import { clip } from "../../internal/Format.ts";
import { isVisibleTo } from "../../protocol/Apps.ts";
import type { CallError } from "../../protocol/Errors.ts";
import { jsonBytes } from "../../protocol/Json.ts";
import type { Tool } from "../../protocol/Mcp.ts";
import type { CapabilityInfo } from "../runtime/CatalogEntry.ts";
import type { Listed } from "../runtime/Snapshot.ts";
import type { ToolMode } from "../runtime/ToolMode.ts";
import type { ServedView } from "../runtime/View.ts";
import { type Found, isNamedBy, summaryOf, ToolIndex } from "./ToolIndex.ts";

const MOST_TOOLS = 5;
const MOST_NAMES = 10;
const MOST_NOTES = 16;
/** For the tools of one answer. The best is given whatever its size. */
const TOOLS_BYTES = 2000;
const LONGEST_DESCRIPTION = 8000;
/** Unless the query is the tool's name. */
const SHORT_DESCRIPTION = 800;
const LONGEST_INSTRUCTIONS = 4000;
const MOST_INSTRUCTIONS = 3;
const LONGEST_NOTE = 400;
/** Many clients give a call up after a minute. */
const LONGEST_WAIT = "30 seconds";

interface Memory {
  index?: ToolIndex;
  /** Servers that a search has waited for in vain. No other search waits for them. */
  readonly absent: Set<string>;
}

const memories = new WeakMap<ServedView, Memory>();

/** By the first tool of its list, so that sessions that see the same list share one. */
const indexes = new WeakMap<object, ToolIndex>();

const memoryOf = (view: ServedView): Memory => {
  const memory = memories.get(view) ?? { absent: new Set() };
  memories.set(view, memory);
  return memory;
};

/** Searches what is listed now. The index is built again only when a list has changed. */
export const searchListed = (view: ServedView, query: string): Effect.Effect<Found, CallError> =>
  Effect.flatMap(view.list("tools"), (listed) => {
    const tools = listed.filter(({ definition }) => isVisibleTo("model", definition));
    const memory = memoryOf(view);
    const [first = view] = tools;
    const current =
      [memory.index, indexes.get(first)].find(
        (index) =>
          index?.tools.length === tools.length &&
          tools.every((tool, at) => tool === index.tools[at]),
      ) ?? new ToolIndex(tools);
    indexes.set(first, (memory.index = current));
    return Effect.map(current.build, () => current.search(query));
  });

const problemOf = ({ error, earlierError, listProblems }: CapabilityInfo): string | undefined =>
  error ?? earlierError ?? listProblems.tools;

/** Searches, and waits for servers that are slow to start unless there is a sure hit already. */
const searchAll = Effect.fnUntraced(function* (view: ServedView, query: string) {
  const found = yield* searchListed(view, query);
  const { absent } = memoryOf(view);
  const late = (yield* view.capabilities).filter(
    (info) =>
      !info.listed.includes("tools") && problemOf(info) === undefined && !absent.has(info.name),
  );
  if (found.isSure || late.length === 0) return found;
  const arrivals = late.map(({ name }) =>
    view.list("tools", { capability: name }).pipe(
      Effect.andThen(searchListed(view, query)),
      Effect.filterOrFail(({ isSure }) => isSure),
    ),
  );
  const giveUp = Effect.sync(() => late.forEach(({ name }) => absent.add(name)));
  yield* Effect.timeoutOrElse(Effect.ignore(Effect.raceAll(arrivals)), {
    duration: LONGEST_WAIT,
    orElse: () => giveUp,
  });
  return yield* searchListed(view, query);
});

const noteOn = (info: CapabilityInfo): string | undefined => {
  const { name, listed, notes } = info;
  const isListed = listed.includes("tools");
  const problem = problemOf(info);
  if (problem !== undefined)
    return `"${name}" has failed${isListed ? "" : ", so its tools were not searched"}: ${problem.trim()}`;
  if (!isListed)
    return `"${name}" has not answered yet, so its tools were not searched. Try again later.`;
  // Not by name: nobody has approved those words either.
  const held = notes.filter(({ action }) => action === "held").length;
  return held === 0
    ? undefined
    : `"${name}" has tools that are withheld (${held}), until the user runs \`belay approve\`.`;
};

/** The answer of `search_tools`. */
export const searchTools = Effect.fnUntraced(function* (
  view: ServedView,
  query: string,
  describeWhole: ToolMode["describe"],
) {
  const describe = ({ definition, ...tool }: Listed<Tool>): unknown =>
    describeWhole({
      ...tool,
      definition: {
        ...definition,
        ...(definition.description && {
          description: clip(
            definition.description,
            isNamedBy(query, { definition, ...tool }) ? LONGEST_DESCRIPTION : SHORT_DESCRIPTION,
          ),
        }),
      },
    });
  const { tools } = yield* searchAll(view, query);
  const servers = yield* view.capabilities;
  let room = TOOLS_BYTES;
  const shown = tools
    .slice(0, MOST_TOOLS)
    .filter((tool, at) => (room -= jsonBytes(describe(tool))) >= 0 || at === 0);
  const more = tools.slice(shown.length, shown.length + MOST_NAMES);
  const instructions = [...new Set(shown.map(({ capability }) => capability))]
    .flatMap((server) => view.instructions().filter(({ capability }) => capability === server))
    .slice(0, MOST_INSTRUCTIONS)
    .map(({ capability, text }) => [capability, clip(text.trim(), LONGEST_INSTRUCTIONS)]);
  const troubles = servers.flatMap((info) => noteOn(info) ?? []);
  const notes = [
    ...(tools.length === 0 ? ["No tool matches. Try other words, or a server's name."] : []),
    ...troubles.slice(0, MOST_NOTES).map((note) => clip(note, LONGEST_NOTE)),
    ...(troubles.length > MOST_NOTES
      ? [`So it is with ${troubles.length - MOST_NOTES} more servers.`]
      : []),
  ];
  return {
    tools: shown.map(describe),
    ...(more.length > 0 && { more: more.map(({ definition }) => definition.name) }),
    ...(shown.length < Math.min(MOST_TOOLS, tools.length) && {
      summaries: Object.fromEntries(
        tools
          .slice(shown.length, MOST_TOOLS)
          .map(({ definition }) => [definition.name, summaryOf(definition)]),
      ),
    }),
    ...(instructions.length > 0 && { instructions: Object.fromEntries(instructions) }),
    ...(tools.length === 0 && {
      servers: Object.fromEntries(servers.map(({ name, toolCount }) => [name, toolCount])),
    }),
    ...(notes.length > 0 && { notes }),
  };
});
