import * as Command from "effect/cli/Command";

export const cursor = Command.make("cursor").pipe(
  Command.withDescription("Answer a Cursor agent stream on stdio"),
);
