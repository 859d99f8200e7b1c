import * as Result from "effect/Result";
import { isObject, type JsonObject, jsonBytes } from "../../protocol/Json.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import type { Tool } from "../../protocol/Mcp.ts";
import { matchesAnyOf } from "../../protocol/NameGlob.ts";
import { repairSchema } from "../../protocol/SchemaRepair.ts";
import type { Exposure } from "./Capability.ts";

export interface OfferedTool {
  readonly original: Tool;
  /** As clients are to see it, but for its name. */
  readonly advertised: Tool;
}

export interface Offer {
  readonly tools: ReadonlyMap<string, OfferedTool>;
  /** What was repaired or withheld. */
  readonly notes: ReadonlyArray<ToolNote>;
}

export interface ToolNote {
  readonly tool: string;
  readonly action: "repaired" | "withheld";
  readonly reason: string;
}

/** Filters a capability's tools, and repairs or withholds each that clients would refuse. */
export const offerTools = (
  listed: ReadonlyArray<Tool>,
  exposure: Exposure,
  limits: LimitValues,
): Offer => {
  const isIncluded = matchesAnyOf(exposure.includeTools ?? ["*"]);
  const isExcluded = matchesAnyOf(exposure.excludeTools ?? []);
  const tools = new Map<string, OfferedTool>();
  const notes: Array<ToolNote> = [];
  for (const original of listed) {
    const tool = original.name;
    if (!isIncluded(tool) || isExcluded(tool)) continue;
    const vetted = tools.has(tool)
      ? Result.fail("it is listed twice; the first is offered")
      : vet(original, limits);
    if (Result.isFailure(vetted)) {
      notes.push({ tool, action: "withheld", reason: vetted.failure });
      continue;
    }
    const { advertised, repairs } = vetted.success;
    tools.set(tool, { original, advertised });
    if (repairs.length > 0) notes.push({ tool, action: "repaired", reason: repairs.join(", ") });
  }
  return { tools, notes };
};

const vet = (
  tool: Tool,
  { schemaBytes }: LimitValues,
): Result.Result<{ advertised: Tool; repairs: ReadonlyArray<string> }, string> => {
  const { inputSchema, outputSchema, ...rest } = tool;
  if ([inputSchema, outputSchema].some((schema) => jsonBytes(schema ?? {}) > schemaBytes)) {
    return Result.fail(`its schema passes the limit "schemaBytes" (${schemaBytes})`);
  }
  const input = repairSchema(inputSchema);
  if (input === undefined) return Result.fail("its input schema does not describe an object");
  const output = isObject(outputSchema) ? repairSchema(outputSchema) : undefined;
  // A repair can multiply a schema's size.
  if (jsonBytes(input.schema) > schemaBytes || jsonBytes(output?.schema ?? {}) > schemaBytes) {
    return Result.fail(`its repaired schema passes the limit "schemaBytes" (${schemaBytes})`);
  }
  const fields = withoutMistypedFields(rest);
  const dropped = Object.keys(rest).filter((key) => !(key in fields));
  if (outputSchema !== undefined && output === undefined) dropped.push("outputSchema");
  return Result.succeed({
    advertised: {
      ...fields,
      inputSchema: input.schema,
      ...(output && { outputSchema: output.schema }),
    } as Tool,
    repairs: [
      ...new Set([...input.repairs, ...(output?.repairs ?? [])]),
      ...dropped.map((key) => `invalid ${key} dropped`),
    ],
  });
};

const isString = (value: unknown): boolean => typeof value === "string";

const hasValidHints = (value: unknown): boolean =>
  isObject(value) &&
  Object.entries(value).every(([key, field]) =>
    key.endsWith("Hint") ? typeof field === "boolean" : isWellTyped(key, field),
  );

const FIELD_CHECKS = new Map<string, (value: unknown) => boolean>([
  ["title", isString],
  ["description", isString],
  ["mimeType", isString],
  ["size", (value) => typeof value === "number"],
  ["annotations", hasValidHints],
  ["execution", isObject],
  ["_meta", isObject],
  [
    "icons",
    (value) => Array.isArray(value) && value.every((icon) => isObject(icon) && isString(icon.src)),
  ],
  [
    "arguments",
    (value) => Array.isArray(value) && value.every((item) => isObject(item) && isString(item.name)),
  ],
]);

const isWellTyped = (key: string, value: unknown): boolean =>
  FIELD_CHECKS.get(key)?.(value) ?? true;

/** Strict clients refuse a whole list, every server's, over one `"description": null`. */
export const withoutMistypedFields = <Item extends JsonObject>(item: Item): Item =>
  Object.fromEntries(
    Object.entries(item).filter(([key, value]) => isWellTyped(key, value)),
  ) as Item;
