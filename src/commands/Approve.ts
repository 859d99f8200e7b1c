import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { runtimeFlags } from "./Flags.ts";
import { printJson, printLines } from "./Terminal.ts";

const parameters = {
  target: Argument.String("server[.tool]").pipe(
    Argument.withDescription("Approve its changes, as they were last shown"),
    Argument.optional,
    Argument.map(Option.getOrUndefined),
  ),
  ...runtimeFlags,
};

// Loaded only here, so that other commands start no slower.
const pins = Effect.promise(() => import("./ApprovePins.ts"));

export const approve = Command.make(
  "approve",
  parameters,
  Effect.fnUntraced(function* ({ target, json }) {
    const { data, lines, failure } = yield* (yield* pins).reviewPins(target);
    yield* json
      ? printJson(data)
      : printLines(lines.length > 0 || failure ? lines : ["Nothing waits for you."]);
    if (failure !== undefined) return yield* failure;
  }),
).pipe(
  Command.withDescription("Show and answer what waits for you"),
  Command.withExamples([
    { command: "belay approve" },
    { command: "belay approve files.read_file" },
  ]),
);
