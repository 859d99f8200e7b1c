import type { OwnedProcess } from "../../native/Processes.ts";
import type { Secrets } from "../../native/Tail.ts";
import { holdsSecret, isSecretUnder } from "../config/SecretSigns.ts";

/** The variables to hide in what a program says: those whose name or form is a secret's. */
export const secretsOf = (env: Readonly<Record<string, string>>): Secrets =>
  Object.fromEntries(
    Object.entries(env).filter(
      // The shell's PWD is a folder, though its name is a password's.
      ([name, value]) => (name !== "PWD" && isSecretUnder(name, value)) || holdsSecret(value),
    ),
  );

/** The end of a program's stderr, without its secrets, as a clause to follow how it ended. */
export const lastWords = (
  { stderr }: OwnedProcess,
  env: Readonly<Record<string, string>>,
): string => {
  const said = stderr.text(secretsOf(env));
  return said === "" ? "" : `, saying ${JSON.stringify(said)}`;
};
