import { basename, dirname, resolve } from "node:path";
import { parseEnv } from "node:util";
import * as Result from "effect/Result";
import type { RemoteAddress } from "../../protocol/RemoteAddress.ts";
import { type ConfigDocument, type Path, readText } from "./ConfigDocument.ts";
import { ServerEntry } from "./ConfigSchema.ts";
import { expandHome, Variables } from "./Variables.ts";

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

export interface Surroundings {
  /** The client's working folder. */
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string | undefined>>;
}

/** Fails with what is wrong, and where. */
export const resolveServer = (
  document: ConfigDocument,
  path: Path,
  surroundings: Surroundings,
): Result.Result<ServerConfig, string> =>
  Result.gen(function* () {
    const wrong = (at: Path, problem: string): Result.Result<never, string> =>
      Result.fail(`${document.where([...path, ...at])}: ${problem}`);
    const repeated = document.repeatedKey(path, 2);
    if (repeated !== undefined) return yield* Result.fail(repeated);
    const entry = yield* document.decode(ServerEntry, path);
    if ((entry.command === undefined) === (entry.url === undefined)) {
      return yield* wrong([], 'it needs either a "command" or a "url"');
    }

    const variables = new Variables(surroundings.environment, surroundings.cwd);
    const expand = (value: string | number | boolean, ...at: Path): Result.Result<string, string> =>
      Result.orElse(variables.expand(String(value)), (name) =>
        wrong(
          at,
          `the variable ${name} is not set. Set it, or give a default, as in \${${name}:-default}`,
        ),
      );
    const besideFile = (location: string): string =>
      resolve(dirname(document.path), expandHome(location));

    if (entry.url !== undefined) {
      const headers: Record<string, string> = {};
      for (const [name, value] of Object.entries(entry.headers ?? {}))
        headers[name] = yield* expand(value, "headers", name);
      const type = entry.type === "stdio" ? undefined : entry.type;
      return {
        ...entry,
        type,
        url: yield* expand(entry.url, "url"),
        headers,
        secrets: variables.secrets,
      };
    }

    let env: Record<string, string> = {};
    if (entry.envFile !== undefined) {
      const file = besideFile(yield* expand(entry.envFile, "envFile"));
      const text = yield* Result.orElse(readText(file), (why) =>
        wrong(["envFile"], `${file} cannot be read: ${why}`),
      );
      env = { ...(parseEnv(text) as Record<string, string>) };
    }
    for (const [name, value] of Object.entries(entry.env ?? {}))
      env[name] = yield* expand(value, "env", name);

    return {
      ...entry,
      command: expandHome(yield* expand(entry.command ?? "", "command")),
      args: yield* Result.all((entry.args ?? []).map((arg, index) => expand(arg, "args", index))),
      env,
      cwd: entry.cwd === undefined ? surroundings.cwd : besideFile(yield* expand(entry.cwd, "cwd")),
      secrets: variables.secrets,
    };
  });

/** Whether a server is a belay that would read this same file, and so start itself without end. */
export const isBelayItself = (
  { command, args, env, cwd }: LocalServer,
  configPath: string,
): boolean => {
  const words = [command, ...args];
  const program = words.findIndex(
    (word) => /^belay(-runtime)?(@.*|\.cmd)?$/.test(basename(word)) || word === process.argv[1],
  );
  if (program === -1 || !words.slice(program + 1).includes("serve")) return false;
  const flag = words.findIndex((word) => /^--config(=|$)/.test(word));
  const named =
    flag === -1 ? env.BELAY_CONFIG : words[flag]?.slice("--config=".length) || words[flag + 1];
  return named === undefined ? env.BELAY_HOME === undefined : resolve(cwd, named) === configPath;
};
