import * as Command from "effect/cli/Command";

export const doctor = Command.make("doctor").pipe(
  Command.withDescription("Check everything, and say how to fix each fault"),
);
