import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Child } from "../../../actor/Supervisor.ts";
import type { Launch } from "../../../native/process/Launch.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { MAX_REPLY_BYTES } from "../../../protocol/Worker.ts";

const NEWLINE = 0x0a;

/** The worker has failed, and the outcome of its current request is unknown. */
export class WorkerLost extends Data.TaggedError("WorkerLost")<{ readonly reason: string }> {}

export interface WorkerProcess extends Child<WorkerLost> {
  readonly pid: number;
  readonly isLost: () => boolean;
  /** Writes one line and gives the line that answers it. */
  readonly exchange: (line: string) => Effect.Effect<string, WorkerLost>;
}

/** One life of a worker. Its stderr may hold screen text, so it is never quoted. */
export const start = Effect.fnUntraced(function* (
  launch: Launch,
): Effect.fn.Return<WorkerProcess, WorkerLost, Scope.Scope | Processes> {
  const { pid, stdin, stdout, exited } = yield* Effect.mapError(
    (yield* Processes).spawn(launch),
    ({ message }) => new WorkerLost({ reason: message }),
  );
  const lost = Deferred.makeUnsafe<WorkerLost>();
  const lose = (reason: string): void =>
    void Deferred.doneUnsafe(lost, Effect.succeed(new WorkerLost({ reason })));
  let waiting: Deferred.Deferred<string> | undefined;
  let parts: Array<Buffer> = [];
  let bytes = 0;
  let hasAnswered = false;

  stdout.on("data", (chunk: Buffer) => {
    if (Deferred.isDoneUnsafe(lost)) return;
    const end = chunk.indexOf(NEWLINE);
    if (waiting === undefined || (end !== -1 && end < chunk.length - 1))
      return lose("it wrote more than its reply");
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) return lose(`its reply passed ${MAX_REPLY_BYTES} bytes`);
    parts.push(chunk);
    if (end === -1) return;
    const [reply, line] = [waiting, Buffer.concat(parts).toString()];
    [waiting, parts, bytes, hasAnswered] = [undefined, [], 0, true];
    Deferred.doneUnsafe(reply, Effect.succeed(line));
  });
  yield* Effect.forkScoped(Effect.map(exited, (how) => lose(`it ${how}`)));
  yield* Effect.addFinalizer(() => Effect.sync(() => lose("it was stopped")));

  return {
    pid,
    died: Deferred.await(lost),
    hasWorked: () => hasAnswered,
    isLost: () => Deferred.isDoneUnsafe(lost),
    exchange: (line) =>
      Effect.suspend(() => {
        waiting = Deferred.makeUnsafe();
        stdin.write(`${line}\n`);
        return Effect.raceFirst(
          Deferred.await(waiting),
          Effect.flatMap(Deferred.await(lost), Effect.fail),
        );
      }),
  };
});
