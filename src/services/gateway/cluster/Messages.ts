import * as ClusterSchema from "effect/cluster/ClusterSchema";
import * as Entity from "effect/cluster/Entity";
import * as Rpc from "effect/rpc/Rpc";
import * as Schema from "effect/Schema";
import { BrokerReply, BrokerRequest } from "../../../protocol/Reports.ts";

// An entity's id begins with its node's, which is new at each start and is that node's only shard group.
// So no session ever moves, and what Cluster resends can reach no other node, nor a later life of this one.

export const entityId = (node: string, name: string): string => `${node}/${name}`;

const nodeOf = (id: string): string => id.slice(0, id.indexOf("/"));

/** Node encodes it many times faster than a schema does. */
const Base64 = Schema.String;

const Headers = Schema.Record(Schema.String, Schema.String);

/** The node that took an HTTP request, and its count of those that it has passed on. */
const ExchangeId = { origin: Schema.String, number: Schema.Int };

/** What a response has gained since the batch before. */
export const Batch = Schema.Struct({
  head: Schema.NullOr(Schema.Struct({ status: Schema.Int, headers: Headers })),
  body: Base64,
  /** `lost` if the rest cannot be had. The request may have been served. */
  state: Schema.Literals(["open", "ended", "lost"]),
});

export type Batch = typeof Batch.Type;

/** What the node that took a request has found its token to be. The token itself stays there. */
const Holder = Schema.Struct({
  name: Schema.String,
  sha256: Schema.String,
  profile: Schema.optional(Schema.String),
});

/** A part of a long body, sent ahead of its request so that other sessions' messages get in between. */
export const Write = Schema.Struct({ ...ExchangeId, piece: Schema.Int, body: Base64 });
export const Send = Schema.Struct({
  ...ExchangeId,
  token: Holder,
  method: Schema.String,
  headers: Headers,
  /** The number under which pieces were sent ahead of `body`, and how many. */
  upload: Schema.Int,
  pieces: Schema.Int,
  body: Base64,
});
export const Read = Schema.Struct({ ...ExchangeId, batch: Schema.Int });
export const Close = Schema.Struct(ExchangeId);

/** The status by which a node hands a request back unread, for another node to take. */
export const MISDIRECTED = 421;

/** Calls, answers to questions, cancellations and releases all reach a session as its HTTP requests. */
export const Session = Entity.make("Session", [
  Rpc.make("Write", { payload: Write }),
  Rpc.make("Send", { payload: Send, success: Batch }),
  Rpc.make("Read", { payload: Read, success: Batch }),
  // For a client that is there, but is not reading.
  Rpc.make("Keep", { payload: Close }),
  Rpc.make("Close", { payload: Close }),
])
  .annotate(ClusterSchema.ShardGroup, nodeOf)
  .annotateRpcs(ClusterSchema.ClientTracingEnabled, false);

export const Condition = Schema.Struct({ hasDatabase: Schema.Boolean, isServing: Schema.Boolean });

/** A stop or a revocation that the database has not got. `id` tells it from others of the same file. */
export const Restriction = Schema.Struct({ path: Schema.String, id: Schema.String });

/** What only a node itself can tell. */
export const Node = Entity.make("Node", [
  Rpc.make("Condition", {
    payload: { from: Schema.String, restrictions: Schema.Array(Restriction) },
    success: Condition,
  }),
  Rpc.make("Holds", { payload: { name: Schema.String }, success: Schema.Boolean }),
  Rpc.make("HeldCalls", { payload: BrokerRequest, success: BrokerReply }),
  // As JSON, since control's messages only ever grow, and nodes may be of different versions.
  Rpc.make("Control", {
    payload: { method: Schema.String, params: Schema.String },
    success: Schema.String,
  }),
]).annotate(ClusterSchema.ShardGroup, nodeOf);

/** An entity holds no state of its own, so it may be dropped when idle and made again. */
export const ENTITY_OPTIONS = {
  concurrency: "unbounded",
  mailboxCapacity: "unbounded",
  disableFatalDefects: true,
} as const;
