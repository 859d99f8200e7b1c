import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { openBackend, serve } from "./native/desktop/Serve.ts";

const stopping = Latch.makeUnsafe(false);
const stop = (): void => {
  stopping.openUnsafe();
  // A library that is stuck must not keep the token.
  setTimeout(() => process.kill(process.pid, "SIGKILL"), 2000);
};
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);
process.stdin.on("end", stop).on("error", stop);
process.stdout.on("error", stop);
process.stderr.on("error", () => {});

await serve(openBackend(process.argv[2]), process.stdin, process.stdout).pipe(
  Effect.raceFirst(stopping.await),
  Effect.scoped,
  Effect.runPromise,
);
process.exit(0);
