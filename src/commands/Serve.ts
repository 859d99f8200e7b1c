import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Stream from "effect/Stream";
import { Timing } from "../actor/Timing.ts";
import * as StreamLink from "../native/StreamLink.ts";
import { ENVELOPE_BYTES, Limits } from "../protocol/Limits.ts";
import { asSentence } from "../protocol/Wording.ts";
import type { Config } from "../services/config/Config.ts";
import * as Gateway from "../services/gateway/Gateway.ts";
import { Belay } from "../services/runtime/Belay.ts";
import type { BelayEvent } from "../services/runtime/Events.ts";
import { runtimeFlags } from "./Flags.ts";
import { describeServers, Shutdown, standalone } from "./Standalone.ts";
import { warn } from "./Terminal.ts";

/** A client shows stderr as the server's log. A failure that repeats is told once. */
const logFailures = (events: Stream.Stream<BelayEvent>): Effect.Effect<void> => {
  const told = new Map<string, string>();
  return Stream.runForEach(events, (event) =>
    Effect.sync(() => {
      if (event._tag !== "CapabilityChanged" || event.error === undefined) return;
      if (told.get(event.capability) === event.error) return;
      told.set(event.capability, event.error);
      warn(`"${event.capability}" failed: ${asSentence(event.error).trimEnd()}`);
    }),
  );
};

const warnOfSetUp = (config: Config): void => {
  if (config.servers.size === 0) warn(describeServers(config));
  for (const [name, server] of config.servers) {
    if (Result.isFailure(server))
      warn(`"${name}" is wrongly configured: ${asSentence(server.failure)}`);
  }
  if (process.stdin.isTTY)
    warn(
      "Waiting for an MCP client on stdin. To try a tool by hand, use belay list and belay call.",
    );
};

export const serve = Command.make("serve", runtimeFlags, (flags) =>
  standalone(
    flags,
    Effect.fnUntraced(function* (config) {
      const belay = yield* Belay;
      const limits = yield* Limits;
      const timing = yield* Timing;
      const { asked } = yield* Shutdown;
      warnOfSetUp(config);
      yield* Effect.forkScoped(logFailures(yield* belay.events));
      const link = yield* StreamLink.make(process.stdin, process.stdout, {
        maxBytes: limits.argumentBytes + ENVELOPE_BYTES,
        skipsNoise: false,
      });
      yield* Gateway.serve(link, {
        sessionId: flags.session ?? "stdio",
        cwd: process.cwd(),
        until: asked,
      });
      // A client that is slow to read its last answers gets a while, unless belay was told to stop.
      const hurried = Effect.delay(asked, timing.exitGrace);
      yield* Effect.timeoutOption(Effect.raceFirst(link.flushed, hurried), timing.drain);
    }, Effect.scoped),
  ),
).pipe(Command.withDescription("Serve all of the servers as one, over MCP on stdio"));
