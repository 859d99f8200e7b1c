import { dirname, join } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { Setting, SettingsReader } from "./Dialect.ts";
import { Names } from "./ForeignEntry.ts";
import { filesOf, GEMINI_ADMIN_FOLDER, projectFilesOf, userFilesOf } from "./Locations.ts";
import { defaultTimeout, type Found, hidden, offIf, readSettings } from "./SideFiles.ts";
import { allowingGlob, denyingGlob, globsAfter, spellingsOf } from "./ToolPatterns.ts";

const mapOf = <S extends Schema.Constraint>(value: S) =>
  Schema.optionalKey(Schema.Record(Schema.String, value));

const Gemini = Schema.Struct({
  mcp: Schema.optionalKey(Schema.Struct({ allowed: Names, excluded: Names })),
  tools: Schema.optionalKey(Schema.Struct({ exclude: Names })),
  allowMCPServers: Names,
  excludeMCPServers: Names,
  excludeTools: Names,
});

export const geminiSettings: SettingsReader = (context, name) =>
  Result.gen(function* () {
    const { sources } = context;
    const enablement = userFilesOf("gemini", sources).map((path) =>
      join(dirname(path), "mcp-server-enablement.json"),
    );
    const switches = yield* readSettings(context, enablement, Schema.Boolean, [
      [name, "enabled"],
      [name.toLowerCase(), "enabled"],
    ]);
    // An excluded tool is named alone, or after its server.
    const globsOf = (tool: string): ReadonlyArray<string> =>
      tool.includes("__")
        ? globsAfter(`${name}__`, tool)
        : tool.includes("(")
          ? []
          : [...globsAfter(`mcp_${name}_`, tool), denyingGlob(tool)];
    const system =
      sources.environment.GEMINI_CLI_SYSTEM_SETTINGS_PATH ||
      join(GEMINI_ADMIN_FOLDER, "settings.json");
    const found = yield* readSettings(context, [...filesOf("gemini", sources), system], Gemini);
    return [
      ...switches.flatMap(({ value, where }) => offIf(!value, where)),
      ...found.flatMap(({ value, where }) => [
        ...offIf(value.mcp?.excluded?.includes(name), () => where("mcp", "excluded")),
        ...offIf(value.mcp?.allowed?.includes(name) === false, () => where("mcp", "allowed")),
        ...offIf(value.excludeMCPServers?.includes(name), () => where("excludeMCPServers")),
        ...offIf(value.allowMCPServers?.includes(name) === false, () => where("allowMCPServers")),
        ...(value.tools?.exclude ?? [])
          .flatMap(globsOf)
          .map((glob) => hidden(glob, where("tools", "exclude"))),
        ...(value.excludeTools ?? [])
          .flatMap(globsOf)
          .map((glob) => hidden(glob, where("excludeTools"))),
      ]),
    ];
  });

const Override = Schema.Struct({
  enabled: Schema.optionalKey(Schema.Boolean),
  enabled_tools: Names,
  disabled_tools: Names,
});

/** Reads what a project's entry disables of the user's entry. The rest of it is not trusted. */
const overrides =
  (client: "codex" | "opencode", container: string): SettingsReader =>
  (context, name) =>
    Result.map(
      readSettings(context, projectFilesOf(client, context.sources), Override, [[container, name]]),
      (found) =>
        found
          .filter(({ path }) => path !== context.document.path)
          .flatMap(({ value, where }): ReadonlyArray<Setting> => [
            ...offIf(value.enabled === false, () => where("enabled")),
            ...(value.disabled_tools ?? []).map((tool) =>
              hidden(denyingGlob(tool), where("disabled_tools")),
            ),
            ...(value.enabled_tools
              ? [{ _tag: "Only", globs: value.enabled_tools.map(allowingGlob) } as const]
              : []),
          ]),
    );

export const codexSettings = overrides("codex", "mcp_servers");

const Permission = Schema.Literals(["allow", "ask", "deny"]);
const AgentRules = Schema.Struct({
  tools: mapOf(Schema.Boolean),
  permission: Schema.optionalKey(
    Schema.Union([
      Permission,
      Schema.Record(
        Schema.String,
        Schema.Union([Permission, Schema.Record(Schema.String, Permission)]),
      ),
    ]),
  ),
});
const Opencode = Schema.Struct({ ...AgentRules.fields, agent: mapOf(AgentRules) });

/** belay cannot tell one agent from another, so what any agent is denied is hidden from all. */
const opencodeDenials: SettingsReader = (context, name) => {
  const deniedBy = ({
    value: { tools = {}, permission = {} },
    where,
  }: Found<typeof AgentRules.Type>): ReadonlyArray<Setting> => {
    const permissions = typeof permission === "string" ? { "*": permission } : permission;
    const denies = (rule: string | object): boolean =>
      rule === "deny" || Object.values(rule).includes("deny");
    const denied = [
      ...Object.entries(tools).flatMap(([pattern, isOn]) =>
        isOn ? [] : [["tools", pattern] as const],
      ),
      ...Object.entries(permissions).flatMap(([pattern, rule]) =>
        denies(rule) ? [["permission", pattern] as const] : [],
      ),
    ];
    return denied.flatMap(([key, pattern]) =>
      spellingsOf(name)
        .flatMap((spelling) => globsAfter(`${spelling}_`, pattern))
        .map((glob) => hidden(glob, where(key, pattern))),
    );
  };
  return Result.map(
    readSettings(context, filesOf("opencode", context.sources), Opencode),
    (found) =>
      found.flatMap((file) => [
        ...deniedBy(file),
        ...Object.entries(file.value.agent ?? {}).flatMap(([agent, value]) =>
          deniedBy({ ...file, value, where: (...inner) => file.where("agent", agent, ...inner) }),
        ),
      ]),
  );
};

export const opencodeSettings: SettingsReader = (...server) =>
  Result.map(
    Result.all([opencodeDenials(...server), overrides("opencode", "mcp")(...server)]),
    (both) => both.flat(),
  );

const ZedRule = Schema.Struct({
  default: Schema.optionalKey(Schema.Literals(["allow", "confirm", "deny"])),
  always_deny: Schema.optionalKey(Schema.Array(Schema.Unknown)),
});
const Zed = Schema.Struct({
  context_server_timeout: Schema.optionalKey(Schema.Finite),
  agent: Schema.optionalKey(
    Schema.Struct({
      tool_permissions: Schema.optionalKey(
        Schema.Struct({ ...ZedRule.fields, tools: mapOf(ZedRule) }),
      ),
    }),
  ),
});

export const zedSettings: SettingsReader = (context, name) =>
  Result.map(readSettings(context, filesOf("zed", context.sources), Zed), (found) =>
    found.flatMap(({ value, where }) => {
      const { tools = {}, ...general } = value.agent?.tool_permissions ?? {};
      const rules: ReadonlyArray<[string, typeof ZedRule.Type]> = [
        ["*", general],
        ...Object.entries(tools),
      ];
      return [
        ...defaultTimeout("callTimeoutMs", (value.context_server_timeout ?? 0) * 1000),
        ...rules
          .filter(([, rule]) => rule.default === "deny" || Boolean(rule.always_deny?.length))
          .flatMap(([tool]) =>
            globsAfter(`mcp:${name}:`, tool).map((glob) =>
              hidden(glob, where("agent", "tool_permissions", "tools", tool)),
            ),
          ),
      ];
    }),
  );

export const vscodeSettings: SettingsReader = (context) => {
  const paths = [context.document.path, ...userFilesOf("vscode", context.sources).slice(0, 1)].map(
    (path) => join(dirname(path), "settings.json"),
  );
  return Result.map(
    readSettings(context, paths, Schema.Literals(["all", "registry", "none"]), [
      ["chat.mcp.access"],
    ]),
    // belay cannot tell which servers came from the registry.
    (found) => found.flatMap(({ value, where }) => offIf(value !== "all", where)),
  );
};
