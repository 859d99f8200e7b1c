import { isObject, type JsonObject } from "./Json.ts";
import { ErrorCode, RpcError } from "./Transport.ts";

/** The extensions of MCP that belay carries. Neither side is told of any other. */
export const EXTENSIONS = {
  tasks: "io.modelcontextprotocol/tasks",
  apps: "io.modelcontextprotocol/ui",
  skills: "io.modelcontextprotocol/skills",
} as const;

const KNOWN = new Set<string>(Object.values(EXTENSIONS));

export const ONLY_THESE = "Of MCP's extensions, belay carries only Tasks, Apps and Skills.";

export const LIST_SKILLS = "skills/list";
export const GET_SKILL = "skills/get";
export const READ_DIRECTORY = "resources/directory/read";

/** Of a client's or a server's capabilities. */
export const extensionsOf = (capabilities: unknown): JsonObject =>
  isObject(capabilities) && isObject(capabilities.extensions) ? capabilities.extensions : {};

export const declares = (capabilities: unknown, extension: keyof typeof EXTENSIONS): boolean =>
  isObject(extensionsOf(capabilities)[EXTENSIONS[extension]]);

export const withExtension = (
  capabilities: JsonObject,
  extension: keyof typeof EXTENSIONS,
): JsonObject => ({
  ...capabilities,
  extensions: { [EXTENSIONS[extension]]: {}, ...extensionsOf(capabilities) },
});

/** Capabilities with only those of their extensions that belay carries. */
export const carried = (
  { extensions, ...rest }: JsonObject,
  except?: keyof typeof EXTENSIONS,
): JsonObject => {
  const kept = Object.entries(extensionsOf({ extensions })).filter(
    ([id]) => KNOWN.has(id) && id !== (except && EXTENSIONS[except]),
  );
  return kept.length === 0 ? rest : { ...rest, extensions: Object.fromEntries(kept) };
};

/** The extensions that an error -32021 asks for, and that no client can declare through belay. */
export const uncarriedIn = (data: unknown): ReadonlyArray<string> =>
  Object.keys(extensionsOf(isObject(data) && data.requiredCapabilities)).filter(
    (id) => !KNOWN.has(id),
  );

export const needsExtension = (extension: keyof typeof EXTENSIONS): RpcError =>
  new RpcError({
    code: ErrorCode.missingCapability,
    message: `This needs a client that declares the extension ${EXTENSIONS[extension]}.`,
    data: { requiredCapabilities: withExtension({}, extension) },
  });
