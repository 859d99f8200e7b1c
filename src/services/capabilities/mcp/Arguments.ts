import * as Effect from "effect/Effect";
import { InvalidArguments } from "../../../protocol/Errors.ts";
import { isObject } from "../../../protocol/Json.ts";
import type { Tool } from "../../../protocol/Mcp.ts";
import type { Faults, Validator } from "./Validator.ts";

const validators = new WeakMap<Tool, Validator>();

// Loaded at the first call, so that starting and listing do not pay for it.
let compiler: typeof import("./Validator.ts") | undefined;
const loadCompiler = Effect.promise(async () => (compiler ??= await import("./Validator.ts")));

// Each check has a budget, but a burst of calls would still add up to a long stall. So a server's
// checks may take a quarter of the time, and run ahead of that by only a little.
const SHARE = 1 / 4;
const MOST_AHEAD_MS = 30;
/** The most that one check is charged, so that a pause of the system does not use up the budget. */
const MOST_CHARGED_MS = 20;

/** By capability, when its budget of checking time is full again. */
const earnedAt = new Map<string, number>();

const withinShare = (capability: string, check: () => Faults): Faults => {
  const start = performance.now();
  const due = Math.max(start, earnedAt.get(capability) ?? 0);
  if ((due - start) * SHARE > MOST_AHEAD_MS) return [];
  const faults = check();
  const end = performance.now();
  for (const [name, at] of earnedAt) if (at < end) earnedAt.delete(name);
  earnedAt.set(capability, due + Math.min(end - start, MOST_CHARGED_MS) / SHARE);
  return faults;
};

/** Checks against the schema as the server wrote it, not as it was repaired. */
export const checkArguments = (
  capability: string,
  tool: Tool,
  args: unknown,
): Effect.Effect<void, InvalidArguments> =>
  Effect.suspend(() => {
    if (compiler === undefined)
      return Effect.flatMap(loadCompiler, () => checkArguments(capability, tool, args));
    const { compile } = compiler;
    const faults = isObject(args)
      ? withinShare(capability, () => {
          const validator = validators.get(tool) ?? compile(tool.inputSchema);
          validators.set(tool, validator);
          return validator(args);
        })
      : [{ path: "", problem: "must be an object" }];
    return faults.length === 0
      ? Effect.void
      : new InvalidArguments({ tool: `${capability}.${tool.name}`, faults });
  });
