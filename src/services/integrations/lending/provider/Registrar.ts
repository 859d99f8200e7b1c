import { randomUUID } from "node:crypto";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../../actor/Timing.ts";
import { keepNewest } from "../../../../internal/Collections.ts";
import { stringifyJson } from "../../../../protocol/json/JsonText.ts";
import type { Tool } from "../../../../protocol/Mcp.ts";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import type { Listed } from "../../../runtime/Snapshot.ts";
import type { View } from "../../../runtime/View.ts";
import { type Dialect, KIND_PREFIX, quoted, Violation } from "../wire/Dialect.ts";
import type { Reply } from "../wire/Frames.ts";
import type { JsonSocket } from "../wire/JsonSocket.ts";
import type { Manifest, Offer } from "../wire/Manifest.ts";
import type { HostSessions } from "./HostSessions.ts";
import { type Offering, toOffers } from "./Offers.ts";
import { LendFailed } from "./Options.ts";

/** The most registrations kept, in case a host never releases them. */
const KEPT_REGISTRATIONS = 64;

const LASTING_REFUSALS = ["invalid_request", "operation_unavailable"];

export interface Terms {
  readonly dialect: Dialect;
  readonly hostPathAccess: Offer["hostPathAccess"];
  readonly services: NonNullable<Manifest["services"]>;
  /** Runs after each registration, with the host's notes. */
  readonly onRegistered: (offering: Offering, notes: ReadonlyArray<string>) => Effect.Effect<void>;
}

export interface Registrar {
  /** Registers the catalog, and again at each change. */
  readonly run: Effect.Effect<never, LinkClosed | LendFailed>;
  readonly find: (registrationId: string) => Offering | undefined;
  readonly forget: (registrationId: string) => void;
  readonly onReply: (reply: Reply) => Violation | undefined;
}

export const make = Effect.fnUntraced(function* (
  link: JsonSocket,
  view: View,
  sessions: HostSessions,
  { dialect, hostPathAccess, services, onRegistered }: Terms,
): Effect.fn.Return<Registrar, never, Scope.Scope> {
  const timing = yield* Timing;
  const registrations = new Map<string, Offering>();
  const isStale = Latch.makeUnsafe(true);
  let awaited: { requestId: string; reply: Deferred.Deferred<Reply> } | undefined;
  let current: string | undefined;
  let registered: string | undefined;
  yield* view.watchLists((kind) => kind === "tools" && isStale.openUnsafe());

  const request = Effect.fnUntraced(function* (operation: string, input: object) {
    const { requestId } = (awaited = { requestId: randomUUID(), reply: Deferred.makeUnsafe() });
    const answered = Deferred.await(awaited.reply);
    link.write({ requestId, operation: KIND_PREFIX + operation, input });
    const reply = yield* Effect.timeoutOrElse(answered, {
      duration: timing.connect,
      orElse: () => new LinkClosed({ reason: "it does not answer a registration" }),
    });
    if (reply.ok) return reply.result.notes ?? [];
    const reason = `the host refused the tools, saying ${quoted(reply.error.message)}`;
    return yield* LASTING_REFUSALS.includes(reply.error.code)
      ? Effect.fail<LendFailed | LinkClosed>(new LendFailed({ why: "refused", reason }))
      : new LinkClosed({ reason });
  });

  const publish = Effect.fnUntraced(function* (offering: Offering) {
    const { offers } = offering;
    const previous = current;
    if (offers.length + services.length === 0) {
      current = undefined;
      return previous ? yield* request("unregister", { registrationId: previous }) : [];
    }
    const registrationId = (current = randomUUID());
    // A call may come before the reply.
    registrations.set(registrationId, offering);
    keepNewest(registrations, KEPT_REGISTRATIONS);
    return yield* request("replace", {
      registrationId,
      offers,
      ...(services.length > 0 && { services }),
    });
  });

  // The protocol has one list for all of a host's sessions, so it has what any of their servers offers.
  const listAll = Effect.gen(function* () {
    const tools = new Map<string, Listed<Tool>>();
    for (const sessionId of [undefined, ...sessions.localIds]) {
      // To list for a session that has been released meanwhile would begin it again.
      if (sessionId !== undefined && !sessions.localIds.includes(sessionId)) continue;
      for (const tool of yield* Effect.orElseSucceed(view.list("tools", { sessionId }), () => []))
        tools.set(JSON.stringify([tool.capability, tool.name]), tool);
    }
    return [...tools.values()];
  });

  const register = Effect.gen(function* () {
    yield* isStale.await;
    isStale.closeUnsafe();
    const tools = yield* listAll;
    const offering = toOffers(dialect, yield* view.capabilities, tools, hostPathAccess);
    const essence = stringifyJson([offering.offers, [...offering.capabilities], offering.notes]);
    if (essence === registered) return;
    const notes = yield* publish(offering);
    registered = essence;
    yield* onRegistered(offering, notes);
    yield* Effect.sleep(timing.relist);
  });

  return {
    run: Effect.forever(register),
    find: (registrationId) => registrations.get(registrationId),
    forget: (registrationId) => void registrations.delete(registrationId),
    onReply: (reply) => {
      const asked = awaited;
      if (reply.requestId !== asked?.requestId)
        return new Violation({ reason: "a reply is to no request" });
      awaited = undefined;
      Deferred.doneUnsafe(asked.reply, Effect.succeed(reply));
      return undefined;
    },
  };
});
