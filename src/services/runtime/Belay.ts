import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import { Processes } from "../../native/Processes.ts";
import {
  type CallError,
  type FreeFailure,
  type InvalidDefinition,
  ReleaseFailed,
  RuntimeClosed,
} from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type {
  CallToolResult,
  GetPromptResult,
  ListKind,
  Listing,
  ReadResourceResult,
} from "../../protocol/Mcp.ts";
import * as CallPath from "./CallPath.ts";
import type { Capability } from "./Capability.ts";
import * as Catalog from "./Catalog.ts";
import type { CapabilityInfo } from "./Entry.ts";
import { type BelayEvent, Events } from "./Events.ts";
import { compilePolicy, type PolicyRule } from "./Policy.ts";
import { Router } from "./Router.ts";
import * as Sessions from "./Sessions.ts";
import type { Listed } from "./Snapshot.ts";

export interface BelayOptions<Capabilities extends ReadonlyArray<Capability<unknown>>> {
  readonly capabilities: Capabilities;
  readonly policy?: ReadonlyArray<PolicyRule> | undefined;
}

export interface ListOptions {
  /** This capability alone. If it has never been listed, wait for it, and fail if it does. */
  readonly capability?: string | undefined;
  /** With `capability`: start it, and take the list from it and not from the cache. */
  readonly refresh?: boolean | undefined;
}

interface Service {
  /** Calls a tool, by its advertised name or by `capability` and its own. Interrupt it to cancel. */
  readonly call: <R = never>(
    request: CallPath.CallOptions<R> & {
      readonly tool: string;
      readonly arguments?: JsonObject | undefined;
    },
  ) => Effect.Effect<CallToolResult, CallError, R>;
  readonly readResource: <R = never>(
    request: CallPath.CallOptions<R> & { readonly uri: string },
  ) => Effect.Effect<ReadResourceResult, CallError, R>;
  readonly getPrompt: <R = never>(
    request: CallPath.CallOptions<R> & {
      readonly prompt: string;
      readonly arguments?: JsonObject | undefined;
    },
  ) => Effect.Effect<GetPromptResult, CallError, R>;
  /** What is offered, in a stable order. It starts only what has never been listed. */
  readonly list: <Kind extends ListKind>(
    kind: Kind,
    options?: ListOptions,
  ) => Effect.Effect<ReadonlyArray<Listed<Listing[Kind][number]>>, CallError>;
  /** Calls `listener` whenever a list changes, until the scope closes. It must not block or throw. */
  readonly watchLists: (
    listener: (kind: ListKind) => void,
  ) => Effect.Effect<void, never, Scope.Scope>;
  /** Each capability and its state. It starts nothing. */
  readonly capabilities: Effect.Effect<ReadonlyArray<CapabilityInfo>>;
  /** Subscribes: the stream has the events from now until the runtime or the scope closes. */
  readonly events: Effect.Effect<Stream.Stream<BelayEvent>, never, Scope.Scope>;
  /** Interrupts the session's calls, and returns when they have settled. Its resources stay. */
  readonly abortSession: (sessionId: string) => Effect.Effect<void>;
  /** Aborts, then frees the session's resources. A later call starts the session afresh. */
  readonly releaseSession: (sessionId: string) => Effect.Effect<void, ReleaseFailed>;
  /** Releases every session, then every capability. The layer's scope does this too. */
  readonly close: Effect.Effect<void, ReleaseFailed>;
}

const failIfAny = (failures: ReadonlyArray<FreeFailure>): Effect.Effect<void, ReleaseFailed> =>
  failures.length === 0 ? Effect.void : Effect.fail(new ReleaseFailed({ failures }));

const make = Effect.fnUntraced(function* <R>(
  options: BelayOptions<ReadonlyArray<Capability<R>>>,
): Effect.fn.Return<Service, InvalidDefinition, Scope.Scope | Processes | R> {
  const context = yield* Effect.context<never>();
  const events = new Events();
  const sessions = yield* Sessions.make(events);
  const send = yield* CallPath.make(sessions, events, compilePolicy(options.policy ?? []));
  const catalog = yield* Catalog.make(options.capabilities, events);
  const router = new Router(catalog);
  const closed = Deferred.makeUnsafe<ReadonlyArray<FreeFailure>>();
  let isClosing = false;

  const shutDown = Effect.gen(function* () {
    const failures = [...(yield* sessions.releaseAll), ...(yield* catalog.close)];
    events.end();
    return failures;
  }).pipe(Deferred.into(closed), Effect.setContext(context));

  // The work has its own fiber and one completion, so every closer waits and none can interrupt it.
  const close = Effect.suspend(() => {
    if (isClosing) return Effect.void;
    isClosing = true;
    events.emit({ _tag: "Closing" });
    sessions.stopAdmitting();
    return Effect.forkDetach(shutDown);
  }).pipe(
    Effect.uninterruptible,
    Effect.andThen(Deferred.await(closed)),
    Effect.flatMap(failIfAny),
  );

  yield* Effect.addFinalizer(() => {
    const wasReported = isClosing;
    return Effect.catch(close, (error) =>
      wasReported ? Effect.void : Effect.logWarning(error.message),
    );
  });

  const list: Service["list"] = Effect.fnUntraced(function* <Kind extends ListKind>(
    kind: Kind,
    { capability, refresh = false }: ListOptions = {},
  ) {
    if (isClosing) return yield* new RuntimeClosed();
    if (capability === undefined) {
      yield* Effect.setContext(catalog.awaitNewcomers(kind), context);
      return [...catalog.snapshot(kind).values()];
    }
    const member = yield* catalog.member(capability);
    if (refresh || !member.entry.hasListed(kind)) yield* catalog.discover(member, kind);
    return [...catalog.snapshot(kind).values()].filter(
      (listed) => listed.capability === capability,
    );
  });

  // Results pass through as the capability gave them; only their outline has been checked.
  return {
    call: (request) =>
      send(
        {
          method: "tools/call",
          name: request.tool,
          resolve: router.tool(request.tool, request.arguments, request),
          onResult: ({ capability }, result) =>
            router.rememberLinks(request.sessionId, capability, result),
        },
        request,
      ) as Effect.Effect<CallToolResult, CallError>,
    readResource: (request) =>
      send(
        {
          method: "resources/read",
          name: request.uri,
          resolve: router.resource(request.uri, request),
        },
        request,
      ) as Effect.Effect<ReadResourceResult, CallError>,
    getPrompt: (request) =>
      send(
        {
          method: "prompts/get",
          name: request.prompt,
          resolve: router.prompt(request.prompt, request.arguments, request),
        },
        request,
      ) as Effect.Effect<GetPromptResult, CallError>,
    list,
    watchLists: catalog.watch,
    capabilities: Effect.sync(() => catalog.members.map(({ entry }) => entry.info)),
    events: events.subscribe,
    abortSession: (sessionId) => Effect.asVoid(sessions.stop(sessionId, "abort")),
    releaseSession: (sessionId) => Effect.flatMap(sessions.stop(sessionId, "release"), failIfAny),
    close,
  };
}, Effect.uninterruptible);

type Needs<C> = C extends Capability<infer R> ? R : never;

/** The runtime. */
export class Belay extends Context.Service<Belay, Service>()("belay/Belay") {
  /** Needs whatever services the capabilities' handlers need. Building it starts no process. */
  static layer<const Capabilities extends ReadonlyArray<Capability<unknown>>>(
    options: BelayOptions<Capabilities>,
  ): Layer.Layer<Belay, InvalidDefinition, Needs<Capabilities[number]>> {
    const capabilities = options.capabilities as ReadonlyArray<
      Capability<Needs<Capabilities[number]>>
    >;
    const layer = Layer.effect(Belay, make({ ...options, capabilities }));
    return Layer.provide(layer, Layer.fresh(Processes.layer)) as Layer.Layer<
      Belay,
      InvalidDefinition,
      Needs<Capabilities[number]>
    >;
  }
}
