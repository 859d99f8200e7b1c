import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { isObject, nestsDeeperThan } from "../../../../protocol/Json.ts";
import {
  Amount,
  check,
  Count,
  type Dialect,
  extra,
  FRAME_BYTES,
  Id,
  jsonObject,
  KIND_PREFIX,
  LONGEST_MESSAGE,
  MAKA,
  perDialect,
  quoted,
  text,
  Violation,
} from "./Dialect.ts";

/** Far beyond `jsonDepth`, and short of what overflows the stack when it is written out again. */
const DEEPEST_FRAME = 1024;

const BELAY_KINDS = new Set(["session_release", "goodbye", "ping", "pong"]);

const frame = <const Kind extends string, const Fields extends Schema.Struct.Fields>(
  kind: Kind,
  fields: Fields,
): Schema.Struct<Fields & { readonly kind: Schema.Literal<Kind> }> =>
  Schema.Struct({ ...fields, kind: Schema.Literal(kind) });

const invocationId = Id;

const HOST_FRAMES = perDialect((dialect) => [
  frame("call", {
    invocationId,
    registrationId: Id,
    offerId: Id,
    sessionId: Id,
    turnId: Id,
    toolCallId: Id,
    serverId: text(128),
    toolName: text(dialect === "maka" ? 128 : Infinity),
    arguments: jsonObject(dialect, MAKA.argumentBytes),
    cwd: Schema.optionalKey(text(4096)),
  }),
  frame("service_call", {
    invocationId,
    registrationId: Id,
    serviceId: Id,
    version: text(64),
    method: Id,
    input: jsonObject(dialect, MAKA.argumentBytes),
  }),
  frame("admitted", { invocationId }),
  frame("cancel", { invocationId }),
  frame("release", { invocationId }),
  frame("registration_release", { registrationId: Id }),
  frame("session_release", { sessionId: Id }),
  frame("goodbye", { message: text(LONGEST_MESSAGE), isFinal: Schema.Boolean }),
  frame("ping", {}),
  frame("pong", {}),
]);

const PROVIDER_FRAMES = perDialect((dialect) => {
  const failure = {
    invocationId,
    message: text(LONGEST_MESSAGE),
    error: extra(dialect, Schema.Unknown),
  };
  const amount = dialect === "maka" ? Count : Amount;
  return [
    frame("accepted", { invocationId }),
    frame("rejected", failure),
    frame("failed", failure),
    frame("result", { invocationId, result: Schema.Unknown }),
    frame("result_start", { invocationId, byteLength: Count, chunkCount: Count }),
    frame("result_chunk", { invocationId, index: Count, data: Schema.String }),
    frame("progress", {
      invocationId,
      current: amount,
      total: Schema.optionalKey(amount),
      message: extra(dialect, text(LONGEST_MESSAGE)),
    }),
    frame("ping", {}),
    frame("pong", {}),
  ];
});

const Request = Schema.Struct({
  requestId: text(128),
  operation: text(128),
  input: Schema.Unknown,
});

const Reply = Schema.Union([
  Schema.Struct({
    requestId: Schema.String,
    ok: Schema.Literal(true),
    result: Schema.Struct({ notes: Schema.optionalKey(Schema.Array(Schema.String)) }),
  }),
  Schema.Struct({
    requestId: Schema.String,
    ok: Schema.Literal(false),
    error: Schema.Struct({ code: Schema.String, message: Schema.String }),
  }),
]);

export type Request = typeof Request.Type;
export type Reply = typeof Reply.Type;
export type HostFrame = (typeof HOST_FRAMES)["belay"][number]["Type"];
export type ProviderFrame = (typeof PROVIDER_FRAMES)["belay"][number]["Type"];

/** One message, as it came. */
export interface Received {
  readonly value: unknown;
  readonly bytes: number;
}

const broken = (reason: string): Result.Result<never, Violation> =>
  Result.fail(new Violation({ reason }));

const read = <Frame, Other>(
  dialect: Dialect,
  { value, bytes }: Received,
  frames: ReadonlyArray<Schema.Codec<Frame> & { fields: { kind: { literal: string } } }>,
  readOther: (value: object) => Result.Result<Other, Violation>,
): Result.Result<Frame | Other, Violation> => {
  if (bytes > FRAME_BYTES[dialect]) return broken(`a frame is over ${FRAME_BYTES[dialect]} bytes`);
  if (!isObject(value)) return broken("a frame is not an object");
  if (nestsDeeperThan(value, DEEPEST_FRAME)) return broken("a frame is nested too deeply");
  if (typeof value.kind !== "string" || !value.kind.startsWith(KIND_PREFIX))
    return readOther(value);
  const kind = value.kind.slice(KIND_PREFIX.length);
  const schema = frames.find(({ fields }) => fields.kind.literal === kind);
  return schema === undefined || (dialect === "maka" && BELAY_KINDS.has(kind))
    ? broken(`a frame has the unknown kind ${quoted(value.kind)}`)
    : check(`a "${kind}" frame`, schema, { ...value, kind });
};

/** Decodes a host's frame. Notices that do not concern a lender are ignored. */
export const readFromHost = (
  dialect: Dialect,
  received: Received,
): Result.Result<HostFrame | { kind: "notice" } | { kind: "reply"; reply: Reply }, Violation> =>
  read<HostFrame, { kind: "notice" } | { kind: "reply"; reply: Reply }>(
    dialect,
    received,
    HOST_FRAMES[dialect],
    (value) =>
      "kind" in value
        ? Result.succeed({ kind: "notice" })
        : Result.map(check("a reply", Reply, value, true), (reply) => ({ kind: "reply", reply })),
  );

export const readFromProvider = (
  dialect: Dialect,
  received: Received,
): Result.Result<ProviderFrame | { kind: "request"; request: Request }, Violation> =>
  read<ProviderFrame, { kind: "request"; request: Request }>(
    dialect,
    received,
    PROVIDER_FRAMES[dialect],
    (value) =>
      Result.map(check("a request", Request, value), (request) => ({ kind: "request", request })),
  );

export const onWire = (sent: HostFrame | ProviderFrame): object => ({
  ...sent,
  kind: KIND_PREFIX + sent.kind,
});

export const Hello = Schema.Struct({
  kind: Schema.Literal("hello"),
  clientInstanceId: text(128),
  protocolMin: Count,
  protocolMax: Count,
  compatibilityEpoch: Count,
  compositionId: Schema.optionalKey(text(128)),
});

export const Welcome = Schema.Struct({
  kind: Schema.Literals(["accepted", "incompatible", "draining"]),
  hostEpoch: text(128),
  selectedProtocol: Schema.optionalKey(Count),
  compatibilityEpoch: Schema.optionalKey(Count),
  compositionId: Schema.optionalKey(text(128)),
});
