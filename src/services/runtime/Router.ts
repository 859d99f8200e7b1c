import * as Effect from "effect/Effect";
import { isVisibleTo } from "../../protocol/Apps.ts";
import { type CallError, NotFound } from "../../protocol/Errors.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { ExtensionMethod, Provider, Request, Watcher } from "./Capability.ts";
import type { Catalog, Member } from "./Catalog.ts";
import { showsPages } from "./ClientHandle.ts";
import type { Finder, Place, Sought } from "./Finder.ts";
import { namespaceOf, resolveNamespace } from "./Namespaces.ts";

export interface Route extends Place {
  /** `capability.name`. */
  readonly label: string;
  readonly heedsStop: boolean;
  /** Whether policy leaves it alone, since all that it does has been judged already, or will be. */
  readonly isUnjudged?: boolean;
  readonly provider: Provider;
  readonly request: Request;
}

interface Wanted extends Sought {
  readonly meta?: JsonObject | undefined;
  readonly isFromModel?: boolean | undefined;
}

/** A request to complete an argument, with the prompt's name or the template's URI from its `ref`. */
export interface Completion {
  readonly key: "name" | "uri";
  readonly name: string;
  readonly params: JsonObject;
}

/** Turns what a client asks for into a request to one capability. */
export class Router {
  readonly #catalog: Catalog;
  readonly #finder: Finder;

  constructor(catalog: Catalog, finder: Finder) {
    this.#catalog = catalog;
    this.#finder = finder;
  }

  tool(name: string, args: unknown, wanted: Wanted): Effect.Effect<Route, CallError> {
    const mayBePage = wanted.isFromModel !== true && showsPages(wanted.session.caller);
    const ofPage =
      mayBePage && wanted.capability === undefined ? this.#finder.ofPage(name, wanted) : undefined;
    return Effect.flatMap(ofPage ?? this.#finder.named("tools", name, wanted), (place) =>
      Effect.flatMap(this.#catalog.member(place.capability), (member) => {
        const { tools, held } = member.entry.seenBy(wanted.session.sessionId).offer;
        const tool = (tools.get(place.name) ?? held.get(place.name))?.original;
        // A command is the user's own, and may call what only a page is meant to.
        const isAgent = !mayBePage && wanted.session.caller !== undefined;
        if (tool === undefined || (isAgent && !isVisibleTo("model", tool)))
          return new NotFound({ kind: "tool", wanted: name });
        const params = withMeta({ name: place.name, arguments: args ?? {} }, wanted);
        return Effect.succeed(route(member, place.name, { method: "tools/call", params, tool }));
      }),
    );
  }

  prompt(name: string, args: unknown, wanted: Wanted): Effect.Effect<Route, CallError> {
    return this.#route(this.#finder.named("prompts", name, wanted), (own) => ({
      method: "prompts/get",
      params: withMeta({ name: own, ...(args !== undefined && { arguments: args }) }, wanted),
    }));
  }

  resource(uri: string, wanted: Wanted): Effect.Effect<Route, CallError> {
    return this.#route(this.#finder.resource(uri, wanted), (own) => ({
      method: "resources/read",
      params: withMeta({ uri: own }, wanted),
    }));
  }

  /** A request of an extension. One with no URI has to name its capability. */
  extension(
    method: ExtensionMethod,
    name: string,
    params: JsonObject,
    wanted: Wanted,
  ): Effect.Effect<Route, CallError> {
    const isAboutUri = typeof params.uri === "string";
    return Effect.map(
      this.#route(this.#finder.resource(name, wanted), (uri) => ({
        method,
        params: withMeta(isAboutUri ? { ...params, uri } : params, wanted),
      })),
      (found) => ({ ...found, isUnjudged: !isAboutUri }),
    );
  }

  subscription(uri: string, watcher: Watcher, wanted: Wanted): Effect.Effect<Route, CallError> {
    return Effect.map(this.resource(uri, wanted), (found) => {
      // What an alias has put before the capability's own URI.
      const before = uri.slice(0, uri.length - found.name.length);
      const rename = this.renaming(uri) ?? ((updated: string) => before + updated);
      const onUpdated = (updated: string): void => watcher.onUpdated(rename(updated));
      const { params } = found.request;
      return {
        ...found,
        request: { method: "resources/subscribe", params, watcher: { ...watcher, onUpdated } },
      };
    });
  }

  completion(asked: Completion, wanted: Wanted): Effect.Effect<Route, CallError> {
    const { key, name, params } = asked;
    const found =
      key === "name" ? this.prompt(name, undefined, wanted) : this.resource(name, wanted);
    return Effect.map(found, (route) => ({
      ...route,
      request: {
        method: "completion/complete",
        params: withMeta(
          { ...params, ref: { ...(params.ref as JsonObject), [key]: route.name } },
          wanted,
        ),
      },
    }));
  }

  /** For a URI with a namespace: what puts its capability's other URIs there too. */
  renaming(uri: string): ((own: string) => string) | undefined {
    const all = this.#catalog.entries(undefined);
    const place = resolveNamespace(uri, all);
    return place && namespaceOf(place.capability, all);
  }

  #route(
    found: Effect.Effect<Place, CallError>,
    toRequest: (name: string) => Request,
  ): Effect.Effect<Route, CallError> {
    return Effect.flatMap(found, ({ capability, name }) =>
      Effect.map(this.#catalog.member(capability), (member) =>
        route(member, name, toRequest(name)),
      ),
    );
  }
}

const withMeta = (params: JsonObject, { meta }: Wanted): JsonObject =>
  meta === undefined ? params : { ...params, _meta: meta };

const route = ({ entry, provider }: Member, name: string, request: Request): Route => ({
  capability: entry.name,
  name,
  label: `${entry.name}.${name}`,
  heedsStop: entry.capability.heedsStop === true,
  provider,
  request,
});
