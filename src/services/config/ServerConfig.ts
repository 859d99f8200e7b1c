import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import { isWebUrl } from "../../native/socket/WebAddress.ts";
import { HEADER_NAME, HEADER_VALUE } from "../../protocol/McpHeaders.ts";
import { machineClientOf, type RemoteAddress } from "../../protocol/RemoteAddress.ts";
import { type ConfigContext, expandHome, withHomeReferences } from "./ConfigContext.ts";
import type { ServerEntry } from "./ConfigSchema.ts";
import { parseEnvFile } from "./EnvFile.ts";
import { isAmbient } from "./OrdinaryVariables.ts";
import { faultOfSandbox, resolveSandbox, type SandboxOptions } from "./SandboxConfig.ts";
import type { Path } from "./Syntax.ts";
import { hasReference, type Variables } from "./Variables.ts";

type Settings = Omit<
  ServerEntry,
  keyof RemoteAddress | "command" | "args" | "env" | "cwd" | "inheritEnv" | "sandbox"
> & {
  readonly secrets: Readonly<Record<string, string>>;
};

/** What a local server, or a remote one's `headersHelper`, is started with. */
export interface ProcessSetting {
  readonly env: Readonly<Record<string, string>>;
  readonly inheritEnv?: boolean;
  readonly cwd: string;
  /** The client's working folder. */
  readonly project: string;
  /** The entry names its `cwd`. */
  readonly hasFixedCwd: boolean;
  /** Variables of the client's that it does not inherit, such as those that only other servers are given. */
  readonly withheldEnv?: ReadonlyArray<string> | undefined;
}

export interface LocalServer extends Settings, ProcessSetting {
  readonly command: string;
  readonly args: ReadonlyArray<string>;
  readonly sandbox?: SandboxOptions;
}

/** An entry with its variables expanded and its paths made absolute. */
export type ServerConfig = LocalServer | (Settings & RemoteAddress & Partial<ProcessSetting>);

/** What is wrong with an entry, and at which of its keys. */
export interface Fault {
  readonly at: Path;
  readonly problem: string;
}

const fault = (at: Path, problem: string): Result.Result<never, Fault> =>
  Result.fail({ at, problem });

const checkUrl = (text: string): Result.Result<void, Fault> => {
  const url = URL.parse(text);
  if (url === null || !isWebUrl(url))
    return fault(["url"], "its address must be a URL that starts with http:// or https://");
  return Result.void;
};

/** All that can be judged before variables are expanded. */
export const checkEntry = (entry: ServerEntry): Result.Result<void, Fault> => {
  const { command, url, type, headers = {} } = entry;
  if ((command === undefined) === (url === undefined))
    return fault([], 'it needs either a "command" or a "url"');
  if (type !== undefined && (type === "stdio") !== (url === undefined))
    return fault(
      ["type"],
      `its "type" does not fit a server with a "${url === undefined ? "command" : "url"}"`,
    );
  const client = machineClientOf({ url: "", oauth: entry.oauth });
  if (client && !(client.clientId && (client.clientSecret || client.privateKey)))
    return fault(
      ["oauth"],
      'client credentials need a "clientId" and a "clientSecret" or "privateKey"',
    );
  const ofSandbox = faultOfSandbox(entry.sandbox);
  if (ofSandbox !== undefined) return fault(["sandbox"], ofSandbox);
  if (entry.sandbox && url !== undefined)
    return fault(["sandbox"], 'only a server with a "command" can have a sandbox');
  if (entry.headersHelper !== undefined && url === undefined)
    return fault(["headersHelper"], 'only a server with a "url" has headers');
  if (Object.keys(headers).some((name) => !HEADER_NAME.test(name)))
    return fault(
      ["headers"],
      "the name of a header has a space, a colon or another mark that HTTP forbids",
    );
  return url === undefined || hasReference(url) ? Result.void : checkUrl(url);
};

type Expand = (value: string | number | boolean, ...at: Path) => Result.Result<string, Fault>;

const resolveAddress = (entry: ServerEntry, expand: Expand): Result.Result<RemoteAddress, Fault> =>
  Result.gen(function* () {
    const url = yield* expand(entry.url ?? "", "url");
    yield* checkUrl(url);
    const headers: Record<string, string> = {};
    for (const [name, text] of Object.entries(entry.headers ?? {})) {
      const value = (yield* expand(text, "headers", name)).trim();
      if (!HEADER_VALUE.test(value))
        return yield* fault(
          ["headers", name],
          `the header ${name} has a line end or another character that HTTP forbids`,
        );
      if (value !== "") headers[name] = value;
    }
    const address = { url, headers, type: entry.type === "stdio" ? undefined : entry.type };
    if (!entry.oauth) return address;

    const written = entry.oauth;
    const textAt = (
      key: Exclude<keyof typeof written, "scopes" | "callbackPort" | "assumePkce" | "grantType">,
    ): Result.Result<string | undefined, Fault> =>
      Result.map(expand(written[key] ?? "", "oauth", key), (text) => text || undefined);
    const { scopes } = written;
    const oauth = {
      ...written,
      clientId: yield* textAt("clientId"),
      clientSecret: yield* textAt("clientSecret"),
      privateKey: yield* textAt("privateKey"),
      clientMetadataUrl: yield* textAt("clientMetadataUrl"),
      redirectUri: yield* textAt("redirectUri"),
      issuer: yield* textAt("issuer"),
      account: yield* textAt("account"),
      scopes:
        scopes && (yield* Result.all(scopes.map((scope) => expand(scope, "oauth", "scopes")))),
    };
    return { ...address, oauth };
  });

const resolveSetting = (
  entry: ServerEntry,
  expand: Expand,
  variables: Variables,
  sources: ConfigContext,
): Result.Result<ProcessSetting, Fault> =>
  Result.gen(function* () {
    let env: Record<string, string> = {};
    if (entry.envFile !== undefined) {
      const path = variables.locate(yield* expand(entry.envFile, "envFile"));
      env = yield* variables.read(path).pipe(
        Result.flatMap((text) =>
          Result.mapError(
            parseEnvFile(text),
            (line) => `${path}:${line} is not NAME=VALUE, or its quotes do not match`,
          ),
        ),
        Result.orElse((why) => fault(["envFile"], why)),
      );
      Object.assign(variables.secrets, env);
    }
    for (const [name, value] of Object.entries(entry.env ?? {}))
      if (value === null) delete env[name];
      else env[name] = yield* expand(value, "env", name);
    return {
      env,
      ...(entry.inheritEnv !== undefined && { inheritEnv: entry.inheritEnv !== false }),
      cwd:
        entry.cwd === undefined ? sources.cwd : variables.locate(yield* expand(entry.cwd, "cwd")),
      project: sources.cwd,
      hasFixedCwd: entry.cwd !== undefined,
    };
  });

/** The shell expands a helper's variables, so it is given those that its line names. */
const variablesOfHelper = ({ headersHelper = "" }: ServerEntry): ReadonlyArray<string> =>
  Array.from(headersHelper.matchAll(/(?<=\$\{?|%)[A-Za-z_]\w*/g), ([name]) => name).filter(
    (name) => !isAmbient(name),
  );

export const resolveServer = (
  entry: ServerEntry,
  variables: Variables,
  sources: ConfigContext,
): Result.Result<ServerConfig, Fault> =>
  Result.gen(function* () {
    const expand: Expand = (value, ...at) =>
      Result.orElse(variables.expand(String(value)), (problem) => fault(at, problem));
    const settings = Struct.omit(entry, ["headers", "type", "env", "cwd", "inheritEnv", "sandbox"]);

    if (entry.url !== undefined) {
      const address = yield* resolveAddress(entry, expand);
      const named = variablesOfHelper(entry)
        .filter((name) => Object.hasOwn(sources.environment, name))
        .map((name) => [name, `\${${name}}`]);
      const withNamed = { ...entry, env: { ...Object.fromEntries(named), ...entry.env } };
      const setting =
        entry.headersHelper === undefined
          ? undefined
          : yield* resolveSetting(withNamed, expand, variables, sources);
      const clientSecret = address.oauth ? address.oauth.clientSecret : undefined;
      const secrets = { ...(clientSecret && { clientSecret }), ...variables.secrets };
      return { ...settings, ...address, ...setting, secrets };
    }

    const setting = yield* resolveSetting(entry, expand, variables, sources);
    const args = withHomeReferences(entry.command ?? "", entry.args ?? []);
    return {
      ...settings,
      ...Struct.pick(entry, ["type"]),
      ...(entry.sandbox && {
        sandbox: yield* Result.orElse(resolveSandbox(entry.sandbox, variables), (why) =>
          fault(["sandbox"], why),
        ),
      }),
      ...setting,
      command: expandHome(yield* expand(entry.command ?? "", "command"), sources),
      args: yield* Result.all(args.map((arg, index) => expand(arg, "args", index))),
      secrets: variables.secrets,
    };
  });
