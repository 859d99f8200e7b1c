import * as Command from "effect/cli/Command";

export const approve = Command.make("approve").pipe(
  Command.withDescription("Show and answer what waits for you"),
);
