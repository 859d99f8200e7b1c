import * as Command from "effect/cli/Command";

export const ui = Command.make("ui").pipe(
  Command.withDescription("Open the dashboard of the daemon"),
);
