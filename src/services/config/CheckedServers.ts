import { win32 } from "node:path";
import type { ServerEntry } from "./ConfigSchema.ts";

/** A server whose code keeps nothing for one client, and uses neither its folder nor roots. */
export interface CheckedServer {
  readonly registry: "npm" | "pypi";
  readonly name: string;
  /** The release that was read. With none, its repository was. */
  readonly version?: string;
  /** All the variables that the server reads, besides ambient ones. It treats empty as unset. */
  readonly variables: ReadonlyArray<string>;
  /** All of its arguments, each followed by a line end. By default it has none. */
  readonly args?: RegExp;
  /** A variable that has to name a file in full. */
  readonly file?: string;
}

// docs/configuration.md says how each was checked, and test/real runs those that can be installed.
export const CHECKED_SERVERS: ReadonlyArray<CheckedServer> = [
  {
    registry: "npm",
    name: "@modelcontextprotocol/server-github",
    version: "2025.4.8",
    variables: ["GITHUB_PERSONAL_ACCESS_TOKEN"],
  },
  {
    registry: "npm",
    name: "@modelcontextprotocol/server-gitlab",
    version: "2025.4.25",
    variables: ["GITLAB_PERSONAL_ACCESS_TOKEN", "GITLAB_API_URL"],
  },
  {
    registry: "npm",
    name: "@modelcontextprotocol/server-google-maps",
    version: "0.6.2",
    variables: ["GOOGLE_MAPS_API_KEY"],
  },
  {
    registry: "npm",
    name: "@modelcontextprotocol/server-memory",
    version: "2026.8.31",
    variables: ["MEMORY_FILE_PATH"],
    // Otherwise its file lies beside its code, which npx looks for in the project first.
    file: "MEMORY_FILE_PATH",
  },
  {
    registry: "npm",
    name: "@modelcontextprotocol/server-slack",
    version: "2025.4.25",
    variables: ["SLACK_BOT_TOKEN", "SLACK_TEAM_ID", "SLACK_CHANNEL_IDS"],
  },
  {
    registry: "npm",
    name: "@perplexity-ai/mcp-server",
    version: "1.2.1",
    variables: ["API_KEY", "BASE_URL", "PROXY", "TIMEOUT_MS", "LOG_LEVEL"].map(
      (name) => `PERPLEXITY_${name}`,
    ),
  },
  {
    registry: "pypi",
    name: "mcp-server-fetch",
    version: "2025.4.7",
    variables: [],
    args: /^((--ignore-robots-txt|--(user-agent|proxy-url)[=\n].*)\n)*$/,
  },
  {
    registry: "pypi",
    name: "mcp-server-time",
    variables: [],
    args: /^(--local-timezone[=\n].*\n)?$/,
  },
];

const LAUNCHERS = {
  npm: /^(cmd\n\/c\n)?(npx\n((-y|--yes|-q|--quiet)\n)*|bunx\n|pnpm\ndlx\n)/,
  pypi: /^(cmd\n\/c\n)?(uvx\n|pipx\nrun\n)/,
};

const FULL_PATH = /^([\\/]|[A-Za-z]:[\\/]|\$\{(userHome|HOME)\})/;

/** The checked server that an entry starts, if it starts one in a way that was checked. */
export const checkedServerOf = (entry: ServerEntry): CheckedServer | undefined => {
  const { command = "", args = [], env = {}, envFile } = entry;
  const program = win32.basename(command).replace(/\.(cmd|exe)$/i, "");
  const line = `${[program, ...args].join("\n")}\n`;
  return CHECKED_SERVERS.find(
    ({ registry, name, version = "latest", variables, file, ...rest }) => {
      const launcher = LAUNCHERS[registry].exec(line)?.[0];
      if (launcher === undefined || envFile !== undefined) return false;
      const [spec = "", ...own] = line.slice(launcher.length).split("\n");
      return (
        [name, `${name}@latest`, `${name}@${version}`, `${name}==${version}`].includes(spec) &&
        (rest.args ?? /^$/).test(own.join("\n")) &&
        Object.keys(env).every((variable) => variables.includes(variable)) &&
        (file === undefined || FULL_PATH.test(String(env[file])))
      );
    },
  );
};
