import { isPageUri, mapPages } from "../../protocol/Apps.ts";
import { withPlainProse } from "../../protocol/InvisibleCharacters.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import type { Listing, ListKind, Tool } from "../../protocol/Mcp.ts";
import { withoutMistypedFields } from "../../protocol/StrictClients.ts";
import { assignWireNames } from "../../protocol/WireNames.ts";
import type { CatalogEntry } from "./CatalogEntry.ts";
import type { ToolNote } from "./ExposedTools.ts";
import { namespaceOf } from "./Namespaces.ts";

export interface Listed<Item> {
  readonly capability: string;
  /** The name, URI or URI template that the capability itself uses. */
  readonly name: string;
  /** As MCP clients see it, under a name or URI that no other capability has. */
  readonly definition: Item;
}

type ItemOf<Kind extends ListKind> = Listing[Kind][number];

/** One list of every capability, in their order, by the name or URI that clients see. */
export type Snapshot<Kind extends ListKind> = ReadonlyMap<string, Listed<ItemOf<Kind>>>;

const ALIAS = /^belay:\/\/([^/]+)\/(.*)$/s;

const alias = (capability: string, uri: string): string =>
  `belay://${encodeURIComponent(capability)}/${uri}`;

export const resolveAlias = (
  uri: string,
  entries: ReadonlyArray<CatalogEntry>,
): { capability: string; name: string } | undefined => {
  const [, host, name] = ALIAS.exec(uri) ?? [];
  const owner = host && entries.find((entry) => encodeURIComponent(entry.name) === host);
  return owner && name !== undefined ? { capability: owner.name, name } : undefined;
};

const presentable = <T extends JsonObject>(item: T): T =>
  withPlainProse(withoutMistypedFields(item));

const byWireName = <T extends { readonly name: string }>(
  entries: ReadonlyArray<CatalogEntry>,
  itemsOf: (entry: CatalogEntry) => Iterable<T>,
): Map<string, Listed<T>> => {
  const claims = entries.flatMap((entry) =>
    Array.from(itemsOf(entry), (item) => ({
      owner: entry.name,
      prefix: entry.prefix,
      name: item.name,
      isLent: entry.capability.isLent,
      item,
    })),
  );
  return new Map(
    Array.from(assignWireNames(claims), ([wireName, { owner, name, item }]) => [
      wireName,
      { capability: owner, name, definition: { ...item, name: wireName } },
    ]),
  );
};

/** The first capability to offer a URI keeps it. The others' get an alias, and every page a namespace. */
const byUri = <Key extends string, T extends Record<Key | "name", string>>(
  entries: ReadonlyArray<CatalogEntry>,
  key: Key,
  itemsOf: (entry: CatalogEntry) => ReadonlyArray<T> | undefined,
): Map<string, Listed<T>> => {
  const snapshot = new Map<string, Listed<T>>();
  for (const entry of entries) {
    for (const item of itemsOf(entry) ?? []) {
      const name = item[key];
      const owner = snapshot.get(name)?.capability ?? entry.name;
      const uri = isPageUri(name)
        ? namespaceOf(entry.name, entries)(name)
        : owner === entry.name && !ALIAS.test(name)
          ? name
          : alias(entry.name, name);
      const shownName = typeof item.name === "string" ? item.name : name;
      const definition = { ...presentable(item), name: shownName, [key]: uri };
      snapshot.set(uri, { capability: entry.name, name, definition });
    }
  }
  return snapshot;
};

/** A held tool keeps its name, so that no other tool takes it. */
const toolsThat = (
  are: "tools" | "held",
  entries: ReadonlyArray<CatalogEntry>,
): Snapshot<"tools"> => {
  const offers = new Map(entries.map(({ name, offer }) => [name, offer]));
  const named = byWireName<Tool>(entries, ({ name, offer: { tools, held } }) =>
    [...tools.values(), ...held.values()].map(({ advertised }) =>
      mapPages(advertised, namespaceOf(name, entries)),
    ),
  );
  for (const [wireName, { capability, name }] of named)
    if (!offers.get(capability)?.[are].has(name)) named.delete(wireName);
  return named;
};

export const findHeld = (
  entries: ReadonlyArray<CatalogEntry>,
  wireName: string,
): Listed<Tool> | undefined =>
  entries.some(({ offer }) => offer.held.size > 0)
    ? toolsThat("held", entries).get(wireName)
    : undefined;

/** The tool that would have had this name, but for a fault of its own. */
export const findWithheld = (
  entries: ReadonlyArray<CatalogEntry>,
  wireName: string,
): ToolNote | undefined =>
  byWireName(entries, ({ offer }) =>
    offer.notes
      .filter(({ action }) => action === "withheld")
      .map((note) => ({ ...note, name: note.tool })),
  ).get(wireName)?.definition;

export const takeSnapshot: {
  readonly [Kind in ListKind]: (entries: ReadonlyArray<CatalogEntry>) => Snapshot<Kind>;
} = {
  tools: (entries) => toolsThat("tools", entries),
  prompts: (entries) =>
    byWireName(entries, ({ lists: { prompts = [] } }) =>
      new Map(prompts.map((prompt) => [prompt.name, presentable(prompt)])).values(),
    ),
  resources: (entries) => byUri(entries, "uri", ({ lists }) => lists.resources),
  resourceTemplates: (entries) =>
    byUri(entries, "uriTemplate", ({ lists }) => lists.resourceTemplates),
};
