import * as Result from "effect/Result";
import { isOrdinaryFile } from "../../native/files/Files.ts";
import { canonicalName } from "../../native/Platform.ts";
import type { ConfigContext } from "./ConfigContext.ts";
import type { ServerEntry } from "./ConfigSchema.ts";
import { parseEnvFile } from "./EnvFile.ts";
import { isAmbient, isOrdinary } from "./OrdinaryVariables.ts";
import type { ServerConfig } from "./ServerConfig.ts";
import { type Variables, variablesIn } from "./Variables.ts";

type Environment = ConfigContext["environment"];

/** The signs that Gemini CLI goes by, so that a server of its own loses no variable that it had. */
const SECRET_NAME = /TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT/i;
const SECRET_VALUE = /-----BEGIN |^(https?|ftp|smtp):\/\/[^:\s]*:[^@\s]*@|^(gh[pousr]|github_pat)_/;

/** The variables of an entry that is off or wrong, as far as they can be told. */
export const variablesSetBy = (
  { env = {}, envFile }: ServerEntry,
  variables: Variables,
): Environment => {
  const expand = (text: unknown): string | undefined =>
    Result.getOrUndefined(variables.expand(String(text)));
  const path = envFile && variables.locate(expand(envFile) ?? "");
  const text = path && isOrdinaryFile(path) ? Result.getOrUndefined(variables.read(path)) : "";
  return {
    ...Result.getOrUndefined(parseEnvFile(text ?? "")),
    ...Object.fromEntries(Object.entries(env).map(([name, value]) => [name, expand(value)])),
  };
};

/** Keeps each variable that the configuration gives to some servers from all the others. */
export class Withholding {
  readonly #environment: Environment;
  readonly #inheritable: ReadonlyArray<string>;
  readonly #ordinary: ReadonlyArray<string>;
  readonly #given = new Set<string>();

  constructor(environment: Environment) {
    this.#environment = environment;
    this.#inheritable = Object.keys(environment)
      .filter((name) => environment[name] !== undefined && !isAmbient(name))
      .toSorted();
    this.#ordinary = this.#inheritable.filter((name) => isOrdinary(name, environment[name] ?? ""));
  }

  /** Notes what an entry refers to, and what it sets to the client's own value. Gives those names. */
  note(written: unknown, env: Environment): ReadonlySet<string> {
    const names = [
      ...variablesIn(JSON.stringify(written ?? null)),
      ...Object.keys(env).filter((name) => env[name] === this.#environment[name]),
    ].map(canonicalName);
    for (const name of names) this.#given.add(name);
    return new Set(names);
  }

  /**
   * Once every entry is noted. It names only variables that the server would otherwise get, so that
   * an edit to another entry restarts it only if its environment changes.
   */
  apply(server: ServerConfig, entry: ServerEntry, own: ReadonlySet<string>): ServerConfig {
    const unset = Object.entries(entry.env ?? {}).flatMap(([name, value]) =>
      value === null ? [canonicalName(name)] : [],
    );
    // As `docker run -e NAME` and a shell's `$NAME` do.
    const mentioned = new Set(entry.args?.join(" ").match(/\w+/g));
    const isWithheld = (name: string): boolean =>
      unset.includes(name) || (this.#given.has(name) && !own.has(name) && !mentioned.has(name));
    const isBarred = (name: string): boolean =>
      entry.inheritEnv === "no-secrets" &&
      !this.#ordinary.includes(name) &&
      (SECRET_NAME.test(name) || SECRET_VALUE.test(this.#environment[name] ?? ""));
    const withheldEnv = (server.inheritEnv ? this.#inheritable : this.#ordinary).filter(
      (name) =>
        !Object.hasOwn(server.env ?? {}, name) &&
        (isWithheld(canonicalName(name)) || isBarred(name)),
    );
    return withheldEnv.length === 0 ? server : { ...server, withheldEnv };
  }
}
