import { sha256 } from "../../../internal/Digest.ts";
import { LIST_KINDS, type ListKind } from "../../../protocol/Mcp.ts";

// What a server offers may depend on its folder, on any variable, and on its client. These functions
// work out, from where it has been seen so far, what it will offer in another place.

const KEPT_OBSERVATIONS = 16;

export type Part = ListKind | "instructions";

export const PARTS: ReadonlyArray<Part> = [...LIST_KINDS, "instructions"];

/** Where a list was seen: the folder, the client's capabilities and each variable, hashed to hide secrets. */
export type Place = Readonly<Record<string, string>>;

/** No variable can have these names. Each of the client's capabilities has a key that begins with `CLIENT`. */
export const FOLDER = "=folder";
export const SIGN_IN = "=sign-in";
export const CLIENT = "=client";

export interface ListObservation {
  readonly place: Place;
  readonly parts: Readonly<Partial<Record<Part, string>>>;
}

export const hashOf = (text: string | Uint8Array): string => sha256(text).slice(0, 16);

const differences = (one: Place, other: Place): Array<string> =>
  Object.keys({ ...one, ...other }).filter((key) => one[key] !== other[key]);

/** The keys that have been seen to differ without changing this value. */
const irrelevant = (
  sightings: ReadonlyArray<ListObservation>,
  part: Part,
  hash: string | undefined,
): ReadonlySet<string> => {
  const same = sightings.filter(({ parts }) => parts[part] === hash);
  const differingFrom = (other: ListObservation): Array<Array<string>> =>
    same.map(({ place }) => differences(place, other.place));
  const keys = new Set(same.flatMap(differingFrom).flat());
  for (const other of sightings.filter((each) => !same.includes(each))) {
    // The nearest observation of this value shows best what made the difference.
    const [nearest = []] = differingFrom(other).toSorted(
      (one, another) => one.length - another.length,
    );
    for (const key of nearest) keys.delete(key);
  }
  return keys;
};

export interface Prediction {
  readonly hash: string;
  /** Whether the tools were listed for a client with other capabilities, so that this one may get others. */
  readonly isOfOtherClient: boolean;
}

/**
 * What to expect here. Tools that were seen anywhere will do. The other parts can name a user or a
 * project, so they carry over only across what has been seen not to matter.
 */
export const predict = (
  all: ReadonlyArray<ListObservation>,
  place: Place,
  part: Part,
): Prediction | undefined => {
  const sightings = all.filter(({ parts }) => parts[part] !== undefined);
  const firstThat = (mayDiffer: (key: string, hash?: string) => boolean): string | undefined =>
    sightings.find((each) =>
      differences(each.place, place).every((key) => mayDiffer(key, each.parts[part])),
    )?.parts[part];
  const keysFor = new Map<string | undefined, ReadonlySet<string>>();
  const isIrrelevant = (key: string, seen?: string): boolean => {
    if (!keysFor.has(seen)) keysFor.set(seen, irrelevant(sightings, part, seen));
    return keysFor.get(seen)?.has(key) === true;
  };
  const hash =
    firstThat(() => false) ??
    firstThat(isIrrelevant) ??
    (part === "tools"
      ? firstThat((key, seen) => !key.startsWith(CLIENT) || isIrrelevant(key, seen))
      : undefined);
  if (hash !== undefined) return { hash, isOfOtherClient: false };
  const anywhere = sightings[0]?.parts[part];
  return part === "tools" && anywhere !== undefined
    ? { hash: anywhere, isOfOtherClient: true }
    : undefined;
};

/** Adds an observation, newest first. With no hash it forgets the part. Returns the same array if nothing is new. */
export const record = (
  sightings: ReadonlyArray<ListObservation>,
  place: Place,
  part: Part,
  hash: string | undefined,
): ReadonlyArray<ListObservation> => {
  const here = sightings.find((each) => differences(each.place, place).length === 0);
  const before = here?.parts[part];
  if (before === hash) return sightings;
  const withPart = (observation: ListObservation, value: string | undefined): ListObservation => {
    const { [part]: _replaced, ...parts } = observation.parts;
    return { ...observation, parts: value === undefined ? parts : { ...parts, [part]: value } };
  };
  // The server itself has changed, so what it gave elsewhere says nothing any more.
  const others = sightings
    .filter((each) => each !== here)
    .map((each) => (before === undefined ? each : withPart(each, undefined)));
  return [withPart(here ?? { place, parts: {} }, hash), ...others].slice(0, KEPT_OBSERVATIONS);
};
