import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Semaphore from "effect/Semaphore";
import { SqlClient } from "effect/sql/SqlClient";
import { ClusterFailed, within } from "./Database.ts";
import type { Condition } from "./Messages.ts";
import { ClusterTiming } from "./Timing.ts";

/** A node that has not been given up on. */
export interface Member {
  readonly id: string;
  readonly address: string;
  readonly configuration: string;
  sessions: number;
  hasRoom: boolean;
  readonly silentMs: number;
}

interface Options {
  readonly id: string;
  readonly address: string;
  readonly report: () => Pick<Member, "configuration" | "sessions" | "hasRoom">;
  /** Undefined if that node does not answer. */
  readonly ask: (node: string) => Effect.Effect<typeof Condition.Type | undefined>;
  /** Runs when this node can no longer be sure that its sessions are its own. */
  readonly onLapse: Effect.Effect<void>;
  readonly warn: (message: string) => void;
}

/**
 * Keeps a session from being live in two places. A node serves only while it holds a lease, and is
 * given up on only well after that has run out. With no database, the nodes renew each other's leases
 * as long as all of them answer and none has it, for then none can give another up. A node that
 * they have never heard of could, so it waits until such renewals have had to end.
 */
export const make = Effect.fnUntraced(function* ({ id, address, warn, ...options }: Options) {
  const sql = yield* SqlClient;
  const timing = yield* ClusterTiming;
  const clock = yield* Clock.Clock;
  const nowMs = (): number => Number(clock.monotonicTimeNanosUnsafe() / 1_000_000n);
  const lostMs = Duration.toMillis(timing.nodeLost);
  const withoutDatabaseMs = Duration.toMillis(timing.withoutDatabase);
  const isLost = Latch.makeUnsafe(false);
  const warned = new Map<string, string>();
  let members = new Map<string, Member>();
  let leaseEndsMs = -Infinity;
  /** Since when the database has answered every time. */
  let connectedMs: number | undefined;
  let listedMs = -Infinity;
  let renewedMs = -Infinity;
  let wasServing = false;
  let hasLeft = false;
  /** Whether each node has answered this one. One that has not may well reach the database, and so seem to have room. */
  const reached = new Map<string, boolean>();

  /** The nodes that are known to have heard of this one. */
  const met = new Set<string>();
  /** When each node last asked this one, if that was since the last listing. */
  const askersMs = new Map<string, number>();

  const isServing = (): boolean => nowMs() < leaseEndsMs && !isLost.isOpen() && !hasLeft;
  const extend = (fromMs: number): number =>
    (leaseEndsMs = fromMs + Duration.toMillis(timing.nodeLease));
  const others = (): Array<Member> => [...members.values()].filter((member) => member.id !== id);

  const oneAtATime = Semaphore.makeUnsafe(1).withPermits(1);
  /** Those who ask at once share one query, which begins after they asked. */
  const relist = Effect.suspend(() => {
    const askedMs = nowMs();
    return oneAtATime(
      Effect.gen(function* () {
        if (listedMs > askedMs) return;
        const beganMs = nowMs();
        const rows =
          yield* sql<Member>`SELECT id, address, configuration, sessions, has_room AS "hasRoom",
        (1000 * extract(epoch FROM now() - renewed_at))::float8 AS "silentMs" FROM belay_nodes WHERE NOT is_lost`;
        [members, listedMs] = [new Map(rows.map((row) => [row.id, { ...row }])), beganMs];
        for (const [node, atMs] of askersMs) if (atMs < beganMs) askersMs.delete(node);
      }),
    );
  }).pipe(within(timing.query));

  const renew = Effect.gen(function* () {
    const beganMs = nowMs();
    const { configuration, sessions, hasRoom } = options.report();
    const renewed =
      yield* sql`UPDATE belay_nodes SET renewed_at = now(), configuration = ${configuration},
      sessions = ${sessions}, has_room = ${hasRoom} WHERE id = ${id} AND NOT is_lost RETURNING id`;
    if (hasLeft) return;
    if (renewed.length === 0) isLost.openUnsafe();
    else extend((renewedMs = beganMs));
    connectedMs ??= nowMs();
    yield* relist;
    for (const other of others()) {
      const difference =
        other.configuration === configuration || other.configuration === ""
          ? ""
          : configuration + other.configuration;
      if (difference !== "" && warned.get(other.id) !== difference)
        warn(
          `The node at ${other.address} has another configuration than this one, so sessions there may see other tools and rules.`,
        );
      warned.set(other.id, difference);
    }
  }).pipe(within(timing.query));

  const renewAmongNodes = Effect.gen(function* () {
    if (connectedMs !== undefined)
      warn("The cluster's database does not answer. Sessions go on while every node does.");
    connectedMs = undefined;
    const beganMs = nowMs();
    const known = new Set([...others().map((other) => other.id), ...askersMs.keys()]);
    const conditions = yield* Effect.forEach(known, options.ask, {
      concurrency: "unbounded",
    });
    // One that has lapsed may have been given up on meanwhile, which only the database can tell.
    if (
      isServing() &&
      beganMs - renewedMs < withoutDatabaseMs &&
      conditions.every((condition) => condition?.hasDatabase === false)
    )
      extend(beganMs);
  });

  const patienceMs = (other: Member): number =>
    lostMs + (met.has(other.id) ? 0 : withoutDatabaseMs);

  const giveUpOnSilent = Effect.suspend(() =>
    Effect.forEach(
      others().filter(
        (other) =>
          other.silentMs > patienceMs(other) && nowMs() - (connectedMs ?? Infinity) > lostMs,
      ),
      Effect.fnUntraced(function* (other) {
        if ((yield* options.ask(other.id))?.isServing === true) return;
        const marked =
          yield* sql`UPDATE belay_nodes SET is_lost = true WHERE id = ${other.id} AND NOT is_lost
          AND renewed_at < now() - ${patienceMs(other)}::float8 * interval '1 millisecond' RETURNING id`;
        if (marked.length > 0)
          warn(`The node at ${other.address} is gone, and its sessions with it.`);
      }),
      { concurrency: "unbounded" },
    ),
  );

  const noteLapse = Effect.suspend(() => {
    const hasLapsed = wasServing && !isServing() && !hasLeft;
    wasServing = isServing();
    if (hasLapsed) warn("This node is cut off from its cluster, and takes no calls.");
    return hasLapsed ? options.onLapse : Effect.void;
  });

  const noteSilence = (node: string): void => {
    const other = members.get(node);
    if (other !== undefined && reached.get(node) !== false)
      warn(
        `The node at ${other.address} does not answer this one. If it is running, check the network and its --advertise.${met.has(node) ? "" : ` If it is gone for good, run in the database: DELETE FROM belay_nodes WHERE id = '${node}'`}`,
      );
    reached.set(node, false);
  };

  const reachNewcomers = Effect.suspend(() => {
    for (const node of reached.keys())
      if (!members.has(node)) for (const each of [reached, met]) each.delete(node);
    return Effect.forEach(
      others().filter((other) => reached.get(other.id) !== true),
      (other) =>
        Effect.map(options.ask(other.id), (condition) =>
          condition ? (met.add(other.id), reached.set(other.id, true)) : noteSilence(other.id),
        ),
      { concurrency: "unbounded" },
    );
  });

  /** An earlier node at this address has stopped, unless it goes on renewing its lease. */
  const takeAddress = Effect.gen(function* () {
    const renewals = sql<{
      at: string;
    }>`SELECT renewed_at::text AS at FROM belay_nodes WHERE address = ${address} AND NOT is_lost`;
    const [before] = yield* renewals;
    const [after] = before === undefined ? [] : yield* Effect.delay(renewals, timing.farewell);
    if (after !== undefined && after.at !== before?.at)
      return yield* new ClusterFailed({
        reason: `another of its nodes has the address ${address}. Give this one's with --host or --advertise`,
      });
    yield* sql`DELETE FROM belay_nodes WHERE is_lost OR address = ${address}`;
  });

  const leave = Effect.suspend(() => {
    const isFirst = !hasLeft;
    hasLeft = true;
    return isFirst
      ? Effect.ignore(within(timing.query)(sql`DELETE FROM belay_nodes WHERE id = ${id}`))
      : Effect.void;
  });

  const every = (
    work: Effect.Effect<unknown, unknown>,
  ): ReturnType<typeof Effect.forkScoped<Effect.Effect<never>>> =>
    Effect.forkScoped(Effect.forever(Effect.delay(Effect.exit(work), timing.heartbeat)));

  const join = Effect.gen(function* () {
    yield* takeAddress;
    yield* Effect.acquireRelease(
      sql`INSERT INTO belay_nodes (id, address) VALUES (${id}, ${address})`,
      () => leave,
    );
    yield* renew;
    yield* every(Effect.catchCause(renew, () => renewAmongNodes));
    yield* every(giveUpOnSilent);
    yield* every(noteLapse);
    yield* reachNewcomers;
    yield* every(reachNewcomers);
  });

  return {
    join,
    leave,
    /** Until its next report. */
    noteFull: (node: string): void => {
      const member = members.get(node);
      if (member !== undefined) member.hasRoom = false;
    },
    noteSilence,
    noteAsker: (node: string): void => void askersMs.set(node, nowMs()),
    hasLeft: (): boolean => hasLeft,
    isUnreachable: (node: string): boolean => reached.get(node) === false,
    relist,
    others,
    isServing,
    hasDatabase: (): boolean => connectedMs !== undefined,
    members: (): ReadonlyMap<string, Member> => members,
    /** Ends when the others have given this node up. It can never serve again. */
    lost: isLost.await,
  };
});

export type Leases = Effect.Success<ReturnType<typeof make>>;
