import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import * as HttpRunner from "effect/cluster/HttpRunner";
import * as MessageStorage from "effect/cluster/MessageStorage";
import type { RunnerAddress } from "effect/cluster/RunnerAddress";
import * as RunnerHealth from "effect/cluster/RunnerHealth";
import * as RunnerServer from "effect/cluster/RunnerServer";
import { RunnerStorage } from "effect/cluster/RunnerStorage";
import * as ShardingConfig from "effect/cluster/ShardingConfig";
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as NetAddress from "effect/net/NetAddress";
import * as Option from "effect/Option";
import * as Queue from "effect/Queue";
import * as RpcSerialization from "effect/rpc/RpcSerialization";
import * as RpcServer from "effect/rpc/RpcServer";
import * as Socket from "effect/socket/Socket";
import { SocketServer } from "effect/socket/SocketServer";
import { WebSocket, WebSocketServer } from "ws";
import { sha256 } from "../../../internal/Digest.ts";
import { NODE_PATH } from "../http/Listener.ts";
import { RUNNER_PREFIX, within } from "./Database.ts";
import type { ClusterSecret } from "./Secret.ts";
import { ClusterTiming } from "./Timing.ts";

const CHALLENGE = "belay-challenge";
const PROOF = "belay-proof";
/** How far two nodes' clocks may differ. */
const SKEW_MS = 5 * 60_000;
/** Messages are bounded by the limits on arguments and results. */
const UNBOUNDED = { maxPayload: 0 };

const hostOf = ({ host, port }: RunnerAddress): string =>
  new URL(`ws://${host.includes(":") ? `[${host}]` : host}:${port}`).host;

/** Effect Cluster's sockets between nodes, on belay's own port. Each end proves the secret to the other. */
export interface Links {
  readonly upgrade: (request: IncomingMessage, socket: Duplex, head: Buffer) => void;
  readonly layer: Layer.Layer<SocketServer | Socket.WebSocketConstructor>;
}

export const makeLinks = Effect.fnUntraced(function* (
  secret: ClusterSecret,
  address: RunnerAddress,
): Effect.fn.Return<Links> {
  const arrivals = yield* Queue.unbounded<WebSocket>();
  const proves = (proof: unknown, ...words: ReadonlyArray<unknown>): boolean =>
    sha256(String(proof)) === sha256(secret.sign(...words));
  // A proof names the node that it is for and opens one link, so whoever comes by it can do nothing with it.
  const self = hostOf(address);
  const spent = new Set<string>();
  const isFresh = (challenge: string): boolean =>
    Math.abs(Date.now() - Number.parseInt(challenge)) < SKEW_MS;
  const admits = ({ headers }: IncomingMessage): boolean => {
    const challenge = String(headers[CHALLENGE]);
    if (
      !isFresh(challenge) ||
      spent.has(challenge) ||
      !proves(headers[PROOF], "caller", self, challenge)
    )
      return false;
    for (const old of spent.add(challenge)) if (!isFresh(old)) spent.delete(old);
    return true;
  };

  const server = new WebSocketServer({
    ...UNBOUNDED,
    noServer: true,
    verifyClient: ({ req }: { req: IncomingMessage }) => admits(req),
  }).on("headers", (lines, { headers }) =>
    lines.push(`${PROOF}: ${secret.sign("listener", headers[CHALLENGE])}`),
  );

  const connect = (url: string): Socket.WebSocketLike => {
    const challenge = `${Date.now()} ${randomUUID()}`;
    const socket = new WebSocket(url, {
      ...UNBOUNDED,
      headers: {
        [CHALLENGE]: challenge,
        [PROOF]: secret.sign("caller", new URL(url).host, challenge),
      },
    });
    socket
      .on("error", () => {})
      .on(
        "upgrade",
        ({ headers }) => proves(headers[PROOF], "listener", challenge) || socket.terminate(),
      );
    return socket as Socket.WebSocketLike;
  };

  const accept = Effect.fnUntraced(function* <R>(
    handler: (socket: Socket.Socket) => Effect.Effect<unknown, unknown, R>,
  ) {
    const arrived = yield* Queue.take(arrivals);
    const serve = Effect.flatMap(
      Socket.fromWebSocket(Effect.sync(() => (arrived.resume(), arrived as Socket.WebSocketLike))),
      handler,
    );
    yield* Effect.forkScoped(
      Effect.ensuring(
        Effect.exit(serve),
        Effect.sync(() => arrived.terminate()),
      ),
    );
  });

  return {
    upgrade: (request, socket, head) =>
      server.handleUpgrade(request, socket, head, (arrived) => {
        arrived.on("error", () => {}).pause();
        Queue.offerUnsafe(arrivals, arrived);
      }),
    layer: Layer.merge(
      Layer.succeed(Socket.WebSocketConstructor, connect),
      Layer.succeed(SocketServer, {
        address: NetAddress.unixPathAddress(NODE_PATH),
        run: (handler) => Effect.scoped(Effect.forever(accept(handler))),
      }),
    ),
  };
});

/**
 * No other node ever wants this one's shard, so it needs no lock. With one, Cluster would stop a node's
 * entities whenever the database was away.
 */
const withoutLocks = Layer.effect(
  RunnerStorage,
  Effect.gen(function* () {
    const stored = yield* RunnerStorage;
    const { query } = yield* ClusterTiming;
    const scope = yield* Effect.scope;
    return {
      ...stored,
      acquire: (_address, shards) => Effect.succeed([...shards]),
      refresh: (address, shards) =>
        Effect.as(
          Effect.forkIn(Effect.exit(Effect.timeout(stored.refresh(address, []), query)), scope),
          [...shards],
        ),
      unregister: (address) => Effect.ignore(within(query)(stored.unregister(address))),
      release: () => Effect.void,
      releaseAll: () => Effect.void,
    };
  }),
);

/** This node as a runner of Effect Cluster. No message is stored. */
export const runnerLayer = (node: string, address: RunnerAddress, links: Links) =>
  Layer.unwrap(
    Effect.map(ClusterTiming, ({ heartbeat, exitGrace }) =>
      RunnerServer.layerWithClients.pipe(
        Layer.provide([
          RpcServer.layerProtocolSocketServer,
          HttpRunner.layerClientProtocolWebsocket({ path: NODE_PATH }),
          Layer.provide(withoutLocks, SqlRunnerStorage.layerStorage({ prefix: RUNNER_PREFIX })),
          MessageStorage.layerNoop,
          RunnerHealth.layerNoop,
        ]),
        Layer.provide([
          links.layer,
          RpcSerialization.layerJson,
          ShardingConfig.layer({
            runnerAddress: Option.some(address),
            // Cluster tells runners apart by address and weight. A node that is restarted has to count as another, or its group is never learned.
            runnerShardWeight: 1 + Number.parseInt(node.slice(0, 8), 16) / 2 ** 32,
            availableShardGroups: [node],
            assignedShardGroups: [node],
            shardsPerGroup: 1,
            shardLockDisableAdvisory: true,
            maxResidentEntities: "unbounded",
            preemptiveShutdown: false,
            entityTerminationTimeout: exitGrace,
            refreshAssignmentsInterval: heartbeat,
          }),
        ]),
      ),
    ),
  );
