import { isDeepStrictEqual } from "node:util";
import * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import type * as Supervisor from "../../../actor/Supervisor.ts";
import { Timing } from "../../../actor/Timing.ts";
import { describeCause } from "../../../internal/Format.ts";
import { oncePerTick } from "../../../internal/Ticks.ts";
import { fileStats } from "../../../native/files/Files.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { Unavailable } from "../../../protocol/Errors.ts";
import { declares } from "../../../protocol/Extensions.ts";
import type { ListKind } from "../../../protocol/Mcp.ts";
import type { Incarnation } from "../../runtime/Continuity.ts";
import type { Supervisors } from "../../runtime/ManagedProcess.ts";
import { offered } from "./ClientFeatures.ts";
import { connect, type Connection, type StartError } from "./Connection.ts";
import type { Owner } from "./Handshake.ts";
import type { Holders } from "./Holders.ts";
import type { KnownLists } from "./KnownLists.ts";
import { CLIENT, hashOf, type Part, type Place } from "./ListObservations.ts";
import type { ServerTransport } from "./ProcessTransport.ts";
import type { RootsSource } from "./Roots.ts";
import type { ServerAccess } from "./ServerOptions.ts";
import { StatusBroadcaster } from "./StatusBroadcaster.ts";

/** Changes when another folder takes this path. Undefined while there is none. */
const folderIdentity = (path: string): string | undefined => {
  // A process keeps its working folder's number from being used again.
  const entry = fileStats(path);
  return entry && `${entry.dev} ${entry.ino}`;
};

const DIVIDER = "--- belay started a new process ---\n";

const nothing = (): string => "";

/** A server's stderr across restarts: a crash's last words outlast the start that follows it. */
export class ServerLog {
  #earlier = nothing;
  #latest = nothing;

  /** To be called with each new process. */
  follow(read: () => string = nothing): void {
    if (this.#latest().trim() !== "") this.#earlier = this.#latest;
    this.#latest = read;
  }

  text(): string {
    const earlier = this.#earlier();
    const latest = this.#latest();
    return earlier === "" || earlier === latest
      ? latest
      : `${earlier.trimEnd()}\n${DIVIDER}${latest}`;
  }
}

export interface Running extends Connection {
  readonly incarnation: Incarnation;
  /** Whether the process's working folder has been deleted or replaced. */
  readonly isMisplaced: () => boolean;
}

/** Runs before a server is started, given the server's name. */
export class BeforeStart extends Context.Reference<(name: string) => Effect.Effect<void>>(
  "belay/BeforeStart",
  { defaultValue: () => () => Effect.void },
) {}

/** One of a server's processes or remote sessions, through its restarts. */
export interface Instance {
  readonly supervisor: Supervisor.Supervisor<Running, StartError>;
  /** The running connection. A server that has to be started gets the variables of whoever asks. */
  readonly lease: (own: ServerAccess) => Effect.Effect<Running, StartError, Scope.Scope>;
  /** Publishes the lists that this instance last gave. */
  readonly broadcaster: StatusBroadcaster;
  readonly running: () => Running | undefined;
  /** After this no lease is answered. */
  readonly ended: Effect.Effect<void>;
}

/** What all instances of a server have in common. */
export interface Server {
  readonly name: string;
  readonly access: ServerAccess;
  readonly holders: Holders;
  readonly known: KnownLists;
  readonly onStarted: (transport: ServerTransport) => void;
  readonly supervisors: Supervisors<Running, StartError>;
  readonly onRemembered: () => void;
}

/** Which sessions an instance serves. */
export interface Purpose {
  /** Undefined if sessions share it. */
  readonly owner: Owner | undefined;
  readonly roots: RootsSource;
  readonly idle: () => Duration.Duration;
  /** Its lists may depend on roots that others do not have. */
  readonly hasRoots: () => boolean;
}

/** What the server is told that its client can do. A shared one is told of everything. */
export const clientKey = ({ clientFeatures }: ServerAccess, owner: Owner | undefined): Place => {
  const told =
    owner === undefined ? { any: true } : offered(clientFeatures, owner()?.capabilities ?? {});
  return Object.fromEntries(
    Object.entries(told).map(([name, value]) => [
      `${CLIENT} ${name}`,
      hashOf(JSON.stringify(value)),
    ]),
  );
};

// Made apart, so that it holds on to nothing else.
const incarnationOf = ({ isOver }: Connection["life"], holders: Holders): Incarnation => ({
  isGone: () => isOver() || holders.isAbandoned,
});

export const make = Effect.fnUntraced(function* (
  server: Server,
  purpose: Purpose,
): Effect.fn.Return<Instance, never, Scope.Scope | Processes> {
  const { holders, known } = server;
  const beforeStart = yield* BeforeStart;
  const timing = yield* Timing;
  const processes = yield* Processes;
  const broadcaster = new StatusBroadcaster();
  let latest: Running | undefined;

  let wanted = server.access;
  let started = wanted;
  let failed: ServerAccess | undefined;

  const start = Effect.gen(function* () {
    const access = (started = wanted);
    if (access.cwd !== undefined) yield* beforeStart(server.name);
    const { cwd } = access;
    const folder = cwd && folderIdentity(cwd);
    const client = clientKey(access, purpose.owner);
    const fetchedBefore = new Set<ListKind>();
    const remember = (part: Part, value: unknown): Effect.Effect<void> =>
      Effect.map(known.remember(client, part, value), server.onRemembered);
    const slowStarts = (known.facts().slowStarts ?? 0) + 1;
    const watch = yield* Effect.forkScoped(
      Effect.delay(known.learn({ slowStarts }), timing.instructions),
    );
    const connection = yield* connect({
      ...purpose,
      clientFeatures: access.clientFeatures,
      secrets: access.secrets,
      memory: known,
      capability: holders.names[0] ?? server.name,
      timeout: holders.timeouts.connect,
      open: Effect.tap(access.open, (transport) => Effect.sync(() => server.onStarted(transport))),
      onRootsAsked: known.learn({ asksForRoots: true }),
      onInitialized: ({ era, features, instructions }) =>
        Effect.sync(() => broadcaster.instruct(instructions)).pipe(
          Effect.andThen(() =>
            known.learn({
              slowStarts: watch.pollUnsafe() === undefined ? 0 : slowStarts,
              hasResources: Boolean(features.resources),
              hasPrompts: Boolean(features.prompts),
              hasSkills: declares(features, "skills"),
              // A modern server asks with each call, and keeps none.
              ...(era === "modern" && { asksForRoots: false }),
            }),
          ),
          Effect.andThen(Fiber.interrupt(watch)),
          Effect.andThen(remember("instructions", instructions ?? null)),
        ),
      onFetched: (kind, fetched, { isPristine, isAskedFor }) => {
        // A list that could not be fetched stays as it was last seen.
        if (Result.isFailure(fetched))
          return Effect.sync(() => broadcaster.reportList(kind, fetched.failure.reason));
        broadcaster.reportList(kind, undefined);
        broadcaster.publish({ [kind]: fetched.success }, undefined, isAskedFor);
        const isFirst = !fetchedBefore.has(kind);
        fetchedBefore.add(kind);
        if (known.followsRoots(kind) && purpose.hasRoots()) return Effect.void;
        // What one session's calls have made of its server is nobody else's business.
        if (isPristine || purpose.owner === undefined) return remember(kind, fetched.success);
        return isFirst && kind !== "tools" ? remember(kind, undefined) : Effect.void;
      },
    });
    yield* Effect.addFinalizer(() => Effect.sync(() => (latest = undefined)));
    return (latest = {
      ...connection,
      incarnation: incarnationOf(connection.life, holders),
      // A folder that has only gone leaves the server as it would be with a direct connection.
      isMisplaced: oncePerTick(
        () => cwd !== undefined && (folderIdentity(cwd) ?? folder) !== folder,
      ),
    });
  });

  const supervisor = yield* server.supervisors.add({
    start: Effect.provideService(start, Processes, processes).pipe(
      Effect.onExit((exit) =>
        Effect.sync(() => (failed = Exit.isFailure(exit) ? started : undefined)),
      ),
    ),
    fromDefect: (defect) =>
      new Unavailable({ capability: server.name, reason: describeCause(defect) }),
    idle: purpose.idle,
  });

  // One client's PATH may lack the program, which must not cost the others their server.
  const leaseFor = (own: ServerAccess): Effect.Effect<Running, StartError, Scope.Scope> => {
    const attempt = Effect.suspend(() => ((wanted = own), supervisor.lease));
    return Effect.catchIf(
      attempt,
      () =>
        failed !== undefined &&
        !isDeepStrictEqual(failed.cacheKeys?.environment, own.cacheKeys?.environment),
      () => {
        wanted = own;
        return started === failed ? Effect.andThen(supervisor.reset, attempt) : attempt;
      },
    );
  };

  const hasEnded = Latch.makeUnsafe(false);
  yield* Effect.addFinalizer(() => hasEnded.open);
  return {
    supervisor,
    // A process whose folder has been replaced would work in one that nobody sees.
    lease: (own) =>
      Effect.filterOrElse(
        leaseFor(own),
        (connection) => !connection.isMisplaced(),
        (connection) =>
          Effect.andThen(connection.retire("its working folder was replaced"), leaseFor(own)),
      ),
    broadcaster,
    ended: hasEnded.await,
    running: () => (latest?.life.isOver() === false ? latest : undefined),
  };
});
