import { isAbsolute } from "node:path";
import * as Record from "effect/Record";
import * as Struct from "effect/Struct";
import type { ConfigDocument } from "../ConfigDocument.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { literal } from "../Variables.ts";
import type { Dialect } from "./Dialect.ts";
import type { ForeignEntry } from "./ForeignEntry.ts";
import { allowingGlob, denyingGlob } from "./ToolPatterns.ts";

/** Rewrites the references in a value that goes to `key` of belay's entry. */
export type Rewrite = (
  value: string | number | boolean,
  ...at: [key: string, inner?: string]
) => string;

type Part = { readonly [Key in keyof ServerEntry]?: ServerEntry[Key] | undefined };

const unlessEmpty = <A extends object>(value: A): A | undefined =>
  Object.values(value).some((inner) => inner !== undefined) ? value : undefined;

const passedOn = (names: ReadonlyArray<string>): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, `\${${name}:-}`]));

export const localPart = (written: ForeignEntry, rewrite: Rewrite): Part => {
  const { command } = written;
  if (command === undefined) return {};
  const nested = typeof command === "object" && "path" in command ? command : undefined;
  const words =
    typeof command === "string"
      ? [command]
      : "path" in command
        ? [command.path, ...(command.args ?? [])]
        : command;
  const [program = "", ...args] = [...words, ...(written.args ?? [])];
  const passed = (written.env_vars ?? []).map((one) => (typeof one === "string" ? one : one.name));
  // Clients take these from the project's folder, and belay from its own file's.
  const inWorkspace = (key: "cwd" | "envFile"): string | undefined => {
    const path = written[key] && rewrite(written[key], key);
    return path === undefined || isAbsolute(path) || /^(~|\$\{)/.test(path)
      ? path
      : `\${workspaceFolder}/${path}`;
  };
  const env = { ...nested?.env, ...written.environment, ...written.env };
  return {
    command: rewrite(program, "command"),
    args: unlessEmpty(args.map((arg) => rewrite(arg, "args"))),
    env: unlessEmpty({
      ...passedOn(passed),
      ...Record.map(env, (value, name) => (value === null ? null : rewrite(value, "env", name))),
    }),
    envFile: inWorkspace("envFile"),
    cwd: inWorkspace("cwd"),
    inheritEnv: written.inheritEnv,
  };
};

/** The client and the file that an entry is of, and its name there. */
interface Origin {
  readonly dialect: Dialect;
  readonly document: ConfigDocument;
  readonly name: string;
}

const oauthOf = (
  written: ForeignEntry,
  url: string,
  { dialect, document }: Origin,
  rewrite: Rewrite,
): ServerEntry["oauth"] => {
  const given = { ...written.auth, ...(typeof written.oauth === "object" ? written.oauth : {}) };
  if (written.oauth === false || given.enabled === false) return false;
  const clientId = given.clientId ?? given.client_id ?? given.CLIENT_ID ?? written.oauthClientId;
  const secret =
    given.clientSecret ?? given.client_secret ?? given.CLIENT_SECRET ?? written.oauthClientSecret;
  const scopes =
    given.scopes ?? given.scope ?? given.oauthScopes ?? written.scopes ?? written.oauthScopes;
  const scopeList = typeof scopes === "string" ? scopes.split(/\s+/).filter(Boolean) : scopes;
  const callbackPort = given.callbackPort ?? given.callback_port;
  // Kiro takes a host and a port alone.
  const redirectUri = (given.redirectUri ?? given.redirect_uri ?? given.callback_url)?.replace(
    /^(?=[\w.]+:\d)/,
    "http://",
  );
  const isRegistered = Boolean(clientId) || callbackPort !== undefined;
  const issuer = given.authorization_server_issuer;
  return unlessEmpty({
    ...(clientId ? { clientId: rewrite(clientId, "oauth") } : {}),
    ...(secret ? { clientSecret: rewrite(secret, "oauth") } : {}),
    ...(scopeList ? { scopes: scopeList.map((scope) => rewrite(scope, "oauth")) } : {}),
    ...(isRegistered ? dialect.signInReturn?.(url, callbackPort, document) : {}),
    ...(redirectUri ? { redirectUri: rewrite(redirectUri, "oauth") } : {}),
    ...(callbackPort ? { callbackPort } : {}),
    ...(issuer ? { issuer } : {}),
    ...Struct.pick(given, ["clientMetadataUrl", "issuer", "account", "assumePkce", "grantType"]),
  });
};

/** The keys for a headers helper. Its references are left for the shell to expand. */
const helperPart = (written: ForeignEntry, url: string, { dialect, name }: Origin): Part => {
  const headersHelper = written.headersHelper ?? written.http_headers_helper;
  if (!headersHelper) return {};
  const env = {
    ...passedOn(written.http_headers_helper_env_vars ?? []),
    ...dialect.helperVariables?.(literal(name), url),
  };
  return { headersHelper, env: unlessEmpty(env), inheritEnv: written.inheritEnv };
};

export const remotePart = (written: ForeignEntry, origin: Origin, rewrite: Rewrite): Part => {
  const address = written.httpUrl ?? written.serverUrl ?? written.url;
  if (address === undefined) return {};
  const url = rewrite(address, "url");
  const fromVariables = Object.entries(written.env_http_headers ?? {}).map(
    ([header, name]): [string, string] => [header, `\${${name}:-}`],
  );
  const bearer = written.bearer_token_env_var;
  return {
    url,
    headers: unlessEmpty({
      ...Record.map(
        Record.filter({ ...written.http_headers, ...written.headers }, (value) => value !== null),
        (value, name) => rewrite(value, "headers", name),
      ),
      ...Object.fromEntries(fromVariables),
      ...(bearer === undefined ? {} : { Authorization: `Bearer \${${bearer}}` }),
    }),
    ...helperPart(written, url, origin),
    oauth: oauthOf(written, address, origin, rewrite),
  };
};

export const typeOf = (written: ForeignEntry, dialect: Dialect): ServerEntry["type"] => {
  const type = written.type ?? written.transport ?? written.transportType;
  const isLocal = written.command !== undefined;
  if (type === "stdio" || type === "local") return isLocal ? undefined : "stdio";
  if (type === "sse") return type;
  if (isLocal) return type && "http";
  if (type === "remote" || (type === "http" && dialect.httpFallsBack)) return undefined;
  return type !== undefined || written.httpUrl !== undefined ? "http" : dialect.untypedUrl;
};

export const toolsPart = (written: ForeignEntry): Part => {
  const { tools = {}, excludeTools } = written;
  const isList = (value: unknown): value is ReadonlyArray<string> => Array.isArray(value);
  const allowLists = [written.includeTools, written.enabled_tools, tools]
    .filter(isList)
    .filter((list) => !list.includes("*"));
  const turnedOff = isList(tools)
    ? []
    : Object.keys(tools).filter((name) => tools[name]?.enabled === false);
  const denied = [
    ...[excludeTools, written.disabledTools, written.disabled_tools, turnedOff]
      .filter(isList)
      .flat()
      .map(denyingGlob),
    // This key is belay's too, so it may be meant as globs.
    ...(excludeTools ?? []),
  ];
  return {
    includeTools: allowLists[0]
      ?.filter((name) => allowLists.every((list) => list.includes(name)))
      .map(allowingGlob),
    excludeTools: unlessEmpty([...new Set(denied)]),
  };
};

const millis = (amount: number | undefined, unitMs: number): number | undefined =>
  amount ? Math.max(1, Math.round(amount * unitMs)) : undefined;

export const timeoutsPart = (written: ForeignEntry, { timeout }: Dialect): Part => {
  const plain = (key: string): number | undefined =>
    timeout?.key === key ? millis(written.timeout, timeout.unitMs) : undefined;
  return {
    connectTimeoutMs:
      written.connectTimeoutMs ??
      millis(written.startup_timeout_sec, 1000) ??
      millis(written.startup_timeout_ms, 1) ??
      plain("connectTimeoutMs"),
    callTimeoutMs:
      written.callTimeoutMs ?? millis(written.tool_timeout_sec, 1000) ?? plain("callTimeoutMs"),
    idleTimeoutMs: written.idleTimeoutMs,
  };
};
