import { canonicalName, type Env } from "../../../native/Platform.ts";
import { isAmbient, isOrdinary } from "../../config/OrdinaryVariables.ts";

// These differ from one terminal to the next, and tell a server nothing.
const INCIDENTAL = /^(_|PWD|OLDPWD|SHLVL|TERM|BELAY_SERVING)$/;

const inheriting = (
  client: Env,
  own: Readonly<Record<string, string>>,
  passes: (name: string, value: string) => boolean,
): Record<string, string> => {
  const replaced = new Set(Object.keys(own).map(canonicalName));
  const inherited = Object.entries(client).filter(
    (pair): pair is [string, string] =>
      pair[1] !== undefined &&
      // With it a server could act as a node, and read every sign-in.
      pair[0] !== "BELAY_CLUSTER_SECRET" &&
      !replaced.has(canonicalName(pair[0])) &&
      (isAmbient(pair[0]) || passes(pair[0], pair[1])),
  );
  return { ...Object.fromEntries(inherited), ...own };
};

export const serverEnvironment = (
  client: Env,
  own: Readonly<Record<string, string>>,
  inheritsAll: boolean,
  withheld: ReadonlyArray<string> = [],
): Record<string, string> =>
  inheriting(
    client,
    own,
    (name, value) => (inheritsAll || isOrdinary(name, value)) && !withheld.includes(name),
  );

/** For belay's own programs, which clients share whatever toolchain or profile each has chosen. */
export const ambientEnvironment = (
  client: Env,
  own: Readonly<Record<string, string>>,
): Record<string, string> => inheriting(client, own, () => false);

/** A key that is equal for two environments if they would start the same server. */
export const environmentKey = (
  env: Readonly<Record<string, string>>,
): ReadonlyArray<readonly [string, string]> =>
  Object.keys(env)
    .filter((name) => !INCIDENTAL.test(name))
    .toSorted()
    .map((name) => [name, env[name] ?? ""]);

/** Carries a client's umask, in octal, along with its variables. */
export const UMASK = "BELAY_UMASK";
