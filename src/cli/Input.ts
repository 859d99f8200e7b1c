import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text as readAll } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import { unlessStopped, wrongUsage } from "./Exit.ts";
import { write } from "./render/Terminal.ts";

export const readStdin = unlessStopped(
  Effect.tryPromise({
    try: () => readAll(process.stdin),
    catch: () => wrongUsage("stdin cannot be read."),
  }),
);

/** Prompts for one input. Undefined if the user ends the input, or interrupts. */
export const ask = Effect.fnUntraced(function* (question: string, isPassword: boolean) {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = yield* Effect.acquireRelease(
    Effect.sync(() =>
      createInterface({
        input: process.stdin,
        output: isPassword ? nowhere : process.stderr,
        terminal: true,
      }),
    ),
    (opened) => Effect.sync(() => opened.close()),
  );
  if (isPassword) yield* write(question, process.stderr);
  const answer = yield* Effect.callback<string | undefined>((resume) => {
    const give = (text?: string): void => resume(Effect.succeed(text));
    lines
      .once("close", give)
      .question(question)
      .then(give, () => give());
  });
  if (isPassword) yield* write("\n", process.stderr);
  return answer;
}, Effect.scoped);
