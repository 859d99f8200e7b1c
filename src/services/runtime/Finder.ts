import * as Effect from "effect/Effect";
import { keepNewest } from "../../internal/Collections.ts";
import { nearest } from "../../internal/Format.ts";
import { fitsTemplate } from "../../internal/Globs.ts";
import { isPageUri, isVisibleTo, pagesOf } from "../../protocol/Apps.ts";
import { type CallError, NotFound } from "../../protocol/Errors.ts";
import { itemsWith } from "../../protocol/json/LazyJson.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import type { ListKind } from "../../protocol/Mcp.ts";
import { couldOwn } from "../../protocol/WireNames.ts";
import type { SessionContext } from "./Capability.ts";
import type { Catalog, Member } from "./Catalog.ts";
import type { CatalogEntry } from "./CatalogEntry.ts";
import type { ToolNote } from "./ExposedTools.ts";
import { resolveNamespace } from "./Namespaces.ts";
import { findHeld, findWithheld, resolveAlias, type Snapshot } from "./Snapshot.ts";

const REMEMBERED_LINKS = 4096;
const LONGEST_LINK = 2048;
const LINKS_READ_BYTES = 512 * 1024;

export interface Sought {
  readonly session: SessionContext;
  readonly onDelay: (capability: string) => void;
  readonly capability?: string | undefined;
}

export interface Place {
  readonly capability: string;
  /** The tool's or prompt's own name, or the resource's URI. */
  readonly name: string;
}

/** Finds the capability that a name or URI belongs to. */
export class Finder {
  readonly #catalog: Catalog;
  /** Tools link to resources that are in no list. Keyed by session and URI, oldest first. */
  readonly #links = new Map<string, string>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  rememberLinks(sessionId: string, capability: string, { content }: JsonObject): void {
    for (const block of itemsWith(content, "resource_link", LINKS_READ_BYTES)) {
      if (!isObject(block) || block.type !== "resource_link") continue;
      if (typeof block.uri !== "string" || block.uri.length > LONGEST_LINK) continue;
      this.#links.set(`${sessionId}\0${block.uri}`, capability);
      keepNewest(this.#links, REMEMBERED_LINKS);
    }
  }

  /** A page calls tools by the names that its own server gives them, and does not say which that is. */
  ofPage(
    name: string,
    { session: { sessionId } }: Sought,
  ): Effect.Effect<Place, CallError> | undefined {
    const listed = this.#catalog.snapshot("tools", sessionId);
    if (listed.has(name)) return undefined;
    const tools = [...listed.values()];
    const withPages = new Set(
      tools
        .filter(({ definition }) => pagesOf(definition).length > 0)
        .map((tool) => tool.capability),
    );
    const [only, ...others] = tools.filter(
      (tool) =>
        tool.name === name && withPages.has(tool.capability) && isVisibleTo("app", tool.definition),
    );
    if (only === undefined || others.length === 0) return only && Effect.succeed(only);
    const servers = [only, ...others].map(({ capability }) => `"${capability}"`).join(" and ");
    return new NotFound({
      kind: "tool",
      wanted: name,
      whyWithheld: `${servers} both have it, and a page does not say whose it is. Serve one of them by itself, with a profile`,
    });
  }

  named(
    kind: "tools" | "prompts",
    name: string,
    { session, onDelay, capability: within }: Sought,
  ): Effect.Effect<Place, CallError> {
    const catalog = this.#catalog;
    const { sessionId } = session;
    const entries = (): ReadonlyArray<CatalogEntry> => catalog.entries(sessionId);
    const notFound = (
      wanted: string,
      suggestion: string | undefined,
      withheld: ToolNote | undefined,
    ): NotFound =>
      kind === "tools" && withheld !== undefined
        ? new NotFound({ kind: "tool", wanted, whyWithheld: withheld.reason })
        : new NotFound({ kind: kind === "tools" ? "tool" : "prompt", wanted, suggestion });

    if (within === undefined) {
      return this.#find({
        session,
        onDelay,
        kinds: [kind],
        lookUp: () =>
          catalog.snapshot(kind, sessionId).get(name) ??
          (kind === "tools" ? findHeld(entries(), name) : undefined),
        candidates: () => {
          const owners = catalog.members
            .filter(({ entry }) => couldOwn(entry.prefix, name))
            .toSorted((one, other) => other.entry.prefix.length - one.entry.prefix.length);
          // A server with no prefix could own any name, and must not hold up others' mistyped ones.
          return owners.filter(
            ({ entry }) => entry.prefix !== "" || owners[0]?.entry.prefix === "",
          );
        },
        otherwise: (failure) => {
          const near = nearest(name, catalog.snapshot(kind, sessionId).keys());
          return failure ?? notFound(name, near, findWithheld(entries(), name));
        },
      });
    }
    return Effect.flatMap(catalog.member(within), (member) => {
      const entry = (): CatalogEntry => member.entry.seenBy(sessionId);
      const known = (): ReadonlyMap<string, unknown> =>
        kind === "tools"
          ? entry().offer.tools
          : new Map(entry().lists.prompts?.map((prompt) => [prompt.name, prompt]));
      return this.#find({
        session,
        onDelay,
        kinds: [kind],
        lookUp: () =>
          known().has(name) || (kind === "tools" && entry().offer.held.has(name))
            ? { capability: within, name }
            : undefined,
        candidates: () => [member],
        otherwise: (failure) => {
          const near = nearest(name, known().keys());
          const withheld = entry().offer.notes.find(({ tool }) => tool === name);
          return failure ?? notFound(`${within}.${name}`, near && `${within}.${near}`, withheld);
        },
      });
    });
  }

  resource(uri: string, { session, capability: within }: Sought): Effect.Effect<Place, CallError> {
    if (within !== undefined) return Effect.succeed({ capability: within, name: uri });
    const catalog = this.#catalog;
    const { sessionId } = session;
    const at = (capability: string | undefined): Place | undefined =>
      capability === undefined ? undefined : { capability, name: uri };
    const templates = (): Snapshot<"resourceTemplates"> =>
      catalog.snapshot("resourceTemplates", sessionId);
    const lookUp = (): Place | undefined =>
      resolveAlias(uri, catalog.entries(sessionId)) ??
      resolveNamespace(uri, catalog.entries(sessionId)) ??
      at(this.#links.get(`${sessionId}\0${uri}`)) ??
      catalog.snapshot("resources", sessionId).get(uri) ??
      templates().get(uri) ??
      at([...templates().values()].find(({ name }) => fitsTemplate(name, uri))?.capability) ??
      at(isPageUri(uri) ? pageOwner() : undefined);
    // A result, or a page itself, may name a page as its server does.
    const pageOwner = (): string | undefined =>
      catalog
        .entries(sessionId)
        .find(
          ({ lists, offer }) =>
            lists.resources?.some((each) => each.uri === uri) ||
            [...offer.tools.values()].some(({ original }) => pagesOf(original).includes(uri)),
        )?.name;
    // A server need not list all that it serves. If only one has resources, it can be asked.
    // Pages and skills are often in no list, and those of a server that is alone have no namespace.
    const soleOwner = (): Place | undefined => {
      const all = catalog.entries(sessionId);
      const [owner, ...others] = all.filter(
        ({ lists }) =>
          (all.length === 1 && /^(ui|skill):/.test(uri)) ||
          lists.resources?.length ||
          lists.resourceTemplates?.length,
      );
      return at(others.length === 0 ? owner?.name : undefined);
    };
    const kinds = ["resources", "resourceTemplates"] as const;
    const search = { session, kinds, lookUp, candidates: () => catalog.members };
    const notFound = (): NotFound => new NotFound({ kind: "resource", wanted: uri });
    return this.#find({
      ...search,
      freshness: "cached",
      otherwise: () =>
        this.#find({ ...search, lookUp: () => lookUp() ?? soleOwner(), otherwise: notFound }),
    });
  }

  /** Looks a name up. If it is missing, asks the candidates for their lists, so that a stale cache refuses nothing. */
  #find(search: {
    readonly session: SessionContext;
    readonly onDelay?: Sought["onDelay"];
    readonly kinds: ReadonlyArray<ListKind>;
    readonly freshness?: "cached";
    readonly lookUp: () => Place | undefined;
    readonly candidates: () => ReadonlyArray<Member>;
    readonly otherwise: (firstFailure: CallError | undefined) => Effect.Effect<Place, CallError>;
  }): Effect.Effect<Place, CallError> {
    return Effect.suspend(() => {
      const place = search.lookUp();
      if (place !== undefined) return Effect.succeed(place);
      const { session, freshness = "current" } = search;
      const failures: Array<CallError | undefined> = [];
      const candidates = search.candidates();
      for (const { entry } of candidates) search.onDelay?.(entry.name);
      const arrivals = candidates
        .flatMap((member) => search.kinds.map((kind) => ({ member, kind })))
        .map(({ member, kind }, index) =>
          this.#catalog.discover(member, kind, freshness, session).pipe(
            Effect.tapError((error) => Effect.sync(() => (failures[index] = error))),
            Effect.flatMap(() => Effect.fromNullishOr(search.lookUp())),
          ),
        );
      if (arrivals.length === 0) return search.otherwise(undefined);
      return Effect.catch(Effect.raceAll(arrivals), () => search.otherwise(failures.find(Boolean)));
    });
  }
}
