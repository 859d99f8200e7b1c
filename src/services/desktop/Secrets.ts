import type { OwnedProcess } from "../../native/Processes.ts";
import { secretsAmong } from "../config/SecretSigns.ts";

/** The end of a program's stderr, without its secrets, as a clause to follow how it ended. */
export const lastWords = (
  { stderr }: OwnedProcess,
  env: Readonly<Record<string, string>>,
): string => {
  const said = stderr.text(secretsAmong(env));
  return said === "" ? "" : `, saying ${JSON.stringify(said)}`;
};
