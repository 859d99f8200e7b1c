import { basename } from "node:path";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import type { ConfigContext } from "../ConfigContext.ts";
import type { ConfigDocument } from "../ConfigDocument.ts";
import { ServerEntry } from "../ConfigSchema.ts";
import type { Path } from "../Syntax.ts";
import type { Dialect } from "./Dialect.ts";
import { DIALECTS, UNKNOWN_CLIENT } from "./Dialects.ts";
import { APPROVAL_KEYS, ForeignEntry } from "./ForeignEntry.ts";
import { claudeProjectKeys, clientAt } from "./Locations.ts";

const OWN_ROOT_KEYS = [
  "policy",
  "limits",
  "desktop",
  "browser",
  "journal",
  "pinTools",
  "toolMode",
  "results",
  "profiles",
];
const OWN_ENTRY_KEYS = [
  "toolPrefix",
  "isolation",
  "onlyIn",
  "inheritEnv",
  "validateArguments",
  "connectTimeoutMs",
  "callTimeoutMs",
  "idleTimeoutMs",
];
const FOREIGN_KEYS = [...Object.keys(ForeignEntry.fields), ...APPROVAL_KEYS].filter(
  (key) => !(key in ServerEntry.fields) && key !== "timeout",
);

const entriesAt = (document: ConfigDocument, at: Path): ReadonlyArray<JsonObject> =>
  document
    .keysAt(at)
    .map((name) => document.valueAt([...at, name]))
    .filter(isObject);

const isBareMap = (document: ConfigDocument): boolean => {
  const keys = document.keysAt([]).filter((key) => key !== "$schema");
  const entries = entriesAt(document, []);
  return (
    basename(document.path) !== ".claude.json" &&
    entries.length === keys.length &&
    !keys.some((key) => ["mcpServers", "limits"].includes(key)) &&
    entries.some(({ command, url, httpUrl, serverUrl }) =>
      [command ?? url ?? httpUrl ?? serverUrl].flat().some((one) => typeof one === "string"),
    )
  );
};

const byContent = (document: ConfigDocument): Dialect | undefined => {
  const has = (...at: Path): boolean => document.valueAt(at) !== undefined;
  const isBare = isBareMap(document);
  const entries = entriesAt(document, isBare ? [] : ["mcpServers"]);
  const anyHas = (keys: ReadonlyArray<string>): boolean =>
    entries.some((entry) => keys.some((key) => key in entry));

  if (document.isToml) return DIALECTS.codex;
  if (has("mcp", "excluded") || has("mcp", "allowed") || has("tools", "exclude"))
    return DIALECTS.gemini;
  const hasProjects = entriesAt(document, ["projects"]).some((project) => "mcpServers" in project);
  if (hasProjects || has("numStartups") || has("deniedMcpServers") || has("allowedMcpServers"))
    return DIALECTS["claude-code"];
  if (!isBare && !has("mcpServers")) {
    if (has("context_servers")) return DIALECTS.zed;
    if (has("servers")) return DIALECTS.vscode;
    if (has("mcp_servers")) return DIALECTS.codex;
    const nested = has("mcp", "servers", "type") ? [] : entriesAt(document, ["mcp", "servers"]);
    if (nested.some(({ type }) => type !== "local" && type !== "remote")) return DIALECTS.vscode;
    const isOpencodes = ({ type }: JsonObject): boolean =>
      type === undefined || type === "local" || type === "remote";
    if (has("mcp"))
      return entriesAt(document, ["mcp"]).every(isOpencodes)
        ? DIALECTS.opencode
        : { ...UNKNOWN_CLIENT, container: ["mcp"] };
  }
  if ((!isBare && OWN_ROOT_KEYS.some((key) => has(key))) || anyHas(OWN_ENTRY_KEYS))
    return undefined;
  // An entry's keys name no client: forks share them, and differ in variables, transports and units.
  const hasForeignShape = entries.some(
    ({ command, type }) =>
      typeof command === "object" ||
      /^(streamable|local|remote)/.test(typeof type === "string" ? type : ""),
  );
  return anyHas(FOREIGN_KEYS) || hasForeignShape ? UNKNOWN_CLIENT : undefined;
};

/** Detects a file's client by its path, then by its content. Undefined for belay's own format. */
export const detectDialect = (
  document: ConfigDocument,
  sources: ConfigContext,
): Dialect | undefined => {
  if (basename(document.path) === "belay.json") return undefined;
  const client = clientAt(document.path, sources);
  return client === undefined ? byContent(document) : DIALECTS[client];
};

/** Where a file has servers. Of two with one name, the later one counts. */
export const containersOf = (
  document: ConfigDocument,
  dialect: Dialect | undefined,
  workspace: string,
): ReadonlyArray<Path> => {
  if (dialect?.hasOtherSettings !== true && isBareMap(document)) return [[]];
  if (dialect === undefined) return [["mcpServers"]];
  // People put one client's container in another's file.
  const others = [["mcpServers"], ["servers"]].filter(([key]) => key !== dialect.container[0]);
  return [
    ...others,
    dialect.container,
    ["mcp", "servers"],
    ...(document.keysAt(["projects"]).length === 0 ? [] : claudeProjectKeys(workspace)).map(
      (folder) => ["projects", folder, "mcpServers"],
    ),
  ].filter(
    (at) =>
      at === dialect.container ||
      (entriesAt(document, at).length > 0 && typeof document.valueAt([...at, "type"]) !== "string"),
  );
};
