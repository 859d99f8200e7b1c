import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { Tools, withTools } from "../Attach.ts";
import { runtimeFlags } from "../Flags.ts";
import { printJson, printLines } from "../render/Terminal.ts";

/** A shell puts a completion on the command line as it is, and a server chooses its tools' names. */
const PLAIN_WORD = /^[\p{L}\p{N}_][\p{L}\p{N}_.@/+-]*$/u;

const beginning = Argument.String("beginning").pipe(
  Argument.withDescription("Of a server's name, or of server.tool"),
  Argument.withDefault(""),
);

export const names = Command.make("names", { beginning, ...runtimeFlags }, (input) =>
  withTools(
    input,
    Effect.fnUntraced(function* (config) {
      const tools = yield* Tools;
      const servers = [...config.servers.keys()];
      const listed = yield* Effect.forEach(
        servers.filter((server) => input.beginning.startsWith(`${server}.`)),
        (capability) => Effect.orElseSucceed(tools.list("tools", { capability }), () => []),
      );
      const found = [
        ...servers,
        ...listed.flat().map(({ capability, name }) => `${capability}.${name}`),
      ].filter((name) => name.startsWith(input.beginning) && PLAIN_WORD.test(name));
      yield* input.json ? printJson(found) : printLines(found);
    }),
  ),
);
