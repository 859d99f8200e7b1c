import { readdirSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { orNothing } from "../../../internal/OrNothing.ts";
import { realPath } from "../../../native/files/Files.ts";
import { isMac, isWindows } from "../../../native/Platform.ts";
import { type ConfigContext, homeOf, projectFoldersOf } from "../ConfigContext.ts";

export const CLAUDE_ADMIN_FOLDER = isWindows
  ? "C:\\Program Files\\ClaudeCode"
  : isMac
    ? "/Library/Application Support/ClaudeCode"
    : "/etc/claude-code";

export const GEMINI_ADMIN_FOLDER = isWindows
  ? "C:\\ProgramData\\gemini-cli"
  : isMac
    ? "/Library/Application Support/GeminiCli"
    : "/etc/gemini-cli";

interface BaseFolders {
  readonly home: string;
  /** `~/.config` on every system. */
  readonly dotConfig: string;
  /** Where the system keeps applications' settings. */
  readonly applications: string;
  /** `dotConfig`, but on Windows `applications`. */
  readonly tools: string;
  readonly env: ConfigContext["environment"];
}

interface Location {
  /** The user's files, the client's preferred one first. */
  readonly user: (places: BaseFolders) => ReadonlyArray<string | undefined>;
  readonly project: ReadonlyArray<string>;
  /** Paths that are this client's wherever they lie. */
  readonly pattern: RegExp;
}

const packagedClaudes = (localAppData: string | undefined): ReadonlyArray<string> => {
  if (!isWindows || !localAppData) return [];
  return (orNothing(() => readdirSync(`${localAppData}/Packages`)) ?? [])
    .filter((name) => name.startsWith("Claude_"))
    .map((name) => `${localAppData}/Packages/${name}/LocalCache/Roaming`);
};

const inEditors = (applications: string, extension: string, file: string): ReadonlyArray<string> =>
  ["Code", "Code - Insiders", "Cursor", "VSCodium"].map(
    (editor) => `${applications}/${editor}/User/globalStorage/${extension}/settings/${file}`,
  );

const LOCATIONS = {
  "claude-desktop": {
    user: ({ applications, env }) =>
      [...packagedClaudes(env.LOCALAPPDATA), applications].map(
        (folder) => `${folder}/Claude/claude_desktop_config.json`,
      ),
    project: [],
    pattern: /\/claude_desktop_config\.json$/,
  },
  "claude-code": {
    user: ({ home, env }) => [`${env.CLAUDE_CONFIG_DIR || home}/.claude.json`],
    project: [".mcp.json"],
    pattern: /\/(\.claude|\.mcp|managed-mcp)\.json$/,
  },
  cursor: {
    user: ({ home }) => [`${home}/.cursor/mcp.json`],
    project: [".cursor/mcp.json"],
    pattern: /\/\.cursor\/mcp\.json$/,
  },
  vscode: {
    user: ({ applications }) =>
      ["Code", "Code - Insiders"].map((editor) => `${applications}/${editor}/User/mcp.json`),
    project: [".vscode/mcp.json"],
    pattern: /\/(\.vscode|User(\/profiles\/[^/]+)?)\/(mcp|settings)\.json$/,
  },
  copilot: {
    user: ({ home, env }) => [`${env.COPILOT_HOME || `${home}/.copilot`}/mcp-config.json`],
    project: [".github/mcp.json"],
    pattern: /\/(\.copilot\/mcp-config|\.github\/mcp)\.json$/,
  },
  codex: {
    user: ({ home, env }) => [`${env.CODEX_HOME || `${home}/.codex`}/config.toml`],
    project: [".codex/config.toml"],
    pattern: /\.toml$/,
  },
  gemini: {
    user: ({ home, env }) => [`${env.GEMINI_CLI_HOME || home}/.gemini/settings.json`],
    project: [".gemini/settings.json"],
    pattern: /\/\.gemini\/settings\.json$/,
  },
  windsurf: {
    user: ({ home }) => [`${home}/.codeium/windsurf/mcp_config.json`],
    project: [],
    pattern: /\/windsurf\/mcp_config\.json$/,
  },
  devin: {
    user: ({ tools }) => [`${tools}/devin/mcp_config.json`],
    project: [".devin/mcp_config.local.json", ".devin/mcp_config.json"],
    pattern: /\/\.?devin\/mcp_config(\.local)?\.json$/,
  },
  opencode: {
    user: ({ dotConfig, env }) => [
      env.OPENCODE_CONFIG,
      ...[env.OPENCODE_CONFIG_DIR, `${dotConfig}/opencode`].flatMap((folder) =>
        folder ? [`${folder}/opencode.jsonc`, `${folder}/opencode.json`] : [],
      ),
      `${dotConfig}/opencode/config.json`,
    ],
    project: [
      ".opencode/opencode.jsonc",
      ".opencode/opencode.json",
      "opencode.jsonc",
      "opencode.json",
    ],
    pattern: /\/opencode\.jsonc?$/,
  },
  zed: {
    user: ({ tools, applications }) => [
      `${tools}/zed/settings.json`,
      isMac ? `${applications}/Zed/settings.json` : undefined,
    ],
    project: [".zed/settings.json"],
    pattern: /\/\.?zed\/settings\.json$/i,
  },
  cline: {
    user: ({ home, applications, env }) => [
      env.CLINE_MCP_SETTINGS_PATH,
      `${home}/.cline/data/settings/cline_mcp_settings.json`,
      ...inEditors(applications, "saoudrizwan.claude-dev", "cline_mcp_settings.json"),
    ],
    project: [],
    pattern: /\/cline_mcp_settings\.json$/,
  },
  roo: {
    user: ({ applications }) =>
      inEditors(applications, "rooveterinaryinc.roo-cline", "mcp_settings.json"),
    project: [".roo/mcp.json"],
    pattern: /\/(\.roo\/mcp|rooveterinaryinc\.[^/]+\/settings\/mcp_settings)\.json$/,
  },
  kiro: {
    user: ({ home }) => [`${home}/.kiro/settings/mcp.json`],
    project: [".kiro/settings/mcp.json"],
    pattern: /\/\.kiro\/settings\/mcp\.json$/,
  },
} satisfies Record<string, Location>;

export type Client = keyof typeof LOCATIONS;

export const CLIENTS = Object.keys(LOCATIONS) as ReadonlyArray<Client>;

export const userFilesOf = (client: Client, sources: ConfigContext): ReadonlyArray<string> => {
  const { environment: env, cwd } = sources;
  const home = homeOf(sources);
  const dotConfig = env.XDG_CONFIG_HOME || `${home}/.config`;
  const roaming = env.APPDATA || `${home}/AppData/Roaming`;
  const applications = isWindows
    ? roaming
    : isMac
      ? `${home}/Library/Application Support`
      : dotConfig;
  const paths = LOCATIONS[client].user({
    home,
    dotConfig,
    applications,
    tools: isWindows ? roaming : dotConfig,
    env,
  });
  return paths.flatMap((path) => (path ? [resolve(cwd, path)] : []));
};

/** A client's project files. In the home folder, one that is also a user file is left out. */
export const projectFilesOf = (client: Client, sources: ConfigContext): ReadonlyArray<string> => {
  const userFiles = userFilesOf(client, sources).map(realPath);
  return LOCATIONS[client].project
    .map((path) => join(sources.cwd, path))
    .filter((path) => !userFiles.includes(realPath(path)));
};

export const filesOf = (client: Client, sources: ConfigContext): ReadonlyArray<string> => [
  ...projectFilesOf(client, sources),
  ...userFilesOf(client, sources),
];

export const clientAt = (path: string, sources: ConfigContext): Client | undefined =>
  CLIENTS.find((client) => LOCATIONS[client].pattern.test(path.replaceAll(sep, "/"))) ??
  CLIENTS.find((client) => userFilesOf(client, sources).includes(path));

/** The project that a client's file belongs to. For a user's file, that is the working folder. */
export const workspaceOf = (path: string, sources: ConfigContext): string => {
  const client = clientAt(path, sources);
  if (client === undefined || userFilesOf(client, sources).includes(path)) return sources.cwd;
  const ending = LOCATIONS[client].project.find((one) => path.endsWith(join(sep, one)));
  return ending === undefined ? sources.cwd : resolve(path.slice(0, -ending.length));
};

/** The keys that `~/.claude.json` may have a folder's project under. The later one counts. */
export const claudeProjectKeys = (cwd: string): ReadonlyArray<string> =>
  projectFoldersOf(cwd).map((folder) => folder.replaceAll(sep, "/"));
