import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberSet from "effect/FiberSet";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { ClientWarning } from "../../../native/ClientWarning.ts";
import { redact } from "../../../native/KnownSecrets.ts";
import type { Hello } from "../../../protocol/Daemon.ts";
import type { CallError } from "../../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { LIST_KINDS, type ListKind, PROGRESS } from "../../../protocol/Mcp.ts";
import { metaOf } from "../../../protocol/Modern.ts";
import { type Frame, internalError, type Transport } from "../../../protocol/Transport.ts";
import { methodNotFound } from "../../rpc/IncomingRequests.ts";
import { TO_A_CLIENT } from "../../rpc/OutgoingRequests.ts";
import * as Peer from "../../rpc/Peer.ts";
import type { CallOptions } from "../../runtime/CallPipeline.ts";
import type { Capability, Freshness, Topic } from "../../runtime/Capability.ts";
import type { Published } from "../../runtime/CatalogEntry.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import type { ServedView } from "../../runtime/View.ts";
import { Placement } from "../../views/ConfiguredView.ts";
import { openReloading } from "../../views/ReloadingView.ts";
import { unpackSettings } from "./ClientContext.ts";
import type { KeptSessions, LeaseHolder } from "./KeptSessions.ts";
import {
  type PackedClient,
  packFailure,
  type Publication,
  Relay,
  type RelayedCall,
  unpackCaller,
} from "./Relaying.ts";

/** Wraps a capability so that `beforeSend` runs once a call is ready to be dispatched. */
const gated =
  (beforeSend: (callId: string) => Effect.Effect<void>) =>
  (capability: Capability): Capability => ({
    ...capability,
    open: (host) =>
      Effect.map(capability.open(host), (provider) => ({
        ...provider,
        prepare: (request, session) =>
          Effect.map(provider.prepare(request, session), (prepared) => ({
            ...prepared,
            acquire: (call) => Effect.tap(prepared.acquire(call), beforeSend(call.callId)),
          })),
      })),
  });

/** The daemon's half: runs the capabilities that a `serve` leaves to it, until that has gone. */
export const hostRelayed = Effect.fnUntraced(function* (
  transport: Transport,
  hello: Extract<Hello, { readonly intent: "serve" }>,
  holder: LeaseHolder,
  keptSessions: KeptSessions,
) {
  const scope = yield* Scope.fork(yield* Effect.scope, "parallel");
  const { session: sessionId, client } = hello;
  const gates = new Map<unknown, Latch.Latch>();
  const subscriptions = new Map<unknown, Scope.Closeable>();
  const told = new Map<string, Published>();
  const asked = new Set<string>();
  let { edits } = hello;
  let latest: ClientHandle | undefined;
  let opened: ServedView | undefined;

  const notify = (method: string, params: object): void =>
    transport.write({ jsonrpc: "2.0", method, params });
  const advise = (method: string, params: object): unknown =>
    transport.isCongested() || notify(method, params);
  const warn = (message: string): unknown => advise(Relay.warning, { message: redact(message) });

  const publish = (isQuiet = false): void => {
    for (const [capability, all] of opened?.published() ?? []) {
      // Until it has asked, the session may not have been given its own lists.
      const { status } = all;
      const now = asked.has(capability)
        ? all
        : { status, lists: {}, listProblems: {}, instructions: undefined };
      const before = told.get(capability);
      const changed = LIST_KINDS.filter((kind) => now.lists[kind] !== before?.lists[kind]);
      const rest = (each: Published | undefined): string =>
        JSON.stringify({ ...each, lists: undefined });
      if (changed.length === 0 && rest(now) === rest(before)) continue;
      told.set(capability, now);
      const lists = Object.fromEntries(changed.map((kind) => [kind, now.lists[kind]]));
      notify(Relay.published, { ...now, lists, capability, edits, isQuiet } satisfies Publication);
    }
  };
  const follow = (capability: string): Effect.Effect<void> =>
    Effect.sync(() => {
      // All that was announced has been passed on, so any change since then was found by asking.
      const isQuiet = asked.has(capability);
      asked.add(capability);
      publish(isQuiet);
    });

  const awaitGo = (callId: string): Effect.Effect<void> =>
    Effect.suspend(() => {
      const gate = gates.get(callId);
      if (gate !== undefined) notify(Relay.ready, { callId });
      return gate?.await ?? Effect.void;
    });

  const opening = openReloading(unpackSettings(client.settings), client, () => {}, {
    isRelayed: true,
    onStatus: () => publish(),
  });
  const { view: live, continuity } = yield* keptSessions.attach(holder, opening).pipe(
    Effect.provideService(Placement, () => gated(awaitGo)),
    Effect.provideService(ClientWarning, warn),
  );
  const view = (opened = live.seenBy({ sessionId, continuity, caller: () => latest }));
  yield* Effect.addFinalizer(() => Effect.sync(() => (opened = undefined)));
  yield* view.watchLists(() => publish());

  const callerOf = (packed: unknown, callId?: string): ClientHandle | undefined =>
    (latest = unpackCaller(packed as PackedClient | undefined, {
      notify: (method, params) => advise(Relay.tell, { callId, method, params }),
      ask: (question) =>
        Effect.mapError(
          peer.outgoing.request(Relay.ask, { callId, ...question }, TO_A_CLIENT),
          (error) => (error._tag === "RpcError" ? error : internalError("The client has gone.")),
        ),
    }));

  const unsubscribe = (callId: unknown): Effect.Effect<void> => {
    const own = subscriptions.get(callId);
    subscriptions.delete(callId);
    return own ? Scope.close(own, Exit.void) : Effect.void;
  };

  const subscribe = (uri: string, options: CallOptions): Effect.Effect<object, CallError> => {
    const { callId } = options;
    const own = Scope.forkUnsafe(scope);
    subscriptions.set(callId, own);
    const onUpdated = (updated: string): unknown => advise(Relay.updated, { callId, uri: updated });
    return view.subscribe({ ...options, uri, onUpdated }).pipe(
      Effect.flatMap(({ lost }) =>
        Effect.forkScoped(Effect.map(lost, () => notify(Relay.subscriptionLost, { callId }))),
      ),
      Scope.provide(own),
      Effect.onError(() => unsubscribe(callId)),
      Effect.as({}),
    );
  };

  const send = (call: RelayedCall, options: CallOptions): Effect.Effect<object, CallError> => {
    const { _meta, ...params } = call.params;
    const [name, uri] = [params.name as string, params.uri as string];
    switch (call.method) {
      case "tools/call":
        return view.call({ tool: name, arguments: call.arguments, ...options });
      case "prompts/get":
        return view.getPrompt({ prompt: name, arguments: call.arguments, ...options });
      case "resources/read":
        return view.readResource({ uri, ...options });
      case "resources/subscribe":
        return subscribe(uri, options);
      case "completion/complete": {
        const ref = params.ref as JsonObject;
        const key = ref.type === "ref/prompt" ? "name" : "uri";
        return view.complete({ key, name: ref[key] as string, params, ...options });
      }
      default:
        return view.request({ method: call.method, name: uri ?? call.method, params, ...options });
    }
  };

  const serveCall = (call: RelayedCall): Effect.Effect<object, CallError> => {
    const { capability, callId, turnId } = call;
    const { progressToken } = metaOf(call);
    const sent = send(call, {
      sessionId,
      capability,
      callId,
      turnId,
      cwd: client.cwd,
      meta: call.params._meta as JsonObject | undefined,
      caller: callerOf(call.caller, callId),
      onProgress:
        progressToken === undefined
          ? undefined
          : (progress) => advise(PROGRESS, { progressToken, ...progress }),
    });
    if (!call.isGated) return sent;
    gates.set(callId, Latch.makeUnsafe(false));
    return Effect.ensuring(
      sent,
      Effect.andThen(
        Effect.sync(() => gates.delete(callId)),
        follow(capability),
      ),
    );
  };

  const answer = (
    method: string,
    params: JsonObject,
  ): Effect.Effect<object, CallError> | undefined => {
    if (method === Relay.call) return serveCall(params as unknown as RelayedCall);
    if (method !== Relay.update && method !== Relay.discover) return undefined;
    const capability = params.capability as string;
    callerOf(params.caller);
    const listed =
      method === Relay.update
        ? view.update(params.topic as Topic, capability)
        : view.discover(params.topic as ListKind, capability, params.freshness as Freshness);
    return Effect.as(Effect.ensuring(listed, follow(capability)), {});
  };

  // An edit is applied before any request that follows it is served.
  const applyEdit = (frame: Frame): Effect.Effect<void> => {
    if (frame._tag !== "Message" || !isObject(frame.value) || frame.value.method !== Relay.edited)
      return Effect.void;
    const edit = frame.value.params as { settings: unknown; edits: number };
    told.clear();
    asked.clear();
    ({ edits } = edit);
    return Effect.andThen(live.apply(unpackSettings(edit.settings)), keptSessions.noteEdit(holder));
  };
  const read = Effect.tap(transport.read, (frames) =>
    Effect.forEach(frames, applyEdit, { discard: true }),
  );

  const run = yield* FiberSet.makeRuntime();
  const peer: Peer.Peer = yield* Peer.make(
    { ...transport, read },
    {
      facing: "client",
      onRequest: (method, params) => {
        const work = answer(method, params);
        return work ? Effect.catch(work, packFailure) : methodNotFound(method);
      },
      onNotification: (method, { callId }) => {
        if (method === Relay.go) gates.get(callId)?.openUnsafe();
        else if (method === Relay.unsubscribe) run(unsubscribe(callId));
      },
    },
  );
  yield* peer.closed;
}, Effect.scoped);
