import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { Timing } from "../../../actor/Timing.ts";
import { isObject } from "../../../protocol/Json.ts";
import { textOf, type Tool, type ToolAnnotations } from "../../../protocol/Mcp.ts";
import { ELICIT, lacking } from "../../../protocol/ServerRequests.ts";
import { Output } from "../code/Output.ts";
import {
  defineTool,
  type ToolContext,
  type ToolDefinition,
  type ToolOptions,
} from "../code/Tool.ts";
import * as Guard from "./Guard.ts";
import type { GuardPatterns } from "./GuardPatterns.ts";
import { formatLine, isFailure, type Line, type StepEnded, toVerdict } from "./Report.ts";

// A model pays for a tool's schema in every turn. So a shape is spelled out once, and bounds are left
// to the error that passing one gives. What is checked stays whole.

const LIKE = new Map([
  ["focus", "A selector"],
  ["ancestor", "A selector"],
  ["expect.selector", "A selector"],
  ["expect.before", "A selector: what it is to come before"],
  ["from", "A selector or a point"],
  ["to", "A selector or a point"],
  ["step", "A click or secondary step with expect, as for act"],
]);

const BOUNDS = new Set(["minimum", "maximum", "minLength", "maxLength", "pattern"]);

const shorten = (schema: unknown, name: string, unlisted: ReadonlyArray<string>): unknown => {
  if (Array.isArray(schema)) return schema.map((each) => shorten(each, name, unlisted));
  if (!isObject(schema)) return schema;
  const kept = Object.entries(schema).filter(([keyword]) => !BOUNDS.has(keyword));
  return Object.fromEntries(
    kept.map(([keyword, value]) => {
      if (keyword !== "properties" || !isObject(value))
        return [keyword, shorten(value, name, unlisted)];
      const properties = Object.entries(value)
        .filter(([key]) => !unlisted.includes(key))
        .map(([key, inner]) => {
          const description = LIKE.get(key) ?? LIKE.get(`${name}.${key}`);
          return [
            key,
            description === undefined
              ? shorten(inner, key, unlisted)
              : { type: "object", description },
          ];
        });
      return [keyword, Object.fromEntries(properties)];
    }),
  );
};

/** `unlisted` names the properties that this tool refuses, of shapes that it shares with others. */
const abbreviated = (
  tool: ToolDefinition,
  unlisted: ReadonlyArray<string> = [],
): ToolDefinition => ({
  ...tool,
  describe: () =>
    Result.map(tool.describe(), (whole) => ({
      ...whole,
      inputSchema: shorten(whole.inputSchema, "", unlisted) as Tool["inputSchema"],
    })),
});

export const READS: ToolAnnotations = {
  readOnlyHint: true,
  destructiveHint: false,
  idempotentHint: true,
  openWorldHint: true,
};

export const ACTS: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: true,
  idempotentHint: false,
  openWorldHint: true,
};

/** A bound on a whole call. Each step has deadlines of its own. */
const LONGEST_CALL = "30 minutes";

export const guardFor = (
  patterns: Result.Result<GuardPatterns, string>,
  confirmations: Guard.ConfirmationTokens,
  { caller }: ToolContext,
): Guard.Guard => {
  const requestedSchema = { type: "object", properties: {} };
  const canAsk =
    caller !== undefined && !lacking(caller.capabilities, { method: ELICIT, params: {} });
  const askPerson = (message: string): Effect.Effect<boolean> =>
    Effect.flatMap(Timing, ({ accept }) =>
      Effect.timeout(
        caller?.ask({ method: ELICIT, params: { message, requestedSchema } }) ?? Effect.never,
        accept,
      ),
    ).pipe(
      Effect.match({ onSuccess: ({ action }) => action === "accept", onFailure: () => false }),
    );
  return Guard.make({ patterns, confirmations, askPerson: canAsk ? askPerson : undefined });
};

/** A line for each step, and then whatever else there is to say, with adjacent texts as one block. */
export const report = (
  lines: ReadonlyArray<Line>,
  ...rest: ReadonlyArray<Output | string | undefined>
): Output => {
  const whole = Result.getOrElse(
    Output.render(Output.all(...lines.map(formatLine), ...rest.filter(Boolean))),
    ({ message }) => ({
      content: [{ type: "text" as const, text: [...lines.map(formatLine), message].join("\n") }],
    }),
  );
  const text = textOf(whole);
  const isUnknown = lines.some(({ status }) => status === "unknown");
  return Output.result({
    ...whole,
    content: [{ type: "text", text }, ...whole.content.filter(({ type }) => type !== "text")],
    ...(lines.some(isFailure) && { isError: true }),
    ...(isUnknown && {
      _meta: { "belay/outcome": { delivery: "unknown", reason: "StepUnknown" } },
    }),
  });
};

/** A tool with closed arguments. If it ends early, that is its one line, under `kind` or its name. */
export const verifiedTool = <Input>(
  options: ToolOptions<Input, Output, StepEnded, never> & {
    readonly kind?: (input: Input) => string;
    readonly unlisted?: ReadonlyArray<string>;
  },
): ToolDefinition =>
  abbreviated(
    defineTool({
      ...options,
      isClosed: true,
      timeout: LONGEST_CALL,
      handler: (input, context) =>
        Effect.catch(options.handler(input, context), (ended) =>
          Effect.succeed(
            report([{ kind: options.kind?.(input) ?? options.name, ...toVerdict(ended) }]),
          ),
        ),
    }),
    options.unlisted,
  );
