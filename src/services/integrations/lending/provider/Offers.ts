import * as Result from "effect/Result";
import { sha256 } from "../../../../internal/Digest.ts";
import { cutTo } from "../../../../internal/Format.ts";
import { jsonBytes, type JsonObject } from "../../../../protocol/Json.ts";
import type { Tool } from "../../../../protocol/Mcp.ts";
import type { CapabilityInfo } from "../../../runtime/CatalogEntry.ts";
import type { Listed } from "../../../runtime/Snapshot.ts";
import { asNamePart, type Dialect, FRAME_BYTES, isMakaJson, MAKA } from "../wire/Dialect.ts";
import { HINTS, type LentTool, modelName, type Offer } from "../wire/Manifest.ts";
import { strictSchema } from "../wire/StrictSchema.ts";

/** For a manifest's id and services, and the request around it. */
const RESERVED_BYTES = 512;

// By label too, since a server may be named "browser".
const BUILT_IN_IDS = new Map([
  ["browser Browser", "desktop_browser"],
  ["desktop Desktop", "desktop_computer_use"],
]);

const ROOM = {
  maka: { ...MAKA, bytes: MAKA.manifestBytes },
  belay: { offers: Infinity, toolsPerOffer: Infinity, tools: Infinity, bytes: FRAME_BYTES.belay },
};

export interface Offering {
  readonly offers: ReadonlyArray<Offer>;
  /** The capability behind each `serverId`. */
  readonly capabilities: ReadonlyMap<string, string>;
  /** What was cleaned, split or withheld. */
  readonly notes: ReadonlyArray<string>;
}

type Described = Result.Result<{ tool: LentTool; dropped: Iterable<string> }, string>;

const forBelay = (serverId: string, { name, definition }: Listed<Tool>): Described => {
  if (name === "") return Result.fail("a tool needs a name");
  const { name: _wireName, inputSchema, description, annotations, ...details } = definition;
  const tool = {
    serverId,
    name,
    inputSchema,
    ...(description && { description }),
    ...(annotations && { annotations }),
    ...(Object.keys(details).length > 0 && { details }),
  };
  return Result.succeed({ tool, dropped: [] });
};

const forMaka = (serverId: string, { name, definition }: Listed<Tool>): Described => {
  if (name === "" || name.length > 128) return Result.fail("a name takes 1 to 128 characters");
  const { schema, dropped } = strictSchema(definition.inputSchema);
  if (!isMakaJson(schema) || jsonBytes(schema) > MAKA.schemaBytes)
    return Result.fail("the host takes no schema that large or deep");
  const { description, annotations: given = {}, title = given.title } = definition;
  const annotations: JsonObject = {
    ...(title && { title: cutTo(title, 128) }),
    ...Object.fromEntries(HINTS.flatMap((hint) => (hint in given ? [[hint, given[hint]]] : []))),
  };
  const tool = {
    serverId,
    name,
    inputSchema: schema,
    ...(description && { description: cutTo(description, 8192) }),
    ...(Object.keys(annotations).length > 0 && { annotations }),
  };
  return Result.succeed({ tool, dropped });
};

/** The catalog as offers that a host of this dialect takes. */
export const toOffers = (
  dialect: Dialect,
  infos: ReadonlyArray<CapabilityInfo>,
  listed: ReadonlyArray<Listed<Tool>>,
  hostPathAccess: Offer["hostPathAccess"],
): Offering => {
  const room = ROOM[dialect];
  const offers: Array<Offer & { tools: Array<LentTool> }> = [];
  const capabilities = new Map<string, string>();
  const notes: Array<string> = [];
  const ids = new Set<string>();
  const names = new Set<string>();
  let bytes = RESERVED_BYTES;

  const freshId = (wanted: string): string => {
    const id = ids.has(wanted) ? `${wanted}-${sha256(String(ids.size)).slice(0, 6)}` : wanted;
    ids.add(id);
    return id;
  };

  for (const { name: capability, label, description } of infos) {
    const own = listed.filter((tool) => tool.capability === capability);
    if (own.length === 0) continue;
    const serverId = freshId(BUILT_IN_IDS.get(`${capability} ${label}`) ?? asNamePart(capability));
    const heading = {
      offerId: serverId,
      version: "0",
      affinity: "session",
      hostPathAccess,
      label: cutTo(label || capability, 128),
      ...(description && { description: cutTo(description, 1024) }),
    } as const;
    const parts: typeof offers = [];

    /** Adds a tool to an offer, or says why not. */
    const place = (tool: LentTool): string | undefined => {
      const last = parts.at(-1);
      const open = last !== undefined && last.tools.length < room.toolsPerOffer ? last : undefined;
      const cost = jsonBytes(tool) + 1 + (open ? 0 : jsonBytes(heading) + 32);
      // Over two that are the same in this, the host would refuse the whole manifest.
      const name = dialect === "maka" ? modelName(tool) : `${serverId} ${tool.name}`;
      if (names.has(name)) return "the host would give another tool the same name";
      const excess =
        (names.size >= room.tools && `${room.tools} tools`) ||
        (!open && offers.length + parts.length >= room.offers && `${room.offers} offers`) ||
        (bytes + cost > room.bytes && `${room.bytes} bytes of definitions`);
      if (excess !== false) return `the host takes only ${excess}. Choose with "includeTools"`;
      bytes += cost;
      names.add(name);
      if (open) open.tools.push(tool);
      else {
        const offerId = last ? freshId(`${serverId}_${parts.length + 1}`) : serverId;
        parts.push({ ...heading, offerId, tools: [tool] });
      }
      return undefined;
    };

    const withheld = new Map<string, ReadonlyArray<string>>();
    const dropped = new Set<string>();
    for (const each of own) {
      const described = (dialect === "maka" ? forMaka : forBelay)(serverId, each);
      const why = Result.isFailure(described) ? described.failure : place(described.success.tool);
      if (why !== undefined) withheld.set(why, [...(withheld.get(why) ?? []), each.name]);
      else if (Result.isSuccess(described))
        for (const keyword of described.success.dropped) dropped.add(keyword);
    }
    offers.push(...parts);
    if (parts.length > 0) capabilities.set(serverId, capability);
    if (parts.length > 1) notes.push(`"${capability}" is split into ${parts.length} offers.`);
    if (dropped.size > 0)
      notes.push(`The schemas of "${capability}" are offered without ${[...dropped].join(", ")}.`);
    for (const [why, tools] of withheld)
      notes.push(`Of "${capability}", these are withheld: ${tools.join(", ")}. Why: ${why}.`);
  }
  return { offers, capabilities, notes };
};
