import { randomUUID } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Timing } from "../../../../actor/Timing.ts";
import { asSentence, counted, cutTo } from "../../../../internal/Format.ts";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import type { Lifecycle } from "../../../runtime/Runtime.ts";
import type { View } from "../../../runtime/View.ts";
import { describeEnd } from "../Link.ts";
import { FRAME_BYTES, SIGN_IN } from "../wire/Dialect.ts";
import type { SocketEnd } from "../wire/JsonSocket.ts";
import { dial, parseAddress } from "./Address.ts";
import { greet, serveHost } from "./Connection.ts";
import { HostSessions } from "./HostSessions.ts";
import { LendFailed, type LendOptions } from "./Options.ts";
import type { Terms } from "./Registrar.ts";

export const keepLending = Effect.fnUntraced(function* (
  belay: View & Pick<Lifecycle, "releaseSession">,
  options: LendOptions,
): Effect.fn.Return<never, LendFailed> {
  const timing = yield* Timing;
  const address = yield* Effect.fromResult(parseAddress(options));
  const { instanceId = randomUUID() } = options;
  if (instanceId === "" || instanceId.length > 128)
    return yield* new LendFailed({
      why: "options",
      reason: "an instanceId takes 1 to 128 characters",
    });
  const dialect = options.maka === true ? "maka" : "belay";
  const sessions = new HostSessions(belay);
  let lastNotes: ReadonlyArray<string> = [];
  let lastComplaint: string | undefined;

  // Epoch 39 takes neither services nor paths from a lender that comes with a token.
  const isConfined = dialect === "maka" && address._tag === "Web";
  const settings: Terms = {
    dialect,
    hostPathAccess: options.useHostFolder === true && !isConfined ? "cwd" : "none",
    services: options.signIn === false || isConfined ? [] : [SIGN_IN],
    onRegistered: Effect.fnUntraced(function* ({ offers, capabilities, notes: own }, ofHost) {
      const heard = ofHost.slice(0, 64).map((note) => cutTo(note, 400).replace(/\s+/g, " "));
      const notes = [...own, ...heard.map((note) => `The host says: ${note}`)];
      for (const note of notes) if (!lastNotes.includes(note)) yield* Effect.logWarning(note);
      lastNotes = notes;
      lastComplaint = undefined;
      const count = offers.reduce((sum, { tools }) => sum + tools.length, 0);
      const names = count === 0 ? "" : `: ${[...capabilities.keys()].join(", ")}`;
      yield* Effect.logInfo(`Lending ${counted(count, "tool")} to ${address.shown}${names}.`);
    }),
  };

  const connect = greet(dial(address, FRAME_BYTES[dialect]), dialect, instanceId).pipe(
    Effect.timeoutOrElse({
      duration: timing.connect,
      orElse: () => new LinkClosed({ reason: "it does not answer" }),
    }),
  );

  const serveOnce = Effect.gen(function* () {
    const greeted = yield* connect;
    yield* sessions.meet(greeted.hostEpoch);
    return yield* serveHost(greeted, belay, sessions, settings);
  }).pipe(
    Effect.scoped,
    Effect.ensuring(options.keepSessions === true ? Effect.void : sessions.releaseAll),
  );

  // A failure that repeats is told once.
  const complain = (end: SocketEnd): Effect.Effect<void> => {
    const complaint = `No link to ${address.shown}: ${asSentence(describeEnd(end))} Trying again.`;
    return complaint === lastComplaint
      ? Effect.void
      : Effect.logWarning((lastComplaint = complaint));
  };

  /** Runs one link. It succeeds if the link lasted, which resets the backoff. */
  const attempt = Effect.gen(function* () {
    const startedMs = yield* Clock.currentTimeMillis;
    const end = yield* Effect.flip(serveOnce);
    if (end._tag === "LendFailed") return yield* end;
    yield* complain(end);
    const lastedMs = (yield* Clock.currentTimeMillis) - startedMs;
    if (lastedMs < Duration.toMillis(timing.keepAlive)) return yield* end;
  });

  return yield* attempt.pipe(
    Effect.retry({ schedule: timing.restart, while: ({ _tag }) => _tag !== "LendFailed" }),
    Effect.catchTag(["LinkClosed", "Violation"], () => Effect.sleep(timing.restartWait)),
    Effect.forever,
    Effect.ensuring(sessions.releaseAll),
  );
});
