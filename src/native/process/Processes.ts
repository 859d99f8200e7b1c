import type { Readable, Writable } from "node:stream";
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { Timing } from "../../actor/Timing.ts";
import { describeCause } from "../../internal/Format.ts";
import { type LimitExceeded, limitPassed } from "../../protocol/Errors.ts";
import { Limits } from "../../protocol/Limits.ts";

import { findCommand, type Launch, LaunchFailed } from "./Launch.ts";

import * as Reaper from "./Reaper.ts";
import { System } from "./System.ts";
import { Tail } from "./Tail.ts";

export interface OwnedProcess {
  readonly pid: number;
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Tail;
  /** Ends when the group's leader has, with how: "exited with code 1". */
  readonly exited: Effect.Effect<string>;
  /** Completes when the leader has exited and all output has been read. */
  readonly silent: Effect.Effect<void>;
}

const make = Effect.gen(function* () {
  const timing = yield* Timing;
  const system = yield* System;
  const reaper = system.spawnReaper && Reaper.make(system.spawnReaper);
  let running = 0;

  const reserve = Effect.acquireRelease(
    Effect.flatMap(Limits, (limits) =>
      running < limits.processes ? Effect.succeed(running++) : limitPassed("processes", limits),
    ),
    () => Effect.sync(() => running--),
  );

  const start = (launch: Launch): Effect.Effect<Started, LaunchFailed> =>
    Effect.callback((resume) => {
      const fail = (error: unknown): void => {
        const problem = `it could not be started (${spawnErrorCode(error)})`;
        resume(new LaunchFailed({ problem }));
      };
      try {
        const { leader, begin, release } = system.spawn(launch);
        leader.on("error", fail);
        const { pid, stdin, stdout } = leader;
        if (pid === undefined) return;
        const stderr = new Tail();
        const exit = Deferred.makeUnsafe<string>();
        const silence = Deferred.makeUnsafe<void>();
        leader.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
        for (const stream of [stdin, stdout, leader.stderr]) stream.on("error", () => {});
        leader.once("exit", (code, signal) => {
          const how = signal === null ? `exited with code ${code}` : `was killed by ${signal}`;
          Deferred.doneUnsafe(exit, Effect.succeed(how));
        });
        leader.once("close", () => Deferred.doneUnsafe(silence, Effect.void));
        const [exited, silent] = [Deferred.await(exit), Deferred.await(silence)];
        const close = (): void => {
          leader.stdio.forEach((pipe) => pipe?.destroy());
          release?.();
        };
        const groups = system.groupsOf(leader);
        const owned = { pid, stdin, stdout, stderr, exited, silent };
        resume(Effect.succeed({ ...owned, begin, groups, close }));
      } catch (error) {
        fail(error);
      }
    });

  const stop = Effect.fnUntraced(function* ({ pid, stdin, exited, groups, close }: Started) {
    const gone = Effect.fnUntraced(function* (left: ReadonlyArray<number>) {
      yield* exited;
      while (left.some(system.isAlive)) yield* Effect.sleep(timing.poll);
    });

    stdin.end();
    yield* Effect.timeoutOption(exited, timing.stdinGrace);
    // The leader's exit is not the end: a wrapper may go and leave its child.
    for (const [signal, patience] of [
      ["SIGTERM", timing.termGrace],
      ["SIGKILL", timing.exitGrace],
      // For a job that was started while the last signal was on its way.
      ["SIGKILL", timing.poll],
    ] as const) {
      const left = yield* groups;
      if (left.length === 0) break;
      for (const group of left) system.signal(group, signal);
      yield* Effect.timeoutOption(gone(left), patience);
    }
    close();
    if (reaper) yield* Effect.timeoutOption(reaper.forget(pid), timing.exitGrace);
  });

  /** Starts a process as the leader of its own session. Closing the scope ends the whole session. */
  const spawn = Effect.fnUntraced(function* (
    launch: Launch,
  ): Effect.fn.Return<OwnedProcess, LaunchFailed | LimitExceeded, Scope.Scope> {
    const command = yield* findCommand(launch);
    yield* reserve;
    const started = yield* Effect.acquireRelease(start({ ...launch, command }), stop);
    if (reaper) yield* reaper.watch(started.pid);
    started.begin();
    return started;
  });

  return { spawn };
});

interface Started extends OwnedProcess {
  readonly begin: () => void;
  readonly groups: Effect.Effect<ReadonlyArray<number>>;
  readonly close: () => void;
}

// Node's message would quote the argument or variable at fault, which may be a secret.
const spawnErrorCode = (error: unknown): string =>
  error instanceof Error && "code" in error ? String(error.code) : describeCause(error);

/** Every process that belay starts. */
export class Processes extends Context.Service<Processes>()("belay/Processes", { make }) {
  static readonly layer = Layer.effect(this, this.make);
}
