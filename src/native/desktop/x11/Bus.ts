import { createConnection, type Socket } from "node:net";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { refused, type WorkerFailure } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import { type Call, decode, encode, lengthOf, type Target } from "./DbusCodec.ts";

/** An application that says nothing for so long is taken to be hung. */
const SILENCE_MS = 3000;
/** Enough calls to keep an application busy, and few enough to leave no backlog after a timeout. */
const MAX_IN_FLIGHT = 512;
const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;

export const NO_ANSWER = refused("the application does not answer: wait, and look again");

const CLOSED = refused("the accessibility connection has closed: list the windows again");

/** Sends a call without waiting. `then` gets undefined for an error, and may ask more. */
export type Ask = <A>(target: Target, call: Call<A>, then: (result: A | undefined) => void) => void;

/** Calls `then` once every call made through the result has been answered, follow-up calls included. */
export const untilAllAnswered = (ask: Ask, then: () => void): Ask => {
  let waiting = 0;
  return (target, call, use) => {
    waiting++;
    ask(target, call, (result) => (use(result), --waiting === 0 && then()));
  };
};

export interface Bus {
  readonly isOpen: () => boolean;
  /** Ends when all that `start` asks, and all that follows from it, has been answered. */
  readonly pipeline: (start: (ask: Ask) => void) => Attempt<void>;
  /** Makes one call. An error gives undefined. */
  readonly call: <A>(target: Target, call: Call<A>) => Attempt<A | undefined>;
}

const socketPathOf = (address: string): string | undefined => {
  const [, kind, path = ""] = /(?:^|;)unix:(?:[^;]*,)?(path|abstract)=([^,;]+)/.exec(address) ?? [];
  const plain = Buffer.from(
    path.replaceAll(/%(\w\w)/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
    "latin1",
  ).toString();
  return kind && (kind === "abstract" ? `\0${plain}` : plain);
};

const authenticate = (socket: Socket): Attempt<void> =>
  Effect.callback<void, WorkerFailure>((resume) => {
    let line = "";
    const onData = (data: Buffer): void => {
      line += data.toString("latin1");
      if (!line.endsWith("\r\n")) return;
      socket.off("data", onData);
      socket.write("BEGIN\r\n");
      resume(line.startsWith("OK ") ? Effect.void : CLOSED);
    };
    socket.on("data", onData).on("close", () => resume(CLOSED));
    socket.write(`\0AUTH EXTERNAL ${Buffer.from(String(process.getuid?.())).toString("hex")}\r\n`);
  }).pipe(Effect.timeoutOrElse({ duration: SILENCE_MS, orElse: () => NO_ANSWER }));

interface Run {
  /** Sends what there is room for, or ends. */
  readonly advance: () => void;
  readonly end: (outcome: Attempt<void>) => void;
}

/** A connection to a bus, or straight to an application. */
export const connect = Effect.fnUntraced(function* (
  address: string,
): Effect.fn.Return<Bus, WorkerFailure, Scope.Scope> {
  const path = socketPathOf(address);
  if (path === undefined) return yield* CLOSED;
  const socket = yield* Effect.acquireRelease(
    // An error is followed by `close`.
    Effect.sync(() => createConnection({ path }).on("error", () => {})),
    (opened) => Effect.sync(() => opened.destroy()),
  );
  yield* authenticate(socket);

  const waiting = new Map<number, (result: unknown) => void>();
  const runs = new Set<Run>();
  let serial = 0;
  let unread: Buffer = Buffer.alloc(0);
  socket.on("close", () => runs.forEach((run) => run.end(CLOSED)));
  socket.on("data", (data: Buffer) => {
    unread = unread.length > 0 ? Buffer.concat([unread, data]) : data;
    try {
      for (let length; (length = lengthOf(unread)) !== undefined;) {
        if (length > MAX_MESSAGE_BYTES) return void socket.destroy();
        if (length > unread.length) break;
        const answer = decode(unread.subarray(0, length));
        unread = unread.subarray(length);
        if (answer) waiting.get(answer.serial)?.(answer.result);
      }
    } catch {
      // A bus passes on nothing malformed, so this is one application's own connection.
      socket.destroy();
    }
    runs.forEach((run) => run.advance());
  });

  const pipeline: Bus["pipeline"] = (start) =>
    Effect.callback((resume) => {
      if (socket.destroyed) return resume(CLOSED);
      const queue: Array<Parameters<Ask>> = [];
      const inFlight = new Set<number>();
      let isHeard = false;
      const silence = setTimeout(() => run.end(NO_ANSWER), SILENCE_MS);
      const send = ([target, call, then]: Parameters<Ask>): Buffer => {
        const own = (serial = (serial % 0xffffffff) + 1);
        inFlight.add(own);
        waiting.set(own, (result) => {
          inFlight.delete(own);
          waiting.delete(own);
          isHeard = true;
          try {
            then(result);
          } catch {
            run.end(refused("the application's answers make no sense"));
          }
        });
        return encode(own, target, call);
      };
      const run: Run = {
        advance: () => {
          if (isHeard) silence.refresh();
          isHeard = false;
          const next = queue.splice(0, MAX_IN_FLIGHT - inFlight.size);
          if (next.length > 0) socket.write(Buffer.concat(next.map(send)));
          else if (inFlight.size === 0) run.end(Effect.void);
        },
        end: (outcome) => {
          runs.delete(run);
          clearTimeout(silence);
          for (const own of inFlight) waiting.delete(own);
          resume(outcome);
        },
      };
      runs.add(run);
      start((...asked) => queue.push(asked as Parameters<Ask>));
      run.advance();
      return Effect.sync(() => run.end(Effect.void));
    });

  return {
    isOpen: () => !socket.destroyed,
    pipeline,
    call: Effect.fnUntraced(function* <A>(target: Target, call: Call<A>) {
      let answer: A | undefined;
      yield* pipeline((ask) => ask(target, call, (result) => (answer = result)));
      return answer;
    }),
  };
});
