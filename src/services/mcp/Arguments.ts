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
export const checkArguments = (
  capability: string,
  tool: Tool,
  args: unknown,
): Effect.Effect<void, InvalidArguments> =>
  Effect.suspend(() => {
    const validator = validators.get(tool);
    if (validator === undefined) {
      return Effect.flatMap(loadCompiler, ({ compile }) => {
        if (!validators.has(tool)) validators.set(tool, compile(tool.inputSchema));
        return checkArguments(capability, tool, args);
      });
    }
    const faults = isObject(args) ? validator(args) : [{ path: "", problem: "must be an object" }];
    return faults.length === 0
      ? Effect.void
      : Effect.fail(new InvalidArguments({ tool: `${capability}.${tool.name}`, faults }));
  });
