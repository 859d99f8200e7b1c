import { createHash } from "node:crypto";
import type { JsonObject } from "../../../protocol/Json.ts";
import { claudeCodeSettings } from "./ClaudeCodeSettings.ts";
import {
  codexSettings,
  geminiSettings,
  opencodeSettings,
  vscodeSettings,
  zedSettings,
} from "./ClientSettings.ts";
import type { Dialect, Launch, Remote } from "./Dialect.ts";
import type { Client } from "./Locations.ts";
import * as References from "./References.ts";

const container = ["mcpServers"];
const CALL_MILLIS = { key: "callTimeoutMs", unitMs: 1 } as const;
const CALL_SECONDS = { key: "callTimeoutMs", unitMs: 1000 } as const;

export const plainPointer = ({ command, args, env }: Launch): JsonObject => ({
  command,
  args,
  env,
});
const typedPointer = (launch: Launch): JsonObject => ({ type: "stdio", ...plainPointer(launch) });

/** The timeout key of belay's entry, if any server sets one. It is never below the client's default. */
const waiting = (
  { callTimeoutMs }: Launch,
  key: string,
  unitMs: number,
  clientsDefaultMs: number,
): JsonObject =>
  callTimeoutMs === undefined
    ? {}
    : { [key]: Math.ceil(Math.max(callTimeoutMs, clientsDefaultMs) / unitMs) };
const timedPointer = (launch: Launch): JsonObject => ({
  ...plainPointer(launch),
  ...waiting(launch, "timeout", 1000, 60_000),
});

/** Adds references to the variables that belay needs, for clients that pass only named ones. */
const passing = (launch: Launch, reference: (name: string) => string): Launch => ({
  ...launch,
  env: {
    ...Object.fromEntries(launch.variables.map((name) => [name, reference(name)])),
    ...launch.env,
  },
});
const envReference = (name: string): string => `\${env:${name}}`;
const shellReference = (name: string): string => `\${${name}}`;

const untyped = ({ url, headers }: Remote): JsonObject => ({ url, headers });
const httpOnly = (remote: Remote): JsonObject | undefined =>
  remote.type === "http" ? untyped(remote) : undefined;
const withHttpAs =
  (name: string) =>
  (remote: Remote): JsonObject => ({ ...remote, type: remote.type === "http" ? name : "sse" });

const returningTo = (redirectUri: string) => (): { redirectUri: string } => ({ redirectUri });

/** Codex ends the path with a hash of the server's address. */
const codexReturn: Dialect["signInReturn"] = (url, _port, document) => {
  const id = createHash("sha256").update(url).digest().subarray(0, 9).toString("base64url");
  const base = document.valueAt(["mcp_oauth_callback_url"]);
  const port = document.valueAt(["mcp_oauth_callback_port"]);
  return {
    redirectUri: typeof base === "string" ? base : `http://127.0.0.1/callback/${id}`,
    ...(typeof port === "number" && { callbackPort: port }),
  };
};

const windsurf: Dialect = {
  title: "Windsurf",
  container,
  syntax: References.windsurfReferences,
  reference: envReference,
  pointer: (launch) => plainPointer(passing(launch, envReference)),
  remote: ({ url, headers }) => ({ serverUrl: url, headers }),
};

export const DIALECTS: Readonly<Record<Client, Dialect>> = {
  "claude-desktop": {
    title: "Claude Desktop",
    container,
    syntax: References.noReferences,
    hasOtherSettings: true,
    unseen: "which tools are turned off in its settings",
    remote: () => undefined,
  },
  "claude-code": {
    title: "Claude Code",
    container,
    syntax: References.shellReferences,
    timeout: CALL_MILLIS,
    passesEnvironment: true,
    reference: shellReference,
    settings: claudeCodeSettings,
    signInReturn: returningTo("http://localhost/callback"),
    helperVariables: (name, url) => ({
      CLAUDE_CODE_MCP_SERVER_NAME: name,
      CLAUDE_CODE_MCP_SERVER_URL: url,
    }),
    pointer: typedPointer,
  },
  cursor: {
    title: "Cursor",
    container,
    syntax: References.editorReferences,
    unseen: "which servers and tools are turned off in its settings, or by an administrator",
    reference: envReference,
    pointer: (launch) => typedPointer(passing(launch, envReference)),
    remote: untyped,
  },
  vscode: {
    title: "VS Code",
    container: ["servers"],
    syntax: References.editorReferences,
    httpFallsBack: true,
    passesEnvironment: true,
    reference: envReference,
    settings: vscodeSettings,
    signInReturn: returningTo("http://127.0.0.1:33418/"),
    unseen: "which servers and tools are turned off in the editor",
    pointer: typedPointer,
  },
  copilot: {
    title: "Copilot",
    container,
    syntax: References.shellReferences,
    reference: shellReference,
    timeout: CALL_MILLIS,
    pointer: (launch) => ({
      ...typedPointer(passing(launch, shellReference)),
      tools: ["*"],
      ...waiting(launch, "timeout", 1, 60_000),
    }),
    remote: (remote) => ({ ...remote, tools: ["*"] }),
  },
  codex: {
    title: "Codex",
    container: ["mcp_servers"],
    syntax: References.noReferences,
    hasOtherSettings: true,
    untypedUrl: "http",
    mergesEntries: true,
    settings: codexSettings,
    signInReturn: codexReturn,
    remote: ({ type, url, headers }) =>
      type === "http" ? { url, http_headers: headers } : undefined,
    pointer: (launch) => ({
      ...plainPointer(launch),
      env_vars: launch.variables,
      ...waiting(launch, "tool_timeout_sec", 1000, 60_000),
    }),
  },
  gemini: {
    title: "Gemini CLI",
    container,
    syntax: References.geminiReferences,
    hasOtherSettings: true,
    timeout: CALL_MILLIS,
    reference: shellReference,
    passesEnvironment: "no-secrets",
    settings: geminiSettings,
    signInReturn: returningTo("http://localhost/oauth/callback"),
    pointer: (launch) => ({
      ...plainPointer(passing(launch, shellReference)),
      ...waiting(launch, "timeout", 1, 600_000),
    }),
  },
  windsurf,
  devin: { ...windsurf, title: "Devin" },
  opencode: {
    title: "opencode",
    container: ["mcp"],
    syntax: References.opencodeReferences,
    hasOtherSettings: true,
    timeout: { key: "connectTimeoutMs", unitMs: 1 },
    passesEnvironment: true,
    mergesEntries: true,
    reference: (name) => `{env:${name}}`,
    settings: opencodeSettings,
    signInReturn: (_url, port = 19_876) => ({
      redirectUri: `http://127.0.0.1:${port}/mcp/oauth/callback`,
    }),
    pointer: (launch) => {
      // Its one timeout also bounds a call's silence.
      const longest = Math.max(launch.callTimeoutMs ?? 0, launch.connectTimeoutMs ?? 0);
      return {
        type: "local",
        command: [launch.command, ...launch.args],
        environment: launch.env,
        ...(longest > 60_000 && { timeout: longest }),
      };
    },
    remote: (remote) => ({ ...remote, type: "remote" }),
  },
  zed: {
    title: "Zed",
    container: ["context_servers"],
    syntax: References.noReferences,
    hasOtherSettings: true,
    timeout: CALL_SECONDS,
    untypedUrl: "http",
    passesEnvironment: true,
    settings: zedSettings,
    unseen: "which tools each agent profile turns off",
    pointer: timedPointer,
    remote: httpOnly,
  },
  cline: {
    title: "Cline",
    container,
    syntax: References.editorReferences,
    timeout: CALL_SECONDS,
    untypedUrl: "sse",
    reference: envReference,
    pointer: (launch) => timedPointer(passing(launch, envReference)),
    remote: withHttpAs("streamableHttp"),
  },
  roo: {
    title: "Roo Code",
    container,
    syntax: References.rooReferences,
    timeout: CALL_SECONDS,
    reference: envReference,
    pointer: (launch) => timedPointer(passing(launch, envReference)),
    remote: withHttpAs("streamable-http"),
  },
  kiro: {
    title: "Kiro",
    container,
    syntax: References.shellReferences,
    timeout: CALL_MILLIS,
    reference: shellReference,
    signInReturn: returningTo("http://127.0.0.1"),
    unseen: "which variables you have approved in its settings, or the servers of its agents",
    pointer: (launch) => ({
      ...plainPointer(passing(launch, shellReference)),
      ...waiting(launch, "timeout", 1, 120_000),
    }),
    remote: untyped,
  },
};

/** A file with keys that several clients have, so that the unit of its `timeout` is not known. */
export const UNKNOWN_CLIENT: Dialect = {
  title: "another client",
  container,
  syntax: References.ownReferences,
};
