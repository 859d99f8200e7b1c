import { createContext, Script } from "node:vm";
import { clip, formatPath } from "../../../internal/Format.ts";
import { orNothing } from "../../../internal/OrNothing.ts";
import type { InvalidArguments } from "../../../protocol/Errors.ts";
import { isWide } from "../../../protocol/json/LazyJson.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { draftOf, isIgnored } from "../../../protocol/schema/SchemaDrafts.ts";
import { compiles, isTypeName, someSchema } from "../../../protocol/schema/SchemaParts.ts";
import { followRef, hasScopes } from "../../../protocol/schema/SchemaRefs.ts";
import { KEYWORDS } from "./Keywords.ts";
import { allOf, type Check, type Fault, isRefusal, OVER_BUDGET, typeOf } from "./Verdict.ts";

// The schema is read as it stands. A compiler such as Ajv takes seconds and many times a large
// schema's size, and what it makes can be held to no budget of memory.

export type Faults = InvalidArguments["faults"];

export type Validator = (args: JsonObject) => Faults;

/** The budget of one check. A step is about one keyword on one value, so the outcome does not depend on timing. */
const MOST_STEPS = 25_000;
/** The time that regular expressions get, since their steps cannot be counted. */
const PATTERNS_MS = 25;
/** The longest pattern that is tried. Compiling cannot be interrupted, and matching needs a deep stack. */
const LONGEST_PATTERN = 500;
const MOST_UNICODE_CLASSES = 4;
const LONGEST_MATCHED = 16 * 1024;
const MOST_FAULTS = 20;
const LONGEST_PATH = 100;
const LONGEST_PROBLEM = 300;

/** Draft 3 gives other meanings to the same keywords. */
const knownDraftOf = (schema: JsonObject): number | undefined => {
  const draft = draftOf(schema);
  return draft === 3 ? undefined : draft;
};

const patternsOf = ({ pattern, patternProperties }: JsonObject): ReadonlyArray<unknown> => [
  ...(pattern === undefined ? [] : [pattern]),
  ...(isObject(patternProperties) ? Object.keys(patternProperties) : []),
];

/** False if the schema has a type, a pattern or a reference that belay cannot make sense of. */
export const canCompile = (schema: unknown): boolean => {
  if (!isObject(schema)) return true;
  const isBroken = (node: JsonObject): boolean =>
    ![node.type ?? []].flat().every(isTypeName) ||
    !patternsOf(node).every((pattern) => compiles(pattern, "u")) ||
    ("$ref" in node && followRef(schema, node.$ref) === undefined);
  return (
    knownDraftOf(schema) !== undefined && orNothing(() => someSchema(schema, isBroken)) === false
  );
};

const NEEDS_CLOCK = new Error("A pattern may only be matched against the clock.");

const expressionOf = (pattern: unknown): RegExp | undefined =>
  typeof pattern === "string" &&
  pattern.length <= LONGEST_PATTERN &&
  (pattern.match(/\\p/gi)?.length ?? 0) <= MOST_UNICODE_CLASSES
    ? orNothing(() => new RegExp(pattern, "u"))
    : undefined;

const begin = (root: JsonObject, draft: number, isScoped: boolean, isTimed: boolean): Check => {
  let steps = MOST_STEPS;
  const targets = new Map<unknown, JsonObject | undefined>();
  const expressions = new Map<unknown, RegExp | undefined>();
  const check: Check = {
    draft,
    spend: (cost) => {
      if ((steps -= cost) < 0) throw OVER_BUDGET;
    },
    follow: (ref) => {
      if (!targets.has(ref)) targets.set(ref, isScoped ? undefined : followRef(root, ref));
      return targets.get(ref);
    },
    matches: (pattern, text) => {
      if (!isTimed) throw NEEDS_CLOCK;
      check.spend(1);
      if (!expressions.has(pattern)) expressions.set(pattern, expressionOf(pattern));
      return text.length > LONGEST_MATCHED ? undefined : expressions.get(pattern)?.test(text);
    },
    judge: (schema, value, at, most) => {
      check.spend(1);
      if (typeof schema === "boolean") return schema || [{ at, problem: () => "is not allowed" }];
      const keywords = KEYWORDS.get(typeOf(value));
      if (!isObject(schema) || keywords === undefined) return undefined;
      const names = Object.keys(schema);
      check.spend(names.length);
      return allOf(names, most, (name, left) => {
        const keyword = keywords.get(name);
        if (keyword === undefined || isIgnored(name, schema, draft)) return true;
        return keyword(schema[name], { schema, value, at, most: left, check });
      });
    },
  };
  return check;
};

/** Finds only faults that are sure. What it cannot tell, or not within its budget, is for the server. */
export const compile = (schema: unknown): Validator => {
  const draft = isObject(schema) ? knownDraftOf(schema) : undefined;
  if (!isObject(schema) || draft === undefined) return () => [];
  const isScoped = orNothing(() => hasScopes(schema)) ?? true;
  // The clock costs a thread for each call, so it is used only once a pattern has been met.
  let isTimed = false;

  const validate: Validator = (args) => {
    if (isWide(args)) return [];
    const findFaults = (): Faults => {
      const check = begin(schema, draft, isScoped, isTimed);
      const verdict = check.judge(schema, args, undefined, MOST_FAULTS);
      return isRefusal(verdict) ? verdict.slice(0, MOST_FAULTS).map(inWords) : [];
    };
    try {
      return isTimed ? againstClock(findFaults) : findFaults();
    } catch (error) {
      if (error !== NEEDS_CLOCK) return [];
      isTimed = true;
      return validate(args);
    }
  };
  return validate;
};

const sandbox = createContext({ work: undefined });
const runWork = new Script("work()");

/** Only `vm` can stop synchronous code. */
const againstClock = <A>(work: () => A, tries = 3): A => {
  const before = process.cpuUsage();
  try {
    sandbox.work = work;
    return runWork.runInContext(sandbox, { timeout: PATTERNS_MS }) as A;
  } catch (error) {
    // On a busy machine the time may have gone to other programs.
    const { user, system } = process.cpuUsage(before);
    const hadNoTime = error !== OVER_BUDGET && (user + system) / 1000 < PATTERNS_MS / 3;
    if (hadNoTime && tries > 1) return againstClock(work, tries - 1);
    throw error;
  } finally {
    sandbox.work = undefined;
  }
};

const inWords = ({ at, problem }: Fault): Faults[number] => {
  const keys: Array<string | number> = [];
  for (let place = at; place !== undefined; place = place.within) keys.unshift(place.key);
  return { path: clip(formatPath(keys), LONGEST_PATH), problem: clip(problem(), LONGEST_PROBLEM) };
};
