import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { type CallError, RuntimeClosed } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type {
  CallToolResult,
  GetPromptResult,
  ListKind,
  Listing,
  ReadResourceResult,
  Tool,
} from "../../protocol/Mcp.ts";
import type * as CallPath from "./CallPath.ts";
import type { Catalog } from "./Catalog.ts";
import type { CapabilityInfo } from "./Entry.ts";
import { type Completion, Router } from "./Router.ts";
import type { Listed } from "./Snapshot.ts";

export interface ListOptions {
  /** This capability alone. If it has never been listed, wait for it, and fail if it does. */
  readonly capability?: string | undefined;
  /** With `capability`: start it, and take the list from it and not from the cache. */
  readonly refresh?: boolean | undefined;
}

/** A set of capabilities under one policy: what one client sees of the runtime. */
export interface View {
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
  /** Calls `listener` whenever a list changes, until the scope closes. It must not block. */
  readonly watchLists: (
    listener: (kind: ListKind) => void,
  ) => Effect.Effect<void, never, Scope.Scope>;
  /** Each capability and its state. It starts nothing. */
  readonly capabilities: Effect.Effect<ReadonlyArray<CapabilityInfo>>;
}

/** With the rest of what an MCP client can ask for. */
export interface ServedView extends View {
  readonly complete: (
    request: CallPath.CallOptions & Completion,
  ) => Effect.Effect<JsonObject, CallError>;
  /** Holds until the scope closes, or until it is `lost` with its server. */
  readonly subscribe: (
    request: CallPath.CallOptions & {
      readonly uri: string;
      readonly onUpdated: (uri: string) => void;
    },
  ) => Effect.Effect<{ readonly lost: Effect.Effect<void> }, CallError, Scope.Scope>;
  /** How an MCP client is shown the tools. */
  readonly toolMode: () => ToolMode;
  /** Those that are known now. */
  readonly instructions: () => ReadonlyArray<Instructions>;
  /** A tool as it is advertised, if it is known now. */
  readonly advertised: (name: string) => Tool | undefined;
}

export type ToolMode = "all" | "search";

export interface Instructions {
  readonly capability: string;
  readonly prefix: string;
  readonly text: string;
}

export const make = Effect.fnUntraced(function* (
  catalog: Catalog,
  send: CallPath.CallPath,
  isClosing: () => boolean,
  toolMode: ToolMode,
): Effect.fn.Return<ServedView> {
  const context = yield* Effect.context<never>();
  const router = new Router(catalog);

  const list: View["list"] = Effect.fnUntraced(function* <Kind extends ListKind>(
    kind: Kind,
    { capability, refresh = false }: ListOptions = {},
  ) {
    if (isClosing()) return yield* new RuntimeClosed();
    if (capability === undefined) {
      yield* Effect.setContext(catalog.awaitNewcomers(kind), context);
      return [...catalog.snapshot(kind).values()];
    }
    const member = yield* catalog.member(capability);
    if (refresh || !member.entry.hasListed(kind)) yield* catalog.discover(member, kind, refresh);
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
    complete: (request) =>
      send(
        {
          method: "completion/complete",
          name: request.name,
          resolve: router.completion(request, request),
        },
        request,
      ),
    subscribe: Effect.fnUntraced(function* (request) {
      const { uri, onUpdated } = request;
      const isLost = Latch.makeUnsafe(false);
      const watcher = { scope: yield* Effect.scope, onUpdated, onLost: () => isLost.openUnsafe() };
      const resolve = router.subscription(uri, watcher, request);
      yield* send({ method: "resources/subscribe", name: uri, resolve }, request);
      return { lost: isLost.await };
    }),
    toolMode: () => toolMode,
    instructions: () =>
      catalog.members.flatMap(({ entry: { name, prefix, instructions } }) =>
        instructions === undefined ? [] : { capability: name, prefix, text: instructions },
      ),
    advertised: (name) =>
      toolMode === "all" ? catalog.snapshot("tools").get(name)?.definition : undefined,
    list,
    watchLists: catalog.watch,
    capabilities: Effect.sync(() => catalog.members.map(({ entry }) => entry.info)),
  };
});
