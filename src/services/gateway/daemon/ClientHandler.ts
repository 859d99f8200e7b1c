import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { ClientWarning } from "../../../native/ClientWarning.ts";
import type { StreamTransport } from "../../../native/framing/StreamTransport.ts";
import { redact } from "../../../native/KnownSecrets.ts";
import type { ClientContext, Hello } from "../../../protocol/Daemon.ts";
import { limitPassed } from "../../../protocol/Errors.ts";
import { Limits, limitsWith } from "../../../protocol/Limits.ts";
import { LIST_KINDS } from "../../../protocol/Mcp.ts";
import { absentCaller } from "../../runtime/ClientHandle.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import type { ServedView } from "../../runtime/View.ts";
import { openConfigured } from "../../views/ConfiguredView.ts";
import { handOverAgain, unpackSettings } from "./ClientContext.ts";
import type { Attached, KeptSessions } from "./KeptSessions.ts";
import { hostRelayed } from "./RelayHost.ts";
import type { PackedClient } from "./Relaying.ts";
import { serveCommand } from "./RemoteView.ts";
import { DaemonTiming } from "./Timing.ts";

const attachCommand = Effect.fnUntraced(function* (
  keptSessions: KeptSessions,
  session: string,
  client: ClientContext,
): Effect.fn.Return<Attached<ServedView>, never, Runtime | Scope.Scope> {
  const { cwd, place, edition, variant } = client;
  const renew = Effect.suspend(() => {
    const edited = handOverAgain(client);
    return edited === undefined ? Effect.void : attachCommand(keptSessions, session, edited);
  }).pipe(Effect.asVoid, Effect.scoped, Effect.provideContext(yield* Effect.context<Runtime>()));
  return yield* keptSessions.attach(
    { session, cwd, place, edition, variant, renew, lease: (yield* DaemonTiming).commandLease },
    openConfigured(unpackSettings(client.settings), client),
  );
});

/** Serves a client that has come to use tools, with its own configuration, folder and environment. */
export const handleClient = Effect.fnUntraced(function* (
  transport: StreamTransport,
  hello: Extract<Hello, { readonly session: string }>,
  keptSessions: KeptSessions,
  welcome: () => void,
) {
  const timing = yield* DaemonTiming;
  const { session: sessionId, client } = hello;
  const { cwd, place, edition, variant } = client;
  const config = unpackSettings(client.settings);
  const limits = limitsWith(config.limits);
  const { all } = (yield* Runtime).leases;
  if (!all.has(sessionId) && all.size >= limits.sessions)
    return transport.write({ refusal: limitPassed("sessions", limits).message });

  const holder = { session: sessionId, cwd, place, edition, variant, lease: Duration.zero };
  if (hello.intent === "list") {
    // Before the welcome, after which the client lets go of a shared server that is still starting.
    const { view, continuity, released } = yield* keptSessions.attach(
      holder,
      openConfigured(config, client, { isRelayed: true }),
    );
    welcome();
    const caller = absentCaller({ ...(hello.caller as PackedClient | undefined) });
    const own = view.seenBy({ sessionId, continuity, caller: () => caller });
    const listAll = (capability: string): Effect.Effect<void> =>
      Effect.forEach(LIST_KINDS, (kind) => own.discover(kind, capability, "cached")).pipe(
        Effect.andThen(own.update("instructions", capability)),
        Effect.ignore,
      );
    const listed = Effect.gen(function* () {
      // The client's own copy is only now being stopped.
      yield* Effect.sleep(timing.drain);
      yield* Effect.forEach(config.servers.keys(), listAll);
    });
    return yield* Effect.raceFirst(released, listed);
  }

  welcome();
  if (hello.intent === "serve") {
    const lease = hello.isNamed ? timing.lease : Duration.zero;
    const kept = { ...holder, lease, isRejoining: hello.isRejoining };
    return yield* Effect.provideService(
      hostRelayed(transport, hello, kept, keptSessions),
      Limits,
      limits,
    );
  }
  const warnings = new Set<string>();
  const { view, continuity } = yield* Effect.provideService(
    attachCommand(keptSessions, sessionId, client),
    ClientWarning,
    (message) => warnings.add(redact(message)),
  );
  const own = view.seenBy({ sessionId, continuity, caller: () => undefined });
  yield* serveCommand(transport, own, { sessionId, cwd }, warnings);
}, Effect.scoped);
