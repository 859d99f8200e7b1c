import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { CallError } from "../../../protocol/Errors.ts";
import { LIST_KINDS, type ListKind } from "../../../protocol/Mcp.ts";
import type { Provider, SessionContext } from "../../runtime/Capability.ts";
import type { Instance, Running } from "./Instance.ts";
import type { ServerSession } from "./ServerSession.ts";
import type { SharedServer } from "./SharedServer.ts";

/** How many slow starts mark a server as slow. The first may have been a download. */
const SLOW_STARTS = 2;

/** How one entry gets at its server. */
interface Access {
  readonly isShared: boolean;
  readonly enter: (session: SessionContext) => Effect.Effect<ServerSession, CallError>;
  readonly lease: (instance: Instance) => Effect.Effect<Running, CallError, Scope.Scope>;
  readonly connectFor: (
    state: ServerSession,
    prepare: (connection: Running) => Effect.Effect<void, CallError>,
  ) => Effect.Effect<Running, CallError, Scope.Scope>;
  /** The scope of what this entry shows to sessions. It closes with the entry. */
  readonly listScope: Scope.Scope;
}

type Lookup = Required<Pick<Provider, "discover" | "update">>;

/** Decides when a list can come from the cache, and when the server has to be started or asked. */
export const lookUp = (
  server: SharedServer,
  { isShared, enter, lease, connectFor, listScope }: Access,
): Lookup => {
  /** Lists the common instance. A session may take that over, and end it, before it has answered. */
  const listCommon: Provider["discover"] = (kind, freshness) =>
    Effect.suspend(() => {
      const instance = server.common();
      const afresh = freshness === "current" && instance.running() !== undefined;
      const listed = Effect.flatMap(lease(instance), (connection) =>
        connection.listed(kind, afresh),
      );
      return Effect.flatMap(Effect.raceFirst(Effect.scoped(listed), instance.ended), () =>
        server.broadcaster.lists[kind] || instance === server.common()
          ? Effect.void
          : listCommon(kind, freshness, undefined),
      );
    });

  const discover: Provider["discover"] = Effect.fnUntraced(function* (kind, freshness, session) {
    const state = session && (yield* enter(session));
    if (freshness === "cached" && (state ?? server).broadcaster.lists[kind] !== undefined) return;
    if (state === undefined) return yield* listCommon(kind, freshness, undefined);
    const wasRunning = state.instance?.running() !== undefined;
    // The client may be waiting for the tools to end its handshake, and cannot be asked for roots till then.
    yield* connectFor(state, ({ introduce, listed, hasAskedForRoots }) =>
      kind === "tools"
        ? listed(kind, freshness === "current" && wasRunning)
        : Effect.flatMap(introduce(state.client), () =>
            listed(kind, hasAskedForRoots() || (freshness === "current" && wasRunning)),
          ),
    );
  }, Effect.scoped);

  const startAside = (session: SessionContext): Effect.Effect<unknown> =>
    Effect.ignore(discover("tools", "announced", session)).pipe(
      Effect.raceFirst(session.released),
      Effect.forkIn(listScope),
    );

  /** A handshake does not wait for a server that always starts slowly, since that would delay all others. */
  const isNotWorthWaitingFor = ({ client, instance }: ServerSession): boolean =>
    (server.known.facts().slowStarts ?? 0) >= SLOW_STARTS &&
    client !== undefined &&
    (instance ?? server.common()).running() === undefined;

  /** A modern client cannot be asked for its roots during a list. */
  const needsRoots = ({ client, instance }: ServerSession, kind: ListKind): boolean =>
    server.known.followsRoots(kind) &&
    Boolean(client?.capabilities.roots) &&
    client?.continuation === undefined &&
    instance?.running() === undefined;

  const update: Lookup["update"] = Effect.fnUntraced(function* (topic, session) {
    const state = session && (yield* enter(session));
    if (topic === "client") {
      if (state !== undefined) state.isMute = false;
      return yield* state?.instance?.running()?.introduce(state.client) ?? Effect.void;
    }
    if (state !== undefined) server.showExpected(state);
    const needsStart =
      (topic === "instructions" && !(state ?? server).broadcaster.knowsInstructions) ||
      ((topic === "instructions" || topic === "tools") &&
        state !== undefined &&
        server.isNewClient(state));
    if (session !== undefined && state !== undefined && isNotWorthWaitingFor(state)) {
      const isUnknown = LIST_KINDS.some((kind) => state.broadcaster.lists[kind] === undefined);
      if (needsStart || isUnknown || (topic !== "instructions" && needsRoots(state, topic)))
        yield* startAside(session);
      return state.assumeEmpty(LIST_KINDS);
    }
    if (needsStart) {
      // What a shared server says at its start is the same for all roots, which cannot be asked for yet.
      yield* discover("tools", "announced", isShared ? undefined : session);
      return state && server.showExpected(state);
    }
    if (topic === "instructions") return;
    const instance = state ? (isShared ? yield* state.place : state.instance) : server.common();
    if (state !== undefined && needsRoots(state, topic)) {
      // The cache has it as it is with no roots, which has to do if the start takes long.
      state.assumeEmpty([topic]);
      return yield* discover(topic, "announced", session);
    }
    const connection = instance?.running();
    if (connection === undefined) return;
    yield* connection.catchUpRoots(state?.client);
    yield* connection.listed(topic, true);
  }, Effect.scoped);

  return { discover, update };
};
