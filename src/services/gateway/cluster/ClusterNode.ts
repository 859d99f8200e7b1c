import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import * as Clock from "effect/Clock";
import { RunnerAddress } from "effect/cluster/RunnerAddress";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { sha256 } from "../../../internal/Digest.ts";
import { orNothing } from "../../../internal/OrNothing.ts";
import { fileStamp } from "../../../native/files/Files.ts";
import { limitPassed } from "../../../protocol/Errors.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { MODERN_REVISION } from "../../../protocol/Mcp.ts";
import { REVISION_HEADER, SESSION_HEADER } from "../../../protocol/McpHeaders.ts";
import type { Control, ControlAnswers } from "../../../protocol/Reports.ts";
import type { RpcError } from "../../../protocol/Transport.ts";
import { askBrokers, relayHeldCalls } from "../../access/ApprovalBroker.ts";
import type { Config } from "../../config/Config.ts";
import { DEFAULT_MAX_BYTES } from "../../observers/journal/Journal.ts";
import { journalFolder } from "../../observers/journal/JournalWriter.ts";
import { Runtime } from "../../runtime/Runtime.ts";
import { bearerOf, reject } from "../http/Authentication.ts";
import type { Front, HttpServer } from "../http/HttpServer.ts";
import { noSuchSession } from "../http/McpRoute.ts";
import { clusterControl } from "./ClusterControl.ts";
import * as Directory from "./Directory.ts";
import { type Answer, exchangesLayer } from "./Exchanges.ts";
import * as Forwarding from "./Forwarding.ts";
import * as Leases from "./Leases.ts";
import { makeLinks, runnerLayer } from "./Links.ts";
import { ENTITY_OPTIONS, entityId, Node } from "./Messages.ts";
import { rateLimit } from "./RateLimit.ts";
import type { ClusterSecret } from "./Secret.ts";
import { shareJournal } from "./SharedJournal.ts";
import { ClusterTiming } from "./Timing.ts";

export interface Options {
  readonly secret: ClusterSecret;
  /** Where the other nodes reach this one. */
  readonly address: { readonly host: string; readonly port: number };
  readonly config: Config;
  readonly stateFolder: string;
  readonly warn: (message: string) => void;
}

/** How a request names its session: by an id, which begins with its node's, or by a name. With neither it begins one. */
const sessionOf = (
  headers: IncomingHttpHeaders,
): { readonly id?: string; readonly name?: string } => {
  const isModern = headers[REVISION_HEADER] === MODERN_REVISION;
  const [id, name] = [headers[SESSION_HEADER], headers["belay-session"]];
  if (id !== undefined && !isModern) return { id: String(id) };
  return name === undefined && !isModern
    ? {}
    : { name: sha256(JSON.stringify([bearerOf(headers), name])) };
};

const digestOf = (path: string): (() => string) => {
  let known = { stamp: "", digest: "" };
  return () => {
    const stamp = fileStamp(path) ?? "none";
    if (stamp !== known.stamp)
      known = { stamp, digest: sha256(orNothing(() => readFileSync(path)) ?? "") };
    return known.digest;
  };
};

/** Makes a listening server one node of a cluster, until the scope closes. */
export const join = Effect.fnUntraced(function* (
  server: HttpServer,
  ownControl: Control<RpcError>,
  { secret, address, config, stateFolder, warn }: Options,
) {
  const timing = yield* ClusterTiming;
  const limits = yield* Limits;
  const clock = yield* Clock.Clock;
  const runtime = yield* Runtime;
  const self = randomBytes(8).toString("hex");
  const runnerAddress = RunnerAddress.make(address);
  const links = yield* makeLinks(secret, runnerAddress);
  const runner = yield* Layer.build(runnerLayer(self, runnerAddress, links));
  const nodeClient = yield* Effect.provideContext(Node.client, runner);

  const askNode = <A>(
    node: string,
    ask: (client: ReturnType<typeof nodeClient>) => Effect.Effect<A, unknown>,
    patience = timing.query,
  ): Effect.Effect<A | undefined> =>
    Effect.catchCause(
      Effect.timeout(ask(nodeClient(entityId(node, "node"))), patience),
      () => Effect.undefined,
    );

  const place = `${address.host}:${address.port}`;
  const configuration = digestOf(config.path);
  const leases = yield* Leases.make({
    id: self,
    address: place,
    warn,
    report: () => {
      const sessions = runtime.leases.all.size;
      return {
        sessions,
        configuration: configuration(),
        hasRoom: !server.isDraining() && sessions < limits.sessions,
      };
    },
    ask: (node) => askNode(node, (client) => client.Condition()),
    onLapse: Effect.suspend(() =>
      Effect.forEach([...runtime.leases.all.keys()], runtime.abortSession, {
        concurrency: "unbounded",
        discard: true,
      }),
    ),
  });
  const directory = yield* Directory.make(self, leases, (node, name) =>
    Effect.map(
      askNode(node, (client) => client.Holds({ name })),
      (holds) => holds === true,
    ),
  );

  const forward = yield* Effect.provideContext(Forwarding.make(self, directory.avoid), runner);

  const answerHere: Answer = Effect.fnUntraced(function* (request, response) {
    const { name } = sessionOf(request.headers);
    const home = name === undefined ? undefined : yield* directory.homeOf(name);
    if (!leases.isServing() || (home?.node ?? self) !== self)
      return yield* reject(
        503,
        "The node that holds this session is cut off from its cluster. Nothing was sent.",
      );
    yield* server.answerHere(request, response, {
      idPrefix: `${self}.`,
      hasMoved: home?.hasMoved === true,
    });
  });

  const condition = Effect.sync(() => ({
    hasDatabase: leases.hasDatabase(),
    isServing: leases.isServing(),
  }));
  const entities = Layer.merge(
    exchangesLayer(answerHere),
    Node.toLayer(
      {
        Condition: () => condition,
        Holds: ({ payload }) => Effect.sync(() => directory.holds(payload.name)),
        Control: ({ payload: { method, params } }) =>
          Effect.match(ownControl(method as keyof ControlAnswers, JSON.parse(params)), {
            onSuccess: (answer) => JSON.stringify({ answer }),
            onFailure: ({ message }) => JSON.stringify({ error: message }),
          }),
        HeldCalls: ({ payload }) =>
          Effect.all({ calls: Effect.orElseSucceed(askBrokers(stateFolder, payload), () => []) }),
      },
      ENTITY_OPTIONS,
    ),
  );
  yield* Effect.provideContext(Layer.build(entities), runner);
  yield* leases.join;
  const maxBytes = config.preferences.journal?.maxBytes ?? DEFAULT_MAX_BYTES;
  yield* shareJournal(
    { self, address: place, folder: journalFolder(stateFolder), maxBytes },
    leases,
    secret,
  );
  // Sooner than a command gives up on a broker, so that a silent node hides only its own calls.
  const patience = Duration.times(timing.drain, 2 / 3);
  yield* relayHeldCalls(stateFolder, (request) =>
    Effect.map(
      Effect.forEach(
        leases.others(),
        ({ id }) => askNode(id, (client) => client.HeldCalls(request), patience),
        { concurrency: "unbounded" },
      ),
      (replies) => replies.flatMap((reply) => reply?.calls ?? []),
    ),
  );

  const allows = rateLimit(limits.tokenRequestsPerSecond, () => clock.currentTimeMillisUnsafe());
  const front: Front = {
    upgrade: links.upgrade,
    isServing: leases.isServing,
    route: Effect.fnUntraced(function* (request, response, token) {
      if (!allows(token.sha256))
        return yield* reject(429, limitPassed("tokenRequestsPerSecond", limits).message, {
          "retry-after": "1",
        });
      const { id, name } = sessionOf(request.headers);
      const node =
        name === undefined
          ? (id?.split(".")[0] ?? directory.roomiest())
          : (yield* directory.homeOf(name)).node;
      if (node === self) return yield* answerHere(request, response);
      if (id !== undefined && !(yield* directory.isMember(node))) return yield* noSuchSession();
      yield* forward(node, name ?? sha256(id ?? ""), request, response);
    }),
  };
  const control = clusterControl(ownControl, leases.others, (node, method, params) =>
    Effect.map(
      askNode(
        node,
        (client) => client.Control({ method, params: JSON.stringify(params) }),
        method === "report" || method === "watch" ? patience : timing.connect,
      ),
      (reply) => reply && JSON.parse(reply),
    ),
  );
  return { front, control, lost: leases.lost };
});
