import type { Server } from "node:net";
import * as Effect from "effect/Effect";

/** Runs `listen`, and ends when the server listens. Its later errors, of single connections, are ignored. */
export const untilListening = (server: Server, listen: () => void): Effect.Effect<void, Error> =>
  Effect.callback((resume) => {
    server.on("error", (error) => resume(Effect.fail(error)));
    server.once("listening", () => resume(Effect.void));
    listen();
  });
