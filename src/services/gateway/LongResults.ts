import { randomBytes } from "node:crypto";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { InvalidArguments } from "../../protocol/Errors.ts";
import { Limits } from "../../protocol/Limits.ts";
import { exactJsonOrNothing, stringifyJson } from "../../protocol/json/JsonText.ts";
import { isObject, jsonBytes, type JsonObject } from "../../protocol/Json.ts";
import type { CallToolResult, Tool } from "../../protocol/Mcp.ts";
import { toErrorResult } from "./Outcome.ts";

export const READ_RESULT: Tool = {
  name: "read_result",
  description: "Gives more of a result that was too long to come at once, or searches it.",
  inputSchema: {
    type: "object",
    properties: {
      handle: { type: "string" },
      cursor: { type: "string", description: "Where to go on, as an earlier answer gave it" },
      query: {
        type: "string",
        description: "Text to find, in any case. The answer is then its matches.",
      },
    },
    required: ["handle"],
  },
  annotations: { readOnlyHint: true },
};

/** Room in an answer for the note that says how to go on. */
const NOTE_BYTES = 300;
const AROUND_A_MATCH = 120;
const LONGEST_QUERY = 2000;

/** Each session's long results, oldest first. */
class Shelf extends Map<string, { readonly text: string; readonly bytes: number }> {
  bytes = 0;
}

const Shelves = Context.Reference<Set<Shelf>>("belay/LongResults", {
  defaultValue: () => new Set(),
});

/** One session's results that were too long to send whole. */
export interface LongResults {
  readonly isOn: () => boolean;
  /** A result as it is, or its beginning and a handle. */
  readonly shorten: (result: object) => object;
  /** Answers a call of `read_result`. */
  readonly read: (args: JsonObject) => CallToolResult;
}

const textIn = (block: JsonObject): string | undefined => {
  if (block.type === "text") return String(block.text);
  const { resource } = block;
  return isObject(resource) && typeof resource.text === "string"
    ? `[${String(resource.uri)}]\n${resource.text}`
    : undefined;
};

/** All that a model would read. Structured content that only repeats a text is left out. */
const wholeText = (texts: ReadonlyArray<string>, structured: unknown): string => {
  if (structured === undefined) return texts.join("\n");
  const asJson = texts.map((text) => stringifyJson(exactJsonOrNothing(text) ?? text));
  const asList = `[${asJson.join()}]`;
  const known = new Set<unknown>([...texts, ...asJson]);
  // Servers wrap what is no object, and give a list as one text for each item.
  const holdsTexts = (value: unknown): boolean => {
    if (known.has(value)) return true;
    const json = stringifyJson(value);
    return known.has(json) || json === asList;
  };
  const isRepeated =
    holdsTexts(structured) || (isObject(structured) && Object.values(structured).every(holdsTexts));
  return [...texts, ...(isRepeated ? [] : [stringifyJson(structured)])].join("\n");
};

/** As much as fits, up to a character's end. */
const within = (text: string, from: number, bytes: number): string =>
  text.slice(
    from,
    from +
      new TextEncoder().encodeInto(text.slice(from, from + bytes + 1), new Uint8Array(bytes)).read,
  );

/** Not between the two halves of a character. */
const startAt = (text: string, at: number): number =>
  (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;

const asBlocks = (...texts: ReadonlyArray<string>): CallToolResult["content"] =>
  texts.map((text) => ({ type: "text", text }));

const page = (
  text: string,
  handle: string,
  from: number,
  bytes: number,
): CallToolResult["content"] => {
  const part = within(text, from, bytes);
  const to = from + part.length;
  const next =
    to < text.length
      ? `For more, call ${READ_RESULT.name} with ${JSON.stringify({ handle, cursor: String(to) })}, or with a "query" to search it.`
      : "That is its end.";
  return asBlocks(part, `[Characters ${from} to ${to} of ${text.length}. ${next}]`);
};

const search = (
  text: string,
  query: string,
  from: number,
  bytes: number,
): CallToolResult["content"] => {
  const pattern = new RegExp(query.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "giu");
  const excerpts: Array<string> = [];
  let room = bytes;
  pattern.lastIndex = from;
  for (let match = pattern.exec(text); match !== null; match = pattern.exec(text)) {
    const start = startAt(text, Math.max(0, match.index - AROUND_A_MATCH));
    const mark = `[cursor ${start}] `;
    const excerpt = within(
      `${mark}${text.slice(start, pattern.lastIndex + AROUND_A_MATCH)}`,
      0,
      bytes - 1,
    ).replace(/\p{Surrogate}/gu, "");
    if ((room -= Buffer.byteLength(excerpt) + 1) < 0)
      return asBlocks(
        excerpts.join("\n"),
        `[For more matches, repeat the query with the cursor "${match.index}".]`,
      );
    excerpts.push(excerpt);
    // The matches that this excerpt shows whole need none of their own.
    pattern.lastIndex = Math.max(
      pattern.lastIndex,
      startAt(text, start + excerpt.length - mark.length - query.length + 1),
    );
  }
  return asBlocks(
    ...(excerpts.length === 0 ? ["[No match.]"] : [excerpts.join("\n"), "[No more matches.]"]),
  );
};

export const make = Effect.fnUntraced(function* (
  maxInlineBytes: () => number | undefined,
): Effect.fn.Return<LongResults, never, Scope.Scope> {
  const all = yield* Shelves;
  const { storedResultBytes, resultBytes } = yield* Limits;
  const own = new Shelf();
  yield* Effect.addFinalizer(() => Effect.sync(() => all.delete(own)));

  const keep = (text: string, bytes: number): string => {
    const shelves = [...all.add(own)];
    // The session that holds most gives way, so that one cannot push out all the others' results.
    while (
      shelves.reduce((sum, shelf) => sum + shelf.bytes, bytes) > Math.max(storedResultBytes, bytes)
    ) {
      const fullest = shelves.reduce((one, other) => (other.bytes > one.bytes ? other : one));
      const [[oldest, kept] = []] = fullest;
      fullest.delete(oldest ?? "");
      fullest.bytes -= kept?.bytes ?? 0;
    }
    const handle = randomBytes(9).toString("base64url");
    own.set(handle, { text, bytes }).bytes += bytes;
    return handle;
  };

  return {
    isOn: () => maxInlineBytes() !== undefined,
    shorten: (result) => {
      const most = maxInlineBytes();
      const { content } = result as JsonObject;
      if (most === undefined || !Array.isArray(content) || jsonBytes(result) <= most) return result;
      const { structuredContent, ...rest } = result as JsonObject;
      const blocks = content as ReadonlyArray<JsonObject>;
      const text = wholeText(
        blocks.flatMap((block) => textIn(block) ?? []),
        structuredContent,
      );
      const bytes = Buffer.byteLength(text);
      // Pictures, sounds and links cost a model far less than their bytes, and cannot be paged.
      if (bytes <= most) return result;
      const others = blocks.filter((block) => textIn(block) === undefined);
      return {
        ...rest,
        content: [...page(text, keep(text, bytes), 0, most - NOTE_BYTES), ...others],
      };
    },
    read: ({ handle, cursor, query }) => {
      const wrong = (path: string, problem: string): CallToolResult =>
        toErrorResult(
          new InvalidArguments({ tool: READ_RESULT.name, faults: [{ path, problem }] }),
        );
      const text = typeof handle === "string" ? own.get(handle)?.text : undefined;
      const from = isObject(cursor) || Array.isArray(cursor) ? Number.NaN : Number(cursor ?? 0);
      if (text === undefined)
        return wrong(
          "handle",
          "this session has no such result. The oldest are dropped when there are too many",
        );
      if (!Number.isInteger(from) || from < 0 || from > text.length)
        return wrong("cursor", `must be from 0 to ${text.length}`);
      const sought = query ?? "";
      if (typeof sought !== "string" || sought.length > LONGEST_QUERY)
        return wrong("query", `must be a string of at most ${LONGEST_QUERY} characters`);
      const bytes = (maxInlineBytes() ?? resultBytes) - NOTE_BYTES;
      return {
        content: sought
          ? search(text, sought, from, bytes)
          : page(text, String(handle), startAt(text, from), bytes),
      };
    },
  };
});
