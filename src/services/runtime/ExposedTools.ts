import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { inSlices } from "../../actor/Slices.ts";
import { matchesAnyOf } from "../../internal/Globs.ts";
import { mayHideText, withPlainProse } from "../../protocol/InvisibleCharacters.ts";
import { keepText } from "../../protocol/json/JsonText.ts";
import { isContainer, isObject, jsonBytes, nestsDeeperThan } from "../../protocol/Json.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import { isReadOnly, type Tool } from "../../protocol/Mcp.ts";
import { HEADER_MARK, mirrorsOf } from "../../protocol/McpHeaders.ts";
import { portableOutputSchema } from "../../protocol/schema/OutputSchema.ts";
import { type Repaired, repairSchema, ROOT_ADDED } from "../../protocol/schema/SchemaRepair.ts";
import { withoutMistypedFields } from "../../protocol/StrictClients.ts";
import type { Capability, Exposure, Held } from "./Capability.ts";

export interface OfferedTool {
  readonly original: Tool;
  /** As clients are to see it, but for its name. */
  readonly advertised: Tool;
}

export interface ExposedTools {
  readonly tools: ReadonlyMap<string, OfferedTool>;
  /** The tools that would be offered if their capability did not hold them. */
  readonly held: ReadonlyMap<string, OfferedTool>;
  /** What was repaired, withheld or held. */
  readonly notes: ReadonlyArray<ToolNote>;
}

export interface ToolNote {
  readonly tool: string;
  /** `held` until the user acts; `withheld` for a fault of its own. */
  readonly action: "repaired" | "withheld" | "held";
  readonly reason: string;
}

/** Whether a tool passes `includeTools` and `excludeTools`. */
export const exposes = (exposure: Exposure): ((tool: string) => boolean) => {
  const isIncluded = matchesAnyOf(exposure.includeTools ?? ["*"]);
  const isExcluded = matchesAnyOf(exposure.excludeTools ?? []);
  return (tool) => isIncluded(tool) && !isExcluded(tool);
};

/** Filters a capability's tools, and repairs or withholds each that clients would refuse. */
export const exposeTools = (
  listed: ReadonlyArray<Tool>,
  exposure: Exposure & Pick<Capability, "isOnlyForReading">,
  limits: LimitValues,
  holds: Held = new Map(),
): ExposedTools => {
  const isExposed = exposes(exposure);
  const held = new Map<string, OfferedTool>();
  const tools = new Map<string, OfferedTool>();
  const notes: Array<ToolNote> = [];
  for (const original of listed) {
    const tool = original.name;
    if (!isExposed(tool) || (exposure.isOnlyForReading === true && !isReadOnly(original))) continue;
    const vetted = tools.has(tool)
      ? Result.fail("it is listed twice; the first is offered")
      : atOnce(vetOnce(original, limits));
    if (Result.isFailure(vetted)) {
      notes.push({ tool, action: "withheld", reason: vetted.failure });
      continue;
    }
    const { advertised, repairs } = vetted.success;
    const reason = holds.get(tool);
    if (reason !== undefined) {
      held.set(tool, { original, advertised });
      notes.push({ tool, action: "held", reason });
      continue;
    }
    tools.set(tool, { original, advertised });
    if (repairs.length > 0) notes.push({ tool, action: "repaired", reason: repairs.join(", ") });
  }
  return { tools, held, notes };
};

/**
 * Vets a list a little at a time, so that `exposeTools` finds the work done. A list at the limits
 * takes too long for one turn of the event loop.
 */
export const vetAhead = (listed: ReadonlyArray<Tool>, limits: LimitValues): Effect.Effect<void> =>
  Effect.suspend(() => inSlices(vetEach(listed, limits)));

/** Work that may be paused at each `yield`. */
type Steps<A> = Generator<void, A>;

const atOnce = <A>(steps: Steps<A>): A => {
  for (let step = steps.next(); ; step = steps.next()) if (step.done === true) return step.value;
};

function* vetEach(listed: ReadonlyArray<Tool>, limits: LimitValues): Steps<void> {
  for (const tool of listed) {
    const vetted = yield* vetOnce(tool, limits);
    // The whole list is later compared, stored and sent, each in one step.
    const advertised = Result.isSuccess(vetted) ? vetted.success.advertised : {};
    for (const member of new Set([...Object.values(tool), ...Object.values(advertised)])) {
      if (isContainer(member)) keepText(member);
      yield;
    }
  }
}

type Vetted = Result.Result<{ advertised: Tool; repairs: ReadonlyArray<string> }, string>;

// All who share a server hold the same tool objects, so each is vetted once.
const verdicts = new WeakMap<Tool, { readonly under: string; readonly vetted: Vetted }>();

function* vetOnce(tool: Tool, limits: LimitValues): Steps<Vetted> {
  const known = verdicts.get(tool);
  const under = `${limits.schemaBytes} ${limits.jsonDepth}`;
  if (known?.under === under) return known.vetted;
  let vetted: Vetted;
  try {
    vetted = yield* vet(tool, limits);
  } catch {
    // Whatever one schema does to the repairs, it must not cost another tool.
    vetted = Result.fail("its schema is too intricate to check");
  }
  verdicts.set(tool, { under, vetted });
  return vetted;
}

export const HIDDEN_TEXT = "invisible characters removed";

const MOST_GROWTH = 3;

/** References stay where a schema would grow too much without them. */
const repairWithin = (schema: unknown, bytes: number, limit: number): Repaired | undefined =>
  repairSchema(schema, Math.min(MOST_GROWTH * bytes, limit));

function* vet(tool: Tool, { schemaBytes, jsonDepth }: LimitValues): Steps<Vetted> {
  const { inputSchema, outputSchema, ...rest } = tool;
  // Every start vets every tool, so each walk is skipped where the text shows that it would find nothing.
  const inputText = JSON.stringify(inputSchema ?? {});
  const inputBytes = Buffer.byteLength(inputText);
  const outputBytes = outputSchema ? jsonBytes(outputSchema) : 0;
  const bytes = Math.max(inputBytes, outputBytes);
  if (bytes > schemaBytes)
    return Result.fail(`its schema passes the limit "schemaBytes" (${schemaBytes})`);
  const mirrors = inputText.includes(HEADER_MARK) ? mirrorsOf(inputSchema) : undefined;
  if (mirrors !== undefined && Result.isFailure(mirrors)) return Result.fail(mirrors.failure);
  yield;
  const input = repairWithin(inputSchema, inputBytes, schemaBytes);
  if (input === undefined) return Result.fail("its input schema does not describe an object");
  yield;
  const output = isObject(outputSchema)
    ? repairWithin(outputSchema, outputBytes, schemaBytes)
    : undefined;
  yield;
  // With an object root added, a client would refuse the other results that the server may give.
  const portable =
    output?.repairs.includes(ROOT_ADDED) === false
      ? portableOutputSchema(output.schema)
      : undefined;
  yield;
  const isShallow = input.schema === inputSchema && !portable && bytes < 2 * jsonDepth;
  if (!isShallow && nestsDeeperThan([input.schema, portable], jsonDepth))
    return Result.fail(`its schema passes the limit "jsonDepth" (${jsonDepth})`);
  const fields = withoutMistypedFields(rest);
  const dropped = Object.keys(rest).filter((key) => !(key in fields));
  if (outputSchema !== undefined && portable === undefined) dropped.push("outputSchema");
  const repaired = {
    ...fields,
    inputSchema: input.schema,
    ...(portable && { outputSchema: portable }),
  };
  const isSuspect = mayHideText(inputText) || mayHideText(JSON.stringify([fields, portable]));
  const advertised = isSuspect ? withPlainProse(repaired) : repaired;
  return Result.succeed({
    advertised: advertised as Tool,
    repairs: [
      ...new Set([...input.repairs, ...((portable && output?.repairs) ?? [])]),
      ...dropped.map((key) => `invalid ${key} dropped`),
      ...(advertised === repaired ? [] : [HIDDEN_TEXT]),
    ],
  });
}
