import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type { Sources } from "../../services/config/Config.ts";
import type { ClientFile } from "../../services/config/edit/ClientFiles.ts";
import { answerPath, type Input, inputOf } from "../../services/config/import/Inputs.ts";
import { writeText } from "../../services/config/TextFile.ts";
import { CommandFailed, notSent, orWrongUsage, wrongUsage } from "../Exit.ts";
import { ask } from "../Input.ts";
import { asLine, write } from "../render/Terminal.ts";

const questionOf = ({ question, options, preset }: Input): string =>
  asLine(
    `${question}${options.length > 0 ? ` (${options.join(", ")})` : ""} [${preset ?? "Enter skips it"}]:`,
  ) + " ";

/** Stores an answer to each input that these files' servers wait for: from `--input`, or else from the terminal. */
export const answerInputs = Effect.fnUntraced(function* (
  files: ReadonlyArray<ClientFile>,
  pairs: ReadonlyArray<string>,
  sources: Sources,
): Effect.fn.Return<boolean, CommandFailed> {
  const given = new Map<string, string>();
  for (const pair of pairs) {
    const [, id, value = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (id === undefined) return yield* wrongUsage("Write --input ID=VALUE.");
    given.set(id, value);
  }
  const mayAsk = process.stdin.isTTY && process.stderr.isTTY;
  let hasAnswered = false;
  for (const { document, servers } of files.flatMap(
    ({ content }) => Result.getOrUndefined(content) ?? [],
  )) {
    const users = (id: string): ReadonlyArray<string> =>
      servers.flatMap(({ name, off, unanswered }) =>
        off === undefined && unanswered?.includes(id) ? [name] : [],
      );
    // One that has its answer is changed by `--input` alone.
    const named = [...given.keys()].filter((id) => document.file.text.includes(`\${input:${id}}`));
    for (const id of new Set([...named, ...servers.flatMap(({ unanswered = [] }) => unanswered)])) {
      const input = inputOf(document, id);
      let answer = given.get(id);
      if (answer === undefined && mayAsk && users(id).length > 0) {
        yield* write(
          `${asLine(`${document.path} needs this for ${users(id).join(", ")}:`)}\n`,
          process.stderr,
        );
        const typed = yield* ask(questionOf(input), input.isPassword);
        if (typed === undefined) return yield* notSent("Stopped. No server was imported.");
        answer = typed || input.preset;
      }
      if (answer === undefined) continue;
      const path = answerPath(sources.folders.state, document, id);
      yield* orWrongUsage(writeText(path, { text: `${answer}\n` }));
      hasAnswered = true;
    }
  }
  return hasAnswered;
});
