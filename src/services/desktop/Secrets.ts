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
