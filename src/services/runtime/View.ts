import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { isVisibleTo } from "../../protocol/Apps.ts";
import { type CallError, RuntimeClosed } from "../../protocol/Errors.ts";
import { LIST_SKILLS } from "../../protocol/Extensions.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import {
  type CallToolResult,
  type GetPromptResult,
  IMPLEMENTATION,
  type Listing,
  type ListKind,
  type ReadResourceResult,
  type Tool,
} from "../../protocol/Mcp.ts";
import type * as CallPipeline from "./CallPipeline.ts";
import type {
  CallContext,
  ExtensionMethod,
  Freshness,
  SessionContext,
  Topic,
} from "./Capability.ts";
import type { Catalog, ListListener } from "./Catalog.ts";
import type { CapabilityInfo, Published } from "./CatalogEntry.ts";
import { type ClientHandle, showsPages } from "./ClientHandle.ts";
import type { Continuity } from "./Continuity.ts";
import { Finder } from "./Finder.ts";
import { mapUris } from "./Namespaces.ts";
import { type Completion, type Route, Router } from "./Router.ts";
import type { Sessions } from "./Sessions.ts";
import type { Listed } from "./Snapshot.ts";
import type { Presentation } from "./ToolMode.ts";

export interface ListOptions {
  /** This capability alone. If it has never been listed, wait for it, and fail if it does. */
  readonly capability?: string | undefined;
  /** With `capability`: start it, and take the list from it and not from the cache. */
  readonly refresh?: boolean | undefined;
  /** As this session sees it, whose own servers may have come to offer something else. */
  readonly sessionId?: string | undefined;
}

/** A connected client, and the session that it acts as. */
export interface Client {
  readonly sessionId: string;
  /** Undefined until it has said what it can do, and for one that is no MCP client. */
  readonly caller: () => ClientHandle | undefined;
  readonly continuity: Continuity;
}

/** A set of capabilities under one policy: what one client sees of the runtime. */
export interface View {
  /** Calls a tool, by its advertised name or by `capability` and its own. Interrupt it to cancel. */
  readonly call: <R = never>(
    request: CallPipeline.CallOptions<R> & {
      readonly tool: string;
      readonly arguments?: JsonObject | undefined;
    },
  ) => Effect.Effect<CallToolResult, CallError, R>;
  readonly readResource: <R = never>(
    request: CallPipeline.CallOptions<R> & { readonly uri: string },
  ) => Effect.Effect<ReadResourceResult, CallError, R>;
  readonly getPrompt: <R = never>(
    request: CallPipeline.CallOptions<R> & {
      readonly prompt: string;
      readonly arguments?: JsonObject | undefined;
    },
  ) => Effect.Effect<GetPromptResult, CallError, R>;
  /** What is offered, in a stable order. It starts only what has never been listed. */
  readonly list: <Kind extends ListKind>(
    kind: Kind,
    options?: ListOptions,
  ) => Effect.Effect<ReadonlyArray<Listed<Listing[Kind][number]>>, CallError>;
  /** Calls `listener` whenever a list changes, until the scope closes. It must not block. */
  readonly watchLists: (listener: ListListener) => Effect.Effect<void, never, Scope.Scope>;
  /** Each capability and its state. It starts nothing. */
  readonly capabilities: Effect.Effect<ReadonlyArray<CapabilityInfo>>;
}

/** A view with the rest of what an MCP client can ask for. */
export interface ServedView extends View {
  readonly complete: (
    request: CallPipeline.CallOptions & Completion,
  ) => Effect.Effect<JsonObject, CallError>;
  /** Holds until the scope closes, or until it is `lost` with its server. */
  readonly subscribe: (
    request: CallPipeline.CallOptions & {
      readonly uri: string;
      readonly onUpdated: (uri: string) => void;
    },
  ) => Effect.Effect<{ readonly lost: Effect.Effect<void> }, CallError, Scope.Scope>;
  /** A request of an extension, for a `uri` or else to a `capability`. `name` is what it is recorded as. */
  readonly request: (
    request: CallPipeline.CallOptions & {
      readonly method: ExtensionMethod;
      readonly name: string;
      readonly params: JsonObject;
    },
  ) => Effect.Effect<JsonObject, CallError>;
  /** Runs a tool of belay's own as a call, so that it is recorded and can be stopped like any other. */
  readonly run: (
    request: CallPipeline.CallOptions & OwnCall,
  ) => Effect.Effect<CallToolResult, CallError>;
  readonly presentation: () => Presentation;
  /** The instructions that are known now. */
  readonly instructions: () => ReadonlyArray<Instructions>;
  /** A tool by the name that clients see, if it is known now. */
  readonly advertised: (name: string) => Tool | undefined;
  /** Brings lists or instructions up to date, however long that takes. Failures are in `capabilities`. */
  readonly update: (topic: Topic, capability?: string) => Effect.Effect<void>;
  readonly discover: (
    kind: ListKind,
    capability: string,
    freshness: Freshness,
  ) => Effect.Effect<void, CallError>;
  readonly published: () => ReadonlyMap<string, Published>;
  /** This view with the lists that the client's session sees. */
  readonly seenBy: (client: Client) => ServedView;
}

export interface OwnCall {
  readonly tool: Tool;
  readonly arguments: JsonObject;
  readonly send: (call: CallContext) => Effect.Effect<CallToolResult, CallError>;
}

/** No policy judges it: the calls that it makes are judged. */
const ownRoute = ({ tool, arguments: args, send }: OwnCall): Route => ({
  capability: IMPLEMENTATION.name,
  name: tool.name,
  label: `${IMPLEMENTATION.name}.${tool.name}`,
  heedsStop: false,
  isUnjudged: true,
  request: { method: "tools/call", tool, params: { name: tool.name, arguments: args } },
  provider: {
    discover: () => Effect.void,
    prepare: () =>
      Effect.succeed({
        timeout: undefined,
        acquire: (call) => Effect.succeed({ send: send(call) }),
      }),
  },
});

export interface Instructions {
  readonly capability: string;
  readonly prefix: string;
  readonly text: string;
}

export const make = Effect.fnUntraced(function* (
  catalog: Catalog,
  pipelines: Readonly<Record<"calls" | "lists", CallPipeline.CallPipeline>>,
  sessions: Sessions,
  isClosing: () => boolean,
  presentation: Presentation,
): Effect.fn.Return<ServedView> {
  const context = yield* Effect.context<never>();
  const timing = yield* Timing;
  const limits = yield* Limits;
  const finder = new Finder(catalog);
  const router = new Router(catalog, finder);

  const enter = (
    sessionId: string | undefined,
    caller: ClientHandle | undefined,
  ): Effect.Effect<SessionContext | undefined, CallError> => {
    if (isClosing()) return new RuntimeClosed();
    if (sessionId === undefined) return Effect.undefined;
    return Effect.map(sessions.occupy(sessionId, limits), ({ resources: { use, released } }) => ({
      sessionId,
      caller,
      use,
      released,
    }));
  };

  const list = Effect.fnUntraced(function* <Kind extends ListKind>(
    kind: Kind,
    { capability, refresh = false, sessionId }: ListOptions,
    caller: ClientHandle | undefined,
  ) {
    const session = yield* enter(sessionId, caller);
    const member = capability === undefined ? undefined : yield* catalog.member(capability);
    // A server that is busy must not hold up the others' lists. Its changes are announced later.
    if (member === undefined || !refresh) {
      const updated = catalog.update(member ? [member] : catalog.members, kind, session);
      yield* Effect.timeoutOption(updated, timing.refresh);
    }
    if (member === undefined) yield* catalog.awaitNewcomers(kind, session);
    else if (refresh || !member.entry.seenBy(sessionId).hasListed(kind))
      yield* catalog.discover(member, kind, refresh ? "current" : "cached", session);
    const all = [...catalog.snapshot(kind, sessionId).values()];
    const listed =
      kind !== "tools" || showsPages(caller)
        ? all
        : all.filter(({ definition }) => isVisibleTo("model", definition as Tool));
    return member ? listed.filter((each) => each.capability === capability) : listed;
  }, Effect.setContext(context));

  const viewFor = (client: Client | undefined): ServedView => {
    const sessionId = client?.sessionId;
    const entered = Effect.suspend(() => enter(sessionId, client?.caller()));
    const pass = <A, R>(
      method: CallPipeline.Target["method"],
      name: string,
      request: CallPipeline.CallOptions<R>,
      resolve: (wanted: Parameters<Router["resource"]>[1]) => ReturnType<Router["resource"]>,
      onResult?: CallPipeline.Target["onResult"],
    ): Effect.Effect<A, CallError, R> => {
      const { capability, meta, isFromModel } = request;
      const target: CallPipeline.Target = {
        method,
        name,
        onResult,
        resolve: (session, onDelay) => resolve({ session, onDelay, capability, meta, isFromModel }),
      };
      const pipeline = method === LIST_SKILLS ? pipelines.lists : pipelines.calls;
      // Results pass through as the capability gave them; only their outline has been checked.
      return pipeline(target, request, client?.continuity) as Effect.Effect<A, CallError, R>;
    };

    /** A URI with a namespace is answered with URIs in that namespace. */
    const asNamed =
      <A extends JsonObject>(name: string) =>
      (result: A): A => {
        const rename = router.renaming(name);
        return rename === undefined ? result : (mapUris(result, rename) as A);
      };

    return {
      call: (request) =>
        pass(
          "tools/call",
          request.tool,
          request,
          (wanted) => router.tool(request.tool, request.arguments, wanted),
          ({ capability }, result) => finder.rememberLinks(request.sessionId, capability, result),
        ),
      readResource: (request) =>
        Effect.map(
          pass<ReadResourceResult, never>(
            "resources/read",
            request.uri,
            request as CallPipeline.CallOptions,
            (wanted) => router.resource(request.uri, wanted),
          ),
          asNamed(request.uri),
        ),
      getPrompt: (request) =>
        pass("prompts/get", request.prompt, request, (wanted) =>
          router.prompt(request.prompt, request.arguments, wanted),
        ),
      complete: (request) =>
        pass("completion/complete", request.name, request, (wanted) =>
          router.completion(request, wanted),
        ),
      subscribe: Effect.fnUntraced(function* (request) {
        const { uri, onUpdated } = request;
        const isLost = Latch.makeUnsafe(false);
        const onLost = (): unknown => isLost.openUnsafe();
        const watcher = { scope: yield* Effect.scope, onUpdated, onLost };
        yield* pass("resources/subscribe", uri, request, (wanted) =>
          router.subscription(uri, watcher, wanted),
        );
        return { lost: isLost.await };
      }),
      request: ({ method, name, params, ...options }) =>
        Effect.map(
          pass<JsonObject, never>(method, name, options, (wanted) =>
            router.extension(method, name, params, wanted),
          ),
          asNamed(name),
        ),
      run: (request) =>
        pass("tools/call", request.tool.name, request, () => Effect.succeed(ownRoute(request))),
      presentation: () => presentation,
      instructions: () =>
        catalog
          .entries(sessionId)
          .flatMap(({ name, prefix, instructions }) =>
            instructions === undefined ? [] : { capability: name, prefix, text: instructions },
          ),
      advertised: (name) => catalog.snapshot("tools", sessionId).get(name)?.definition,
      list: (kind, options) =>
        Effect.suspend(() => list(kind, { sessionId, ...options }, client?.caller())),
      update: (topic, capability) => {
        const members = catalog.members.filter(
          ({ entry }) => (capability ?? entry.name) === entry.name,
        );
        return Effect.ignore(
          Effect.flatMap(entered, (session) => catalog.update(members, topic, session)),
        );
      },
      discover: Effect.fnUntraced(function* (kind, capability, freshness) {
        yield* catalog.discover(yield* catalog.member(capability), kind, freshness, yield* entered);
      }),
      published: () =>
        new Map(catalog.entries(sessionId).map(({ name, published }) => [name, published])),
      watchLists: (listener) => catalog.watch(client ? onlyFor(client, listener) : listener),
      capabilities: Effect.sync(() => catalog.entries(sessionId).map(({ info }) => info)),
      seenBy: viewFor,
    };
  };
  return viewFor(undefined);
});

/** Keeps other sessions' changes from a client's listener. */
export const onlyFor =
  ({ sessionId }: Client, listener: ListListener): ListListener =>
  (kind, concerns) => {
    if (concerns?.(sessionId) !== false) listener(kind);
  };
