import { Effect, Layer } from "effect";
import { it } from "@effect/vitest";
import { expect } from "vitest";
import { Timing } from "../../src/index.ts";
import { Processes } from "../../src/native/process/Processes.ts";
import * as ProcessTransport from "../../src/services/capabilities/mcp/ProcessTransport.ts";

const reasonAfter = (script, timing) =>
  ProcessTransport.make(
    { command: "sh", args: ["-c", script], cwd: "/", env: process.env },
    {},
  ).pipe(
    Effect.flatMap((link) => Effect.flip(link.read)),
    Effect.map(({ reason }) => reason),
    Effect.scoped,
    Effect.provide(Layer.provideMerge(Processes.layer, Timing.layer(timing))),
  );

it.live("a server that closes its output and is slow to exit is reported with its exit code", () =>
  Effect.gen(function* () {
    expect(yield* reasonAfter("exec >&-; sleep 0.3; exit 5", { stdinGrace: "30 seconds" })).toBe(
      "it exited with code 5",
    );
  }),
);

it.live("a server that closes its output and stays is not waited for", () =>
  Effect.gen(function* () {
    expect(yield* reasonAfter("exec sleep 600 >&-", {})).toBe("it closed its output");
  }),
);
