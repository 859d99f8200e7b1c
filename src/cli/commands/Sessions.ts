import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { counted } from "../../internal/Format.ts";
import { askRunning, overview } from "../Control.ts";
import { runtimeFlags, word } from "../Flags.ts";
import { asLine, printJson, printTable, report } from "../render/Terminal.ts";

const { json } = runtimeFlags;

export const sessions = Command.make(
  "sessions",
  { json },
  Effect.fnUntraced(function* (flags) {
    const all = (yield* overview)?.sessions ?? [];
    if (flags.json) return yield* printJson(all);
    const rows = all.map(({ name, client = "-", connections, calls, releasedInMs, cwd }) => [
      name,
      client,
      String(connections),
      String(calls),
      releasedInMs === null ? "-" : `${Math.ceil(releasedInMs / 60_000)} min`,
      cwd,
    ]);
    yield* printTable(
      "SESSION, CLIENT, CONNECTIONS, CALLS, ENDS IN, FOLDER",
      rows,
      "There are no sessions.",
    );
  }),
);

const stopping = <Verb extends "abort" | "release">(verb: Verb, done: string) =>
  Command.make(
    verb,
    {
      name: word("session", "As belay sessions shows it"),
      json,
    },
    (flags) =>
      Effect.flatMap(askRunning(verb, { name: flags.name }), ({ name, calls }) =>
        report(flags.json, { name, interruptedCalls: calls }, [
          `${done} ${asLine(name)}, with ${counted(calls, "call")} in flight.`,
        ]),
      ),
  );

export const abort = stopping("abort", "Aborted");

export const release = stopping("release", "Released");
