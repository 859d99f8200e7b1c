import * as Effect from "effect/Effect";
import { InvalidArguments } from "../../protocol/Errors.ts";
import { isObject } from "../../protocol/Json.ts";
import type { Tool } from "../../protocol/Mcp.ts";
import type { Validator } from "./Validator.ts";

const validators = new WeakMap<Tool, Validator>();

// Loaded at the first call, so that starting and listing do not pay for it.
let compiler: Promise<typeof import("./Validator.ts")> | undefined;
const loadCompiler = Effect.promise(() => (compiler ??= import("./Validator.ts")));

/** Checks against the schema as the server wrote it, not as it was repaired. */
export const checkArguments = Effect.fnUntraced(function* (
  capability: string,
  tool: Tool,
  args: unknown,
) {
  let validator = validators.get(tool);
  if (validator === undefined) {
    const { compile } = yield* loadCompiler;
    validator = validators.get(tool) ?? compile(tool.inputSchema);
    validators.set(tool, validator);
  }
  const faults = isObject(args) ? validator(args) : [{ path: "", problem: "must be an object" }];
  if (faults.length > 0)
    return yield* new InvalidArguments({ tool: `${capability}.${tool.name}`, faults });
});
