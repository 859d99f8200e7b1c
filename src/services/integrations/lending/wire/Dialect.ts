import * as Data from "effect/Data";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as SchemaGetter from "effect/SchemaGetter";
import { cutTo } from "../../../../internal/Format.ts";
import { isObject, jsonBytes, type JsonObject } from "../../../../protocol/Json.ts";
import { isNumber } from "../../../../protocol/JsonNumber.ts";

const KIB = 1024;
const MIB = 1024 * KIB;

/** `maka` is compatibility epoch 39 to the letter. `belay` adds what that lacks. */
export type Dialect = "maka" | "belay";

export const EPOCH = 39;

export const PROTOCOL = 0;

export const COMPOSITIONS = { maka: "maka.interactive", belay: "belay" } as const;

export const HOST_PATH = "/runtime-host";

/** Before the `kind` of every frame but the handshake's. */
export const KIND_PREFIX = "client.capability.";

/** A call travels in one frame, which has room for the default of `argumentBytes`. */
export const FRAME_BYTES = { maka: 768 * KIB, belay: 65 * MIB } as const;

export const LONGEST_MESSAGE = 4096;

/** The limits of epoch 39. */
export const MAKA = {
  offers: 32,
  toolsPerOffer: 64,
  tools: 256,
  manifestBytes: 56 * KIB,
  schemaBytes: 32 * KIB,
  argumentBytes: 40 * KIB,
  inlineBytes: 40 * KIB,
  resultBytes: 24 * MIB,
  blocks: 256,
  calls: 8,
  progressTotal: 1024,
  jsonDepth: 32,
  jsonNodes: 8192,
  keyLength: 256,
} as const;

export const SIGN_IN = { serviceId: "oauth_presentation", version: "1" } as const;

export const isSignIn = (service: { serviceId: string; version: string }): boolean =>
  service.serviceId === SIGN_IN.serviceId && service.version === SIGN_IN.version;

/** The other end has broken the protocol, which ends the link. */
export class Violation extends Data.TaggedError("Violation")<{ readonly reason: string }> {}

/** Whether epoch 39 takes this as a value of its type `json`. */
export const isMakaJson = (root: unknown): boolean => {
  let nodes = 0;
  const fits = (value: unknown, depth: number): boolean => {
    if (++nodes > MAKA.jsonNodes || depth > MAKA.jsonDepth) return false;
    if (isNumber(value)) return Number.isFinite(Number(value));
    if (typeof value !== "object" || value === null) return true;
    if (Array.isArray(value)) return value.every((item) => fits(item, depth + 1));
    return Object.entries(value).every(
      ([key, item]) => key !== "" && key.length <= MAKA.keyLength && fits(item, depth + 1),
    );
  };
  return fits(root, 1);
};

export const isBase64 = (text: string): boolean =>
  text !== "" && Buffer.from(text, "base64").toString("base64") === text;

/** The other end's words, fit for one line of a log. */
export const quoted = (text: string): string => JSON.stringify(cutTo(text, 200));

/** Text as a part of a name. It has no `__`, so no such name with `__` after it begins another. */
export const asNamePart = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/[^A-Za-z0-9-]+/g, "_")
    .slice(0, 96)
    .replace(/^_|_$/g, "") || "unnamed";

export const Id = Schema.String.check(Schema.isPattern(/^[A-Za-z0-9_-]{1,128}$/));

/** A number, which may be a `JsonNumber` to keep its digits. */
export const Amount = Schema.declare(
  (value): value is number => isNumber(value) && Number.isFinite(Number(value)),
  { expected: "a finite number" },
);

/** A count, which some languages write as 1.0. */
export const Count = Amount.pipe(
  Schema.decodeTo(Schema.Int.check(Schema.isGreaterThanOrEqualTo(0)), {
    decode: SchemaGetter.transform(Number),
    encode: SchemaGetter.passthrough(),
  }),
);

export const text = (longest: number): Schema.String =>
  Schema.String.check(
    Schema.makeFilter(
      (value) => (value !== "" && value.length <= longest) || `Expected 1 to ${longest} characters`,
    ),
  );

/** A JSON object. `makaBytes` applies only in that dialect: belay's own limits fail a call, not its link. */
export const jsonObject = (dialect: Dialect, makaBytes: number): Schema.Codec<JsonObject> =>
  Schema.declare(
    (value): value is JsonObject =>
      isObject(value) &&
      (dialect === "belay" || (isMakaJson(value) && jsonBytes(value) <= makaBytes)),
    { expected: "an object within the limits" },
  );

/** A key that only belay's dialect has. */
export const extra = <S extends Schema.Top>(dialect: Dialect, schema: S): Schema.optionalKey<S> =>
  Schema.optionalKey(dialect === "belay" ? schema : (Schema.Never as unknown as S));

export const perDialect = <A>(make: (dialect: Dialect) => A): Readonly<Record<Dialect, A>> => ({
  maka: make("maka"),
  belay: make("belay"),
});

/** Unless `isOpen`, a key that the schema does not name is a violation. */
export const check = <A>(
  what: string,
  schema: Schema.Codec<A>,
  value: unknown,
  isOpen = false,
): Result.Result<A, Violation> =>
  Result.mapError(
    Schema.decodeUnknownResult(schema)(value, { onExcessProperty: isOpen ? "ignore" : "error" }),
    ({ message }) =>
      new Violation({ reason: `${what} is invalid (${cutTo(message.replace(/\s+/g, " "), 200)})` }),
  );
