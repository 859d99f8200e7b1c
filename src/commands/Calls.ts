import * as Command from "effect/cli/Command";

export const calls = Command.make("calls").pipe(
  Command.withDescription("Show the journal of calls"),
);
