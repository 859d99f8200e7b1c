import { join } from "node:path";
import { sha256 } from "../../../internal/Digest.ts";
import { isObject } from "../../../protocol/Json.ts";
import type { ConfigDocument } from "../ConfigDocument.ts";

// VS Code asks once for each `${input:id}`, and keeps the answer where no other program can read it.

export interface Input {
  readonly id: string;
  readonly question: string;
  readonly isPassword: boolean;
  readonly preset: string | undefined;
  readonly options: ReadonlyArray<string>;
}

/** The file in which belay keeps the user's answer to an input. */
export const answerPath = (stateFolder: string, { path }: ConfigDocument, id: string): string =>
  join(
    stateFolder,
    "secrets",
    `input.${id.replace(/[^\w-]/g, "_").slice(0, 60)}.${sha256(`${path}\0${id}`).slice(0, 12)}`,
  );

const textOf = (value: unknown): string | undefined =>
  typeof value === "string" ? value : undefined;

/** An input as its file declares it. One that is not declared may well be a password. */
export const inputOf = (document: ConfigDocument, id: string): Input => {
  const declared = [document.valueAt(["inputs"]), document.valueAt(["mcp", "inputs"])]
    .flat()
    .filter(isObject)
    .find((one) => one.id === id);
  return {
    id,
    question: textOf(declared?.description) ?? id,
    isPassword: declared === undefined || declared.password === true,
    preset: textOf(declared?.default),
    options: [declared?.options]
      .flat()
      .flatMap((one) => textOf(isObject(one) ? one.value : one) ?? []),
  };
};
