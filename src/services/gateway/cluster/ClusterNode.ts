import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";

import { RunnerAddress } from "effect/cluster/RunnerAddress";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { InFlight } from "../../../internal/Collections.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { orNothing } from "../../../internal/OrNothing.ts";
import { fileStamp } from "../../../native/files/Files.ts";
import { Limits } from "../../../protocol/Limits.ts";

import type { Control, ControlAnswers } from "../../../protocol/Reports.ts";
import type { RpcError } from "../../../protocol/Transport.ts";
import { askBrokers, relayHeldCalls } from "../../access/ApprovalBroker.ts";
import type { Config } from "../../config/Config.ts";
import { DEFAULT_MAX_BYTES } from "../../observers/journal/Journal.ts";

import { Runtime } from "../../runtime/Runtime.ts";

import type { Front, HttpServer } from "../http/HttpServer.ts";

import { clusterControl } from "./ClusterControl.ts";
import * as Directory from "./Directory.ts";
import { exchangesLayer, type FetchedResponse } from "./Exchanges.ts";
import * as Forwarding from "./Forwarding.ts";
import * as Leases from "./Leases.ts";
import { makeLinks, runnerLayer } from "./Links.ts";
import { ENTITY_OPTIONS, entityId, Node } from "./Messages.ts";
import * as Routing from "./Routing.ts";
import type { ClusterSecret } from "./Secret.ts";
import type { SharedFiles } from "./SharedFiles.ts";
import { shareJournal } from "./SharedJournal.ts";
import { ClusterTiming } from "./Timing.ts";

export interface Options {
  readonly secret: ClusterSecret;
  /** Where the other nodes reach this one. */
  readonly address: { readonly host: string; readonly port: number };
  readonly files: SharedFiles;
  readonly config: Config;
  readonly stateFolder: string;
  readonly warn: (message: string) => void;
}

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
  { secret, files, address, config, stateFolder, warn }: Options,
) {
  const timing = yield* ClusterTiming;
  const limits = yield* Limits;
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

  const hasRoom = (): boolean => !server.isDraining() && runtime.leases.all.size < limits.sessions;
  const place = `${address.host}:${address.port}`;
  const configuration = digestOf(config.path);
  const leases: Leases.Leases = yield* Leases.make({
    id: self,
    address: place,
    warn,
    report: () => ({
      sessions: runtime.leases.all.size,
      configuration: configuration(),
      hasRoom: hasRoom(),
    }),
    ask: (node) =>
      askNode(node, (client) =>
        client.Condition({
          from: self,
          restrictions: leases.hasDatabase() ? [] : files.restrictions(),
        }),
      ),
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

  const forwarding = yield* Effect.provideContext(
    Forwarding.make(self, leases.noteSilence),
    runner,
  );
  const { answerHere, route } = yield* Routing.make({
    self,
    server,
    leases,
    directory,
    forwarding,
    hasRoom,
  });
  const unfetched = new InFlight<string, FetchedResponse>();

  const entities = Layer.merge(
    exchangesLayer(answerHere, unfetched),
    Node.toLayer(
      {
        Condition: ({ payload }) =>
          Effect.sync(() => {
            leases.noteAsker(payload.from);
            payload.restrictions.forEach(files.restrict);
            return { hasDatabase: leases.hasDatabase(), isServing: leases.isServing() };
          }),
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
  yield* shareJournal({ self, address: place, stateFolder, maxBytes }, leases, secret);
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

  const leave = Effect.gen(function* () {
    forwarding.close();
    yield* leases.leave;
    if (leases.others().length === 0) return;
    yield* Effect.sleep(timing.farewell);
    yield* Effect.timeoutOption(
      Effect.repeat(Effect.sleep(timing.exitGrace), { while: () => unfetched.size > 0 }),
      timing.nodeSilence,
    );
  });
  const front: Front = {
    route,
    leave,
    upgrade: links.upgrade,
    isServing: leases.isServing,
    hasCalls: forwarding.hasCalls,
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
