import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Processes } from "../../native/process/Processes.ts";
import type { CallError } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { Listing, ListKind, Progress, Tool } from "../../protocol/Mcp.ts";
import type { ClientHandle } from "./ClientHandle.ts";
import type { StateCheck } from "./Continuity.ts";
import type { ProcessPool } from "./ManagedProcess.ts";
import type { SessionResource } from "./SessionResources.ts";

/** How a capability's tools are offered. */
export interface Exposure {
  /** Put before its tools' and prompts' names; may be empty. By default `<name>__`. */
  readonly toolPrefix?: string | undefined;
  /** Globs. A tool that is hidden cannot be called either. */
  readonly includeTools?: ReadonlyArray<string> | undefined;
  readonly excludeTools?: ReadonlyArray<string> | undefined;
}

/** A source of tools. Make one with `defineCapability` or `mcpServer`. */
export interface Capability<R = never> extends Exposure {
  readonly name: string;
  readonly label?: string | undefined;
  readonly description?: string | undefined;
  /** Whether another machine offers it. It then never gets a name that a local capability wants. */
  readonly isLent?: boolean | undefined;
  /** Whether it checks the emergency stop itself, so that its read-only tools go on working. */
  readonly heedsStop?: boolean | undefined;
  /** For belay alone; it may change in any release. Hides the tools that lack `readOnlyHint`. */
  readonly isOnlyForReading?: boolean | undefined;
  /** Whether it has no tools, and never will. */
  readonly isEmpty?: boolean | undefined;
  /** For belay alone; it may change in any release. It starts nothing. */
  readonly open: (host: CatalogPublisher) => Effect.Effect<Provider, never, CapabilityServices | R>;
}

/** What the runtime provides to each capability that it opens. */
export type CapabilityServices = Scope.Scope | Processes | ProcessPool;

export interface Status {
  readonly state: "idle" | "starting" | "running" | "failed";
  readonly pid?: number | undefined;
  /** Why it has failed. */
  readonly error?: string | undefined;
}

/** The tools that may not be used for now, each with the reason. */
export type Held = ReadonlyMap<string, string>;

/** Takes what a capability offers. */
export interface ListPublisher {
  /**
   * Publishes lists. `held` tools are in no list, and `prepare` has to refuse calls to them. A change
   * that was found only by asking `isQuiet`: announcing it would make clients ask without end for a list
   * that is never the same twice.
   */
  readonly publish: (lists: Partial<Listing>, held?: Held, isQuiet?: boolean) => void;
  /** Reports why a list could not be fetched. With no problem, it clears the report. */
  readonly reportList: (kind: ListKind, problem: string | undefined) => void;
  /** Publishes the capability's instructions for a model. */
  readonly instruct: (instructions: string | undefined) => void;
}

/** What the runtime gives a capability. */
export interface CatalogPublisher extends ListPublisher {
  readonly reportStatus: (status: Status) => void;
  /** Until the scope closes, this session sees what is published here, and nothing of the rest. */
  readonly forSession: (sessionId: string) => Effect.Effect<ListPublisher, never, Scope.Scope>;
}

/** The session for which something is listed or called. */
export interface SessionContext {
  readonly sessionId: string;
  readonly caller: ClientHandle | undefined;
  readonly use: <A, E, R>(resource: SessionResource<A, E, R>) => Effect.Effect<A, E, R>;
  readonly released: Effect.Effect<void>;
}

/** `cached`: a cache will do. `announced`: the running source, with its announced changes. `current`: ask the source. */
export type Freshness = "cached" | "announced" | "current";

/** `client` stands for what the session's client has set: its roots and its log level. */
export type Topic = ListKind | "instructions" | "client";

/** What a capability gives the runtime. */
export interface Provider {
  /** Ends when this list has been published. Its source is started if need be. */
  readonly discover: (
    kind: ListKind,
    freshness: Freshness,
    session: SessionContext | undefined,
  ) => Effect.Effect<void, CallError>;
  /** Publishes the best that is known now. It starts a source only if the cache cannot tell what this client would get. */
  readonly update?: (
    topic: Topic,
    session: SessionContext | undefined,
  ) => Effect.Effect<void, CallError>;
  /** Runs when no new calls will come, so that idle processes can stop. */
  readonly letGo?: Effect.Effect<void>;
  /** Checks a request. It has no effect. */
  readonly prepare: (
    request: Request,
    session: SessionContext,
  ) => Effect.Effect<Prepared, CallError>;
}

/** A request for `tasks/get` follows its task to the end, and gives the task's result. */
export type ExtensionMethod =
  | "tasks/get"
  | "tasks/cancel"
  | "skills/list"
  | "skills/get"
  | "resources/directory/read";

export type Request =
  | { readonly method: "tools/call"; readonly params: Params; readonly tool: Tool }
  | {
      readonly method: "resources/read" | "prompts/get" | "completion/complete" | ExtensionMethod;
      readonly params: Params;
    }
  | { readonly method: "resources/subscribe"; readonly params: Params; readonly watcher: Watcher };

export interface Watcher {
  /** The subscription outlasts its call, and ends with this scope. */
  readonly scope: Scope.Scope;
  /** With the URI that was subscribed to, or one below it. */
  readonly onUpdated: (uri: string) => void;
  /** The source has stopped, and has forgotten the subscription. */
  readonly onLost: () => void;
}

type Params = JsonObject & { readonly arguments?: unknown };

export interface Prepared {
  /** The deadline for the answer, from dispatch. By default `Timing.call`. */
  readonly timeout: Duration.Duration | undefined;
  /** What a user would change to give the call longer. */
  readonly timeoutSetting?: string | undefined;
  /** Whether the call waits for the session's earlier calls to this capability, unless those await approval. */
  readonly isOrdered?: boolean | undefined;
  /** Gets all that sending needs, within a bound of its own. The peer sees nothing of the call. */
  readonly acquire: (context: CallContext) => Effect.Effect<Channel, CallError, Scope.Scope>;
}

export interface Channel {
  /** Completes when the published tools come from the running peer, and no change is pending. */
  readonly toolsAreCurrent?: Effect.Effect<void, CallError>;
  /** The runtime runs this once at most. */
  readonly send: Effect.Effect<JsonObject, CallError>;
}

export interface CallContext extends SessionContext {
  readonly turnId: string | undefined;
  readonly callId: string;
  readonly cwd: string;
  /** Undefined when nobody is listening. */
  readonly onProgress: ((progress: Progress) => void) | undefined;
  /** Says that the call is still being worked on, as progress does. */
  readonly onAlive: () => void;
  readonly state: StateCheck;
  /** Why the call was cut short, once it has been. */
  readonly stoppedBy: () => CallError | undefined;
}
