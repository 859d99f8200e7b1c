import * as Command from "effect/cli/Command";

export const lend = Command.make("lend").pipe(
  Command.withDescription("Lend these tools to an agent that runs elsewhere"),
);
