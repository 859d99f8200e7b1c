import { basename, resolve } from "node:path";
import * as Result from "effect/Result";
import { isWebUrl } from "../../native/WebAddress.ts";
import { HEADER_NAME } from "../../protocol/McpHeaders.ts";
import type { RemoteAddress } from "../../protocol/RemoteAddress.ts";
import type { ServerEntry } from "./ConfigSchema.ts";
import { parseEnvFile } from "./EnvFile.ts";
import type { Path } from "./JsonSyntax.ts";
import { realPath } from "./TextFile.ts";
import { expandHome, hasReference, type Surroundings, type Variables } from "./Variables.ts";

type Settings = Omit<ServerEntry, keyof RemoteAddress | "command" | "args" | "env" | "cwd"> & {
  readonly secrets: Readonly<Record<string, string>>;
};

export interface LocalServer extends Settings {
  readonly command: string;
  readonly args: ReadonlyArray<string>;
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
}

/** An entry with its variables expanded and its paths made absolute. */
export type ServerConfig = LocalServer | (Settings & RemoteAddress);

/** What is wrong with an entry, and at which of its keys. */
export interface Fault {
  readonly at: Path;
  readonly problem: string;
}

const fault = (at: Path, problem: string): Result.Result<never, Fault> =>
  Result.fail({ at, problem });

const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;

const checkUrl = (text: string): Result.Result<void, Fault> => {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || !isWebUrl(url))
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
    for (const [name, written] of Object.entries(entry.headers ?? {})) {
      const value = (yield* expand(written, "headers", name)).trim();
      if (!HEADER_VALUE.test(value))
        return yield* fault(
          ["headers", name],
          `the header ${name} has a line end or another character that HTTP forbids`,
        );
      if (value !== "") headers[name] = value;
    }
    const address = { url, headers, type: entry.type === "stdio" ? undefined : entry.type };
    if (!entry.oauth) return address;

    const { clientId = "", clientSecret = "", scopes } = entry.oauth;
    const oauth = {
      ...entry.oauth,
      clientId: (yield* expand(clientId, "oauth", "clientId")) || undefined,
      clientSecret: (yield* expand(clientSecret, "oauth", "clientSecret")) || undefined,
      scopes:
        scopes && (yield* Result.all(scopes.map((scope) => expand(scope, "oauth", "scopes")))),
    };
    return { ...address, oauth };
  });

export const resolveServer = (
  entry: ServerEntry,
  variables: Variables,
  surroundings: Surroundings,
): Result.Result<ServerConfig, Fault> =>
  Result.gen(function* () {
    const expand: Expand = (value, ...at) =>
      Result.orElse(variables.expand(String(value)), (problem) => fault(at, problem));

    if (entry.url !== undefined) {
      const address = yield* resolveAddress(entry, expand);
      const clientSecret = address.oauth ? address.oauth.clientSecret : undefined;
      const secrets = { ...(clientSecret && { clientSecret }), ...variables.secrets };
      const { headers: _headers, type: _type, ...settings } = entry;
      return { ...settings, ...address, secrets };
    }

    let env: Record<string, string> = {};
    if (entry.envFile !== undefined) {
      const path = variables.locate(yield* expand(entry.envFile, "envFile"));
      env = yield* variables.read(path).pipe(
        Result.flatMap((text) =>
          Result.mapError(parseEnvFile(text), (line) => `${path}:${line} is not NAME=VALUE`),
        ),
        Result.orElse((why) => fault(["envFile"], why)),
      );
      Object.assign(variables.secrets, env);
    }
    for (const [name, value] of Object.entries(entry.env ?? {}))
      env[name] = yield* expand(value, "env", name);

    return {
      ...entry,
      command: expandHome(yield* expand(entry.command ?? "", "command"), surroundings),
      args: yield* Result.all((entry.args ?? []).map((arg, index) => expand(arg, "args", index))),
      env,
      cwd:
        entry.cwd === undefined
          ? surroundings.cwd
          : variables.locate(yield* expand(entry.cwd, "cwd")),
      secrets: variables.secrets,
    };
  });

/** Whether a server is the user's own belay, or one that would read this same file. */
export const isBelayItself = (
  {
    command = "",
    args = [],
    env = {},
    cwd = ".",
  }: Pick<ServerEntry, "command" | "args" | "env" | "cwd">,
  own: { readonly path: string; readonly home: string },
): boolean => {
  const words = [command, ...args.map(String)];
  if (!runsBelayServe({ command, args })) return false;
  const flag = words.findIndex((word) => /^--config(=|$)/.test(word));
  const named =
    flag === -1 ? env.BELAY_CONFIG : words[flag]?.slice("--config=".length) || words[flag + 1];
  return named === undefined
    ? (env.BELAY_HOME ?? own.home) === own.home
    : resolve(cwd, String(named)) === own.path;
};

/** Whether a server is `belay serve`, on whatever file. */
export const runsBelayServe = ({
  command = "",
  args = [],
}: Pick<ServerEntry, "command" | "args">): boolean => {
  const words = [command, ...args.map(String)];
  const script = process.argv[1] ?? "belay";
  const program = words.findIndex(
    (word) =>
      /^belay(-runtime)?(@.*|\.cmd)?$/.test(basename(word)) ||
      [script, realPath(script)].includes(word),
  );
  return program !== -1 && words.slice(program + 1).includes("serve");
};
