import { isObject, type JsonObject } from "../../protocol/Json.ts";

// Clients know pages and skills by their scheme, so two servers' are kept apart by a leading segment:
// `ui://chart/view` becomes `ui://sales.belay/chart/view`. A server that is alone keeps its URIs.

const SCHEME = /^[a-z][a-z\d+.-]*:\/\//i;
const NAMESPACED = /^([a-z][a-z\d+.-]*:\/\/)([^/]+)\.belay\/(.*)$/is;

type Capabilities = ReadonlyArray<{ readonly name: string }>;

export const namespaceOf =
  (capability: string, all: Capabilities) =>
  (uri: string): string =>
    all.length === 1
      ? uri
      : uri.replace(SCHEME, (scheme) => `${scheme}${encodeURIComponent(capability)}.belay/`);

export const resolveNamespace = (
  uri: string,
  all: Capabilities,
): { capability: string; name: string } | undefined => {
  const [, scheme, segment, rest] = NAMESPACED.exec(uri) ?? [];
  const owner = segment && all.find(({ name }) => encodeURIComponent(name) === segment);
  return owner ? { capability: owner.name, name: `${scheme}${rest}` } : undefined;
};

/** Where a read, a folder and a skill hold URIs. Texts and bytes are left alone: digests cover them. */
const HOLDERS = ["contents", "resources", "skills", "skill"];

export const mapUris = (holder: JsonObject, change: (uri: string) => string): JsonObject => {
  const within = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(within) : isObject(value) ? mapUris(value, change) : value;
  return {
    ...holder,
    ...(typeof holder.uri === "string" && { uri: change(holder.uri) }),
    ...Object.fromEntries(
      HOLDERS.filter((key) => key in holder).map((key) => [key, within(holder[key])]),
    ),
  };
};
