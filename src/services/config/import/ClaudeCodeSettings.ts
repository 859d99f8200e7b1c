import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { matchesWildcards } from "../../../internal/Globs.ts";
import { homeOf } from "../ConfigContext.ts";
import { Variables } from "../Variables.ts";
import type { SettingsReader } from "./Dialect.ts";
import { Names } from "./ForeignEntry.ts";
import { CLAUDE_ADMIN_FOLDER, claudeProjectKeys, userFilesOf } from "./Locations.ts";
import { defaultTimeout, hidden, offIf, readSettings } from "./SideFiles.ts";
import { globsAfter, spellingsOf } from "./ToolPatterns.ts";

const Matcher = Schema.Union(
  [
    Schema.Struct({ serverName: Schema.String }),
    Schema.Struct({ serverCommand: Schema.Array(Schema.String) }),
    Schema.Struct({ serverUrl: Schema.String }),
  ],
  { mode: "oneOf" },
);
type Matcher = typeof Matcher.Type;

const Settings = Schema.Struct({
  disabledMcpjsonServers: Names,
  disabledMcpServers: Names,
  allowedMcpServers: Schema.optionalKey(Schema.Array(Matcher)),
  deniedMcpServers: Schema.optionalKey(Schema.Array(Matcher)),
  permissions: Schema.optionalKey(Schema.Struct({ deny: Names })),
  env: Schema.optionalKey(Schema.Record(Schema.String, Schema.Unknown)),
});

const isOn = (value: unknown): boolean => /^(1|true|yes|on)$/i.test(String(value));

export const claudeCodeSettings: SettingsReader = (context, name, entry) => {
  const { sources, document } = context;
  const { cwd, environment } = sources;
  const paths = [
    join(CLAUDE_ADMIN_FOLDER, "managed-settings.json"),
    join(cwd, ".claude", "settings.local.json"),
    join(cwd, ".claude", "settings.json"),
    join(environment.CLAUDE_CONFIG_DIR || join(homeOf(sources), ".claude"), "settings.json"),
    ...userFilesOf("claude-code", sources),
  ];

  const variables = new Variables(sources, cwd);
  const expanded = (text: unknown): string =>
    Result.getOrElse(variables.expand(String(text)), () => String(text));
  const words = [entry.command, ...(entry.args ?? [])];
  const matches = (matcher: Matcher): boolean => {
    if ("serverName" in matcher) return matcher.serverName === name;
    if ("serverUrl" in matcher)
      return (
        entry.url !== undefined &&
        [entry.url, expanded(entry.url)].some((url) => matchesWildcards(matcher.serverUrl, url))
      );
    return [words, words.map(expanded)].some((one) =>
      isDeepStrictEqual(one, matcher.serverCommand),
    );
  };
  // Where a list names commands or addresses, a name alone is not enough: anyone can choose a name.
  const admits = (list: ReadonlyArray<Matcher>): boolean => {
    const exact = list.filter(
      (matcher) => (entry.url === undefined ? "serverCommand" : "serverUrl") in matcher,
    );
    return (exact.length > 0 ? exact : list).some(matches);
  };
  const globsOf = (rule: string): ReadonlyArray<string> =>
    spellingsOf(name).flatMap((spelling) =>
      rule === `mcp__${spelling}`
        ? ["*"]
        : globsAfter(`mcp__${spelling}__`, rule.replace(/\(.*/s, "")),
    );
  const isProjectFile = basename(document.path) === ".mcp.json";

  const places = [[], ...claudeProjectKeys(cwd).map((folder) => ["projects", folder])];
  return Result.map(readSettings(context, paths, Settings, places), (found) => [
    ...found.flatMap(({ value, where }) => [
      ...offIf(isProjectFile && value.disabledMcpjsonServers?.includes(name), () =>
        where("disabledMcpjsonServers"),
      ),
      ...offIf(value.disabledMcpServers?.includes(name), () => where("disabledMcpServers")),
      ...offIf(value.deniedMcpServers?.some(matches), () => where("deniedMcpServers")),
      ...offIf(value.allowedMcpServers && !admits(value.allowedMcpServers), () =>
        where("allowedMcpServers"),
      ),
      ...(value.permissions?.deny ?? []).flatMap((rule, index) =>
        globsOf(rule).map((glob) => hidden(glob, where("permissions", "deny", index))),
      ),
    ]),
    ...[...found.map(({ value }) => value.env), environment].flatMap((env) => [
      ...defaultTimeout("connectTimeoutMs", Number(env?.MCP_TIMEOUT)),
      ...defaultTimeout("callTimeoutMs", Number(env?.MCP_TOOL_TIMEOUT)),
      ...([env?.CLAUDE_CODE_MCP_ALLOWLIST_ENV, env?.CLAUDE_CODE_SUBPROCESS_ENV_SCRUB].some(isOn)
        ? [{ _tag: "FewVariables" } as const]
        : []),
    ]),
  ]);
};
