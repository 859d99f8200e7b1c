import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { describeCause, formatMillis } from "../../../internal/Format.ts";
import type { Launch } from "../../../native/process/Launch.ts";
import { Processes } from "../../../native/process/Processes.ts";
import {
  type ArgsOf,
  FailureFields,
  MAX_REQUEST_BYTES,
  type Operation,
  OPERATIONS,
  refused,
  type RequestHead,
  type ResultOf,
  workerDeadlineMs,
  WorkerFailure,
} from "../../../protocol/Worker.ts";
import type { CapabilityServices } from "../../runtime/Capability.ts";
import { type ManagedProcess, ProcessPool, Supervisors } from "../../runtime/ManagedProcess.ts";
import { DesktopTiming } from "./Timing.ts";
import * as WorkerProcess from "./WorkerProcess.ts";

export interface WorkerOptions {
  readonly launch: Launch;
  /** Replaces each request's own deadline. */
  readonly timeoutMs?: number | undefined;
  readonly idleTimeoutMs?: number | undefined;
}

export type WorkerError = WorkerFailure | WorkerProcess.WorkerLost;

export type Ask = <Name extends Operation>(
  operation: Name,
  args: ArgsOf<Name>,
) => Effect.Effect<ResultOf<Name>, WorkerError>;

export interface Worker extends ManagedProcess {
  /** The worker under one client's rules. All clients share the process. */
  readonly under: (rules: Pick<RequestHead, "excludedApps" | "stopFile">) => Ask;
}

const decodeReply = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({ requestId: Schema.Int, result: Schema.Record(Schema.String, Schema.Unknown) }),
  ),
);

const readReply = <Name extends Operation>(
  operation: Name,
  requestId: number,
  line: string,
): Effect.Effect<ResultOf<Name>, WorkerError> => {
  const lost = (reason: string): Effect.Effect<never, WorkerError> =>
    new WorkerProcess.WorkerLost({ reason });
  const reply = Option.getOrUndefined(decodeReply(line));
  if (reply !== undefined && reply.requestId !== requestId)
    return lost("it answered another request");
  const { ok, ...fields } = reply?.result ?? {};
  if (ok === false && Schema.is(FailureFields)(fields)) {
    const { failure, reason, charactersSent, foreground } = fields;
    return new WorkerFailure({ failure, reason, charactersSent, foreground });
  }
  return ok === true && Schema.is(OPERATIONS[operation].result)(fields)
    ? Effect.succeed(fields as ResultOf<Name>)
    : lost("its reply is malformed");
};

/** Runs a worker on demand, one request at a time. A request is written once, whatever becomes of it. */
export const makeWorker = Effect.fnUntraced(function* (
  options: WorkerOptions,
): Effect.fn.Return<Worker, never, Scope.Scope | Processes> {
  const timing = yield* DesktopTiming;
  const processes = yield* Processes;
  const workers = new Supervisors<WorkerProcess.WorkerProcess, WorkerProcess.WorkerLost>(
    ({ reason }) => reason,
  );
  const supervisor = yield* workers.add({
    start: Effect.provideService(WorkerProcess.start(options.launch), Processes, processes),
    fromDefect: (defect) => new WorkerProcess.WorkerLost({ reason: describeCause(defect) }),
    idle: () => Duration.fromInputUnsafe(options.idleTimeoutMs ?? timing.workerIdle),
  });
  const scope = yield* Effect.scope;
  const inTurn = Semaphore.makeUnsafe(1).withPermits(1);
  let lastId = 0;

  const lease = supervisor.lease.pipe(
    Effect.filterOrElse(
      (worker) => !worker.isLost(),
      () => Effect.andThen(supervisor.reset, supervisor.lease),
    ),
    Effect.mapError(({ reason }) => refused(`The desktop worker cannot be started: ${reason}`)),
  );

  const under: Worker["under"] = (rules) => {
    const send = Effect.fnUntraced(function* <Name extends Operation>(
      operation: Name,
      args: ArgsOf<Name>,
      abandoned: Latch.Latch,
    ): Effect.fn.Return<ResultOf<Name>, WorkerError, Scope.Scope> {
      const requestId = ++lastId;
      const line = JSON.stringify({ requestId, operation, ...rules, ...args });
      if (Buffer.byteLength(line) >= MAX_REQUEST_BYTES)
        return yield* refused(
          `The request passes the worker's limit of ${MAX_REQUEST_BYTES} bytes`,
        );
      const unwanted = Effect.andThen(abandoned.await, Effect.interrupt);
      const worker = yield* Effect.raceFirst(unwanted, lease);
      if (abandoned.isOpen()) return yield* Effect.interrupt;

      const deadlineMs =
        options.timeoutMs ??
        workerDeadlineMs(operation, args) + Duration.toMillis(timing.workerMargin);
      const silence = Effect.as(
        Effect.sleep(deadlineMs),
        `it did not answer within ${formatMillis(deadlineMs)}`,
      );
      // Only ending the worker breaks off real input. Anything else is short, and is left to finish.
      const cut =
        operation === "input"
          ? Effect.raceFirst(silence, Effect.as(abandoned.await, "it was stopped"))
          : silence;
      return yield* Effect.raceFirst(
        Effect.flatMap(worker.exchange(line), (reply) => readReply(operation, requestId, reply)),
        Effect.flatMap(cut, (reason) => new WorkerProcess.WorkerLost({ reason })),
      ).pipe(Effect.tapErrorTag("WorkerLost", () => supervisor.reset));
    }, Effect.scoped);

    // The system keeps a dead process's keys down.
    const release = Effect.ignore(
      Effect.suspend(() => send("release", {}, Latch.makeUnsafe(false))),
    );

    return (operation, args) =>
      Effect.acquireUseRelease(
        Effect.sync(() => Latch.makeUnsafe(false)),
        (abandoned) =>
          send(operation, args, abandoned).pipe(
            Effect.tapErrorTag("WorkerLost", () => (operation === "input" ? release : Effect.void)),
            inTurn,
            Effect.forkIn(scope, { startImmediately: true }),
            Effect.flatMap(Fiber.join),
          ),
        (abandoned) => abandoned.open,
      );
  };

  return {
    under,
    report: () => ({
      ...workers.report,
      kind: "desktop",
      names: ["desktop"],
      cwd: null,
      sessions: [],
    }),
    stop: workers.stop,
    restart: workers.restart(supervisor),
  };
});

export const holdWorker = (
  options: WorkerOptions,
): Effect.Effect<Worker, never, CapabilityServices> =>
  Effect.flatMap(ProcessPool, (pool) =>
    pool.hold(`desktop ${JSON.stringify(options)}`, makeWorker(options)),
  );
