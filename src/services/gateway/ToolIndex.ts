import type * as Effect from "effect/Effect";
import * as Semaphore from "effect/Semaphore";
import MiniSearch from "minisearch";
import { stemmer } from "stemmer";
import { inSlices } from "../../actor/Slices.ts";
import { groupBy } from "../../internal/Collections.ts";
import { clip } from "../../internal/Format.ts";
import { isObject } from "../../protocol/Json.ts";
import type { Tool } from "../../protocol/Mcp.ts";
import type { Listed } from "../runtime/Snapshot.ts";
import { THESAURUS } from "./Thesaurus.ts";

const INDEXED_CHARACTERS = 2000;
const LONGEST_NAME = 128;
// A word costs the index hundreds of bytes the first time, and tens for each further tool that has it.
/** Shared evenly among a server's tools. */
const CHARACTERS_PER_SERVER = 512 * 1024;
/** Words that are new to the index, besides those of names. Each tool has its share. */
const NEW_WORDS_PER_SERVER = 8192;
const LONGEST_QUERY = 500;
const LONGEST_WORD = 40;
const MOST_QUERY_WORDS = 24;
/** A hit that scores less than this share of the best is noise. */
const LEAST_SHARE = 0.1;

const BOOSTS = { name: 2, title: 0.7, server: 1, summary: 1.2, description: 0.7, parameters: 0.4 };
/** What a related word counts for, beside the word itself. */
const RELATED_SHARE = 0.8;
/** The more relatives a word has, the less each says. */
const VAGUENESS = 0.15;
/** Two words that match weakly should beat one that is in every field. */
const DAMPING = 0.4;
/** For the tools of a server that the query names. */
const SERVER_BOOST = 2;
/** For those of the server that is most about the query's words. Other servers get their share of it. */
const TOPIC_BOOST = 1;
/** Each further tool of one server counts for less, so that a server with hundreds leaves room for others. */
const CROWDING = 0.9;
const MOST_CROWDING = 5;
const SUMMARY_CHARACTERS = 160;

const FILLERS = new Set(
  `a about already also an and any anyone are as at be been before being but by can could did do does
  each every for from has have how i if in into is it its just me much my need of on or our out please
  really s should so some still that the their them then there these they this those to tool up very
  want was we were when why will with would you your`.split(/\s+/),
);

/** Words of any script. Chinese and Japanese have no spaces, so there each character is one. */
const wordsOf = (text: string): Array<string> =>
  text
    .replace(/[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]/gu, " $& ")
    .split(/[^\p{L}\p{M}\p{N}]+/u)
    .filter((word) => word !== "" && word.length <= 4 * LONGEST_WORD);

/** `getHTTPStatus` is three words, and `URLs` one. */
const partsOf = (word: string): Array<string> =>
  word.split(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u);

/** The same for all forms of a word. It need not be a word itself. */
const stem = (word: string): string => stemmer(word.toLowerCase().slice(0, LONGEST_WORD));

/** By the stem of a word, or the stems of two with a space between. */
const RELATED = new Map<string, ReadonlyArray<string>>();
for (const line of THESAURUS.trim().split("\n")) {
  const [asked = "", sought = ""] = line.split(": ");
  for (const key of asked.split(", ").map((phrase) => phrase.split("_").map(stem).join(" ")))
    RELATED.set(key, [...new Set([...(RELATED.get(key) ?? []), ...sought.split(" ").map(stem)])]);
}

const termsOf = (words: ReadonlyArray<string>): Array<string> =>
  words.filter((word) => !FILLERS.has(word.toLowerCase())).map(stem);

/** A word is also kept whole, so that `github` finds `GitHub`. */
const tokenize = (text: string): Array<string> =>
  termsOf(wordsOf(text).flatMap((word) => [...new Set([word, ...partsOf(word)])]));

const splitTerms = (text: string): Array<string> => termsOf(wordsOf(text).flatMap(partsOf));

const describeParameters = ({ inputSchema: { properties } }: Tool): string =>
  Object.entries(properties ?? {})
    .flatMap(([name, schema]) => [
      name,
      ...(isObject(schema) ? [schema.description, schema.enum].flat() : []),
    ])
    .filter((text) => typeof text === "string")
    .join(" ");

/** A tool's first sentence, which mostly says what it is for. */
export const summaryOf = ({ description = "" }: Tool): string => {
  const start = description
    .slice(0, 2 * SUMMARY_CHARACTERS)
    .replace(/\s+/g, " ")
    .trim();
  return clip(/^.{20,}?[.!?](?= |$)/.exec(start)?.[0] ?? start, SUMMARY_CHARACTERS);
};

export const isNamedBy = (query: string, { capability, name, definition }: Listed<Tool>): boolean =>
  [definition.name, name, `${capability}.${name}`].includes(query.trim());

interface Hit {
  score: number;
  /** The tool's terms that were found. */
  readonly terms: Set<string>;
  /** The query's terms that it has as they were written. */
  readonly exact: Set<string>;
}

export interface Found {
  /** The best first. */
  readonly tools: ReadonlyArray<Listed<Tool>>;
  /** The best has every word of the query, as it was written. */
  readonly isSure: boolean;
}

const byScore = (one: { score: number }, other: { score: number }): number =>
  other.score - one.score;

/** Finds tools by the words of their names and descriptions. */
export class ToolIndex {
  readonly tools: ReadonlyArray<Listed<Tool>>;
  readonly #vocabulary = new Set<string>();
  readonly #index = new MiniSearch({
    fields: Object.keys(BOOSTS),
    tokenize,
    processTerm: (term, field) => {
      const isFree = field === "name" || field === "server" || this.#vocabulary.has(term);
      if (!isFree && this.#newWordsLeft < 1) return undefined;
      if (!isFree) this.#newWordsLeft--;
      this.#vocabulary.add(term);
      return term;
    },
  });
  readonly #servers: ReadonlyMap<string, ReadonlyArray<unknown>>;
  #newWordsLeft = 0;

  /** Builds the index, which a search needs. If it is interrupted, the next build goes on from there. */
  readonly build: Effect.Effect<void>;

  constructor(tools: ReadonlyArray<Listed<Tool>>) {
    this.tools = tools;
    this.#servers = groupBy(tools, ({ capability }) => capability);
    this.build = Semaphore.makeUnsafe(1).withPermit(inSlices(this.#addEach()));
  }

  *#addEach(): Generator<void> {
    for (const [id, tool] of this.tools.entries())
      yield this.#add(id, tool, this.#sizeOf(tool.capability));
  }

  #sizeOf(server: string): number {
    return this.#servers.get(server)?.length ?? 1;
  }

  #add(id: number, { capability, name: whole, definition }: Listed<Tool>, siblings: number): void {
    // What earlier tools have left unused is carried over.
    this.#newWordsLeft += NEW_WORDS_PER_SERVER / siblings;
    let room = Math.floor(CHARACTERS_PER_SERVER / siblings);
    const within = (text: string): string => {
      const kept = text.slice(0, Math.min(room, INDEXED_CHARACTERS));
      room -= kept.length;
      return kept;
    };
    const name = whole.slice(0, LONGEST_NAME);
    this.#index.add({
      id,
      name: `${name} ${splitTerms(name).join("")}`,
      server: capability,
      title: within(definition.title ?? definition.annotations?.title ?? ""),
      summary: within(summaryOf(definition)),
      description: within(definition.description ?? ""),
      parameters: within(describeParameters(definition)),
    });
  }

  search(query: string): Found {
    const text = query.trim().slice(0, LONGEST_QUERY);
    const written = wordsOf(text)
      .flatMap((word) => (this.#vocabulary.has(stem(word)) ? [word] : partsOf(word)))
      .filter((word) => !FILLERS.has(word.toLowerCase()));
    const terms = [...new Set(written.map((word) => this.#unswapped(word)))].slice(
      0,
      MOST_QUERY_WORDS,
    );
    const hits = new Map<number, Hit>();
    const stems = wordsOf(text).map(stem);
    const phrases = stems
      .slice(1)
      .map((second, at) => `${stems[at]} ${second}`)
      .filter((phrase) => RELATED.has(phrase));
    const topics = new Map<string, number>();
    for (const term of [...terms, ...new Set(phrases)]) this.#score(term, hits, topics);
    const bestTopic = Math.max(...topics.values());
    const servers = new Set(
      [...this.#servers.keys()].filter((server) =>
        splitTerms(server).some((term) => terms.includes(term)),
      ),
    );
    const seen = new Map<string, number>();
    const ranked = [...hits]
      .map(([id, { score, terms: matched, exact }]) => {
        const tool = this.tools[id] as Listed<Tool>;
        // Of `read_file` and `read_file_lines`, "read file" says all of the first.
        const own = splitTerms(tool.name.slice(0, LONGEST_NAME));
        const share = own.filter((term) => matched.has(term)).length / (own.length || 1);
        const topic = 1 + (TOPIC_BOOST * (topics.get(tool.capability) ?? 0)) / bestTopic;
        return {
          tool,
          exact,
          score:
            score * (1 + share / 2) * topic * (servers.has(tool.capability) ? SERVER_BOOST : 1),
        };
      })
      .toSorted(byScore)
      .map((hit) => {
        const { capability } = hit.tool;
        const before = seen.get(capability) ?? 0;
        seen.set(capability, before + 1);
        return { ...hit, score: hit.score * CROWDING ** Math.min(before, MOST_CROWDING) };
      })
      .toSorted(byScore);
    const [best] = ranked;
    const named = this.tools.filter((tool) => isNamedBy(text, tool));
    const good = ranked.filter(({ score }) => score >= LEAST_SHARE * (best?.score ?? 0));
    return {
      // A server may be named by a word that counts for nothing.
      tools: [
        ...new Set([
          ...named,
          ...good.map(({ tool }) => tool),
          ...this.tools.filter(({ capability }) => capability === text),
        ]),
      ],
      isSure:
        named.length > 0 ||
        (best !== undefined && written.every((word) => best.exact.has(stem(word)))),
    };
  }

  /**
   * Adds what one word of a query is worth to each tool: its own match, and its best relative's.
   * To a server it is worth the root of the mean over its tools.
   */
  #score(term: string, hits: Map<number, Hit>, topics: Map<string, number>): void {
    const related = (RELATED.get(term) ?? []).filter((other) => other !== term);
    // A word that some tool has, or that has relatives, is no typo.
    const isKnown = this.#vocabulary.has(term) || related.length > 0;
    const relatedShare = RELATED_SHARE / related.length ** VAGUENESS;
    const worth = new Map<number, Array<number>>();
    for (const sought of term.includes(" ") ? related : [term, ...related]) {
      const isOwn = sought === term;
      const found = this.#index.search(sought, {
        boost: BOOSTS,
        tokenize: () => [sought],
        processTerm: (each) => each,
        prefix: isOwn && term.length >= (isKnown ? 5 : 3),
        fuzzy: isKnown || term.length < 4 ? false : term.length < 7 ? 1 : 2,
      });
      for (const { id, score, terms } of found) {
        const hit = hits.get(id) ?? { score: 0, terms: new Set(), exact: new Set() };
        hits.set(id, hit);
        for (const each of terms) hit.terms.add(each);
        if (terms.includes(term)) hit.exact.add(term);
        worth.set(id, [...(worth.get(id) ?? []), score ** DAMPING * (isOwn ? 1 : relatedShare)]);
      }
    }
    const sums = new Map<string, number>();
    for (const [id, scores] of worth) {
      const [first = 0, second = 0] = scores.toSorted((one, other) => other - one);
      (hits.get(id) as Hit).score += first + second / 3;
      const { capability } = this.tools[id] as Listed<Tool>;
      sums.set(capability, (sums.get(capability) ?? 0) + first);
    }
    for (const [server, sum] of sums)
      topics.set(server, (topics.get(server) ?? 0) + Math.sqrt(sum / this.#sizeOf(server)));
  }

  /** Two letters in the wrong order are two edits, which is too many to allow a short word. */
  #unswapped(word: string): string {
    const term = stem(word);
    if (this.#vocabulary.has(term) || RELATED.has(term)) return term;
    const swaps = Array.from({ length: word.length - 1 }, (_, at) =>
      stem(word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2)),
    );
    return swaps.find((swapped) => this.#vocabulary.has(swapped)) ?? term;
  }
}
