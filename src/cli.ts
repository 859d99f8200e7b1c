import { fileURLToPath } from "node:url";
import * as NodeServices from "@effect/platform-node/NodeServices";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { Shutdown } from "./cli/Exit.ts";
import { main } from "./cli/Main.ts";
import { EntryPoint } from "./native/process/DaemonProcess.ts";

const stopping = Latch.makeUnsafe(false);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
  process.on(signal, () => stopping.openUnsafe());

// A reader that has gone is the reader's business.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// If the event loop ran dry while the command was waiting, Node would exit as if all were well.
setInterval(() => {}, 2 ** 30);

void main(process.argv.slice(2))
  .pipe(
    Effect.provideService(Shutdown, { asked: stopping.await }),
    Effect.provideService(EntryPoint, fileURLToPath(import.meta.url)),
    Effect.provide(NodeServices.layer),
    Effect.runPromise,
  )
  .then((exitCode) => process.exit(exitCode));
