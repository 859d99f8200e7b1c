import type * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { CallError } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { Outcome } from "./Call.ts";
import type { Request } from "./Capability.ts";
import type { Route } from "./Router.ts";

/** A call as it was asked for. */
export interface CallInfo {
  readonly sessionId: string;
  /** What the MCP client calls itself. */
  readonly client: string | undefined;
  readonly method: Request["method"];
  readonly capability: string | undefined;
  readonly name: string;
  readonly meta: JsonObject | undefined;
  readonly startedAtMs: number;
  /** The services of the fiber that made the call, such as its tracer and its span. */
  readonly context: Context.Context<never>;
}

/** A label for a name that was not found, perhaps because its server would not start. */
export const guessLabel = (
  capability: string | undefined,
  name: string,
  error: CallError | undefined,
): string => {
  if (capability !== undefined) return `${capability}.${name}`;
  if (error === undefined || !("capability" in error)) return name;
  const prefix = `${error.capability}__`;
  return `${error.capability}.${name.startsWith(prefix) ? name.slice(prefix.length) : name}`;
};

/** What the call has to wait for before it goes on, which must be brief. */
type Pending = Effect.Effect<void> | void;

/** What an observer is told of one call, in this order. */
export interface CallHooks {
  /** Runs when the name has been found. Its result is added to the request's `_meta`. */
  readonly resolved?: (route: Route) => JsonObject | undefined;
  /** Runs just before the call is sent. */
  readonly dispatching?: (route: Route) => Pending;
  /** Runs exactly once, before the caller gets the outcome. There is no route if the name was not found. */
  readonly settled: (route: Route | undefined, outcome: Outcome) => Pending;
}

/**
 * Follows each call of one view, also one that is not admitted. Unlike an event, it sees arguments
 * and results. It must not block or throw.
 */
export type CallObserver = (call: CallInfo) => CallHooks;

/** The view whose calls an observer is to follow. */
export interface ObservedView {
  readonly cwd: string;
  readonly environment: Readonly<Record<string, string | undefined>>;
  /** The settings of its configuration file, by their keys. */
  readonly settings: Readonly<Record<string, unknown>>;
}

/** Gives the observers for one view, which last until the scope closes. */
export type ObserverSource = (
  view: ObservedView,
) => Effect.Effect<ReadonlyArray<CallObserver>, never, Scope.Scope>;

/** Tells each hook, and gives `next` after what they ask the call to wait for. */
export const afterHooks = <A, E>(
  hooks: ReadonlyArray<CallHooks>,
  tell: (hook: CallHooks) => Pending,
  next: Effect.Effect<A, E>,
): Effect.Effect<A, E> =>
  hooks.reduce((rest, hook) => {
    const pending = tell(hook);
    return Effect.isEffect(pending) ? Effect.andThen(pending, rest) : rest;
  }, next);

/** The route, with what the observers add to its `_meta`. */
export const stamp = (route: Route, hooks: ReadonlyArray<CallHooks>): Route =>
  hooks.reduce((stamped, hook) => {
    const added = hook.resolved?.(stamped);
    if (added === undefined) return stamped;
    const { request } = stamped;
    const _meta = { ...(request.params._meta as JsonObject | undefined), ...added };
    return { ...stamped, request: { ...request, params: { ...request.params, _meta } } };
  }, route);
