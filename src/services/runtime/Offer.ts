import * as Result from "effect/Result";
import { isObject, jsonBytes, nestsDeeperThan } from "../../protocol/Json.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import { withoutMistypedFields } from "../../protocol/ListItems.ts";
import type { Tool } from "../../protocol/Mcp.ts";
import { HEADER_MARK, mirrorsOf } from "../../protocol/McpHeaders.ts";
import { matchesAnyOf } from "../../protocol/NameGlob.ts";
import { portableOutputSchema } from "../../protocol/OutputSchema.ts";
import { repairSchema } from "../../protocol/SchemaRepair.ts";
import type { Exposure, Held } from "./Capability.ts";

export interface OfferedTool {
  readonly original: Tool;
  /** As clients are to see it, but for its name. */
  readonly advertised: Tool;
}

export interface Offer {
  readonly tools: ReadonlyMap<string, OfferedTool>;
  /** Those that would be offered, if their capability did not hold them. */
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
export const offerTools = (
  listed: ReadonlyArray<Tool>,
  exposure: Exposure,
  limits: LimitValues,
  holds: Held = new Map(),
): Offer => {
  const isExposed = exposes(exposure);
  const held = new Map<string, OfferedTool>();
  const tools = new Map<string, OfferedTool>();
  const notes: Array<ToolNote> = [];
  for (const original of listed) {
    const tool = original.name;
    if (!isExposed(tool)) continue;
    const vetted = tools.has(tool)
      ? Result.fail("it is listed twice; the first is offered")
      : vetOnce(original, limits);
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

type Vetted = Result.Result<{ advertised: Tool; repairs: ReadonlyArray<string> }, string>;

// All who share a server hold the same tool objects, so each is vetted once.
const verdicts = new WeakMap<Tool, { readonly under: string; readonly vetted: Vetted }>();

const vetOnce = (tool: Tool, limits: LimitValues): Vetted => {
  const known = verdicts.get(tool);
  const under = `${limits.schemaBytes} ${limits.jsonDepth}`;
  if (known?.under === under) return known.vetted;
  // Whatever one schema does to the repairs, it must not cost another tool.
  const vetted = Result.flatMap(
    Result.try({
      try: () => vet(tool, limits),
      catch: () => "its schema is too intricate to check",
    }),
    (verdict) => verdict,
  );
  verdicts.set(tool, { under, vetted });
  return vetted;
};

const vet = (tool: Tool, { schemaBytes, jsonDepth }: LimitValues): Vetted => {
  const { inputSchema, outputSchema, ...rest } = tool;
  // Every start vets every tool, so each walk is skipped where the text shows that it would find nothing.
  const inputText = JSON.stringify(inputSchema ?? {});
  const bytes = Math.max(Buffer.byteLength(inputText), outputSchema ? jsonBytes(outputSchema) : 0);
  if (bytes > schemaBytes)
    return Result.fail(`its schema passes the limit "schemaBytes" (${schemaBytes})`);
  const mirrors = inputText.includes(HEADER_MARK) ? mirrorsOf(inputSchema) : undefined;
  if (mirrors !== undefined && Result.isFailure(mirrors)) return Result.fail(mirrors.failure);
  const input = repairSchema(inputSchema, schemaBytes);
  if (input === undefined) return Result.fail("its input schema does not describe an object");
  const output = isObject(outputSchema) ? repairSchema(outputSchema, schemaBytes) : undefined;
  const portable = output && portableOutputSchema(output.schema);
  const isShallow = input.schema === inputSchema && !portable && bytes < 2 * jsonDepth;
  if (!isShallow && nestsDeeperThan([input.schema, portable], jsonDepth)) {
    return Result.fail(`its schema passes the limit "jsonDepth" (${jsonDepth})`);
  }
  const fields = withoutMistypedFields(rest);
  const dropped = Object.keys(rest).filter((key) => !(key in fields));
  if (outputSchema !== undefined && portable === undefined) dropped.push("outputSchema");
  return Result.succeed({
    advertised: {
      ...fields,
      inputSchema: input.schema,
      ...(portable && { outputSchema: portable }),
    } as Tool,
    repairs: [
      ...new Set([...input.repairs, ...((portable && output?.repairs) ?? [])]),
      ...dropped.map((key) => `invalid ${key} dropped`),
    ],
  });
};
