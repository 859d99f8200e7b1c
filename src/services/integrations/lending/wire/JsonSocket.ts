import type { Socket } from "node:net";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Queue from "effect/Queue";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import type { WebSocket } from "ws";
import { Timing } from "../../../../actor/Timing.ts";
import { jsonBuffer } from "../../../../protocol/json/JsonText.ts";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import { FRAME_BYTES, Violation } from "./Dialect.ts";
import type { Received } from "./Frames.ts";
import { parseStrictly, StrictLines } from "./StrictJson.ts";

const CONGESTION_BYTES = 256 * 1024;
const READ_AHEAD_BYTES = 1024 * 1024;

/** Large frames wait for room, so only a peer that asks and never reads gets this far. */
const MOST_UNSENT_BYTES = 2 * FRAME_BYTES.belay;

export type SocketEnd = LinkClosed | Violation;

/** Whole JSON messages over a socket or a WebSocket, until its scope closes. */
export interface JsonSocket {
  /** Reads the next message. Those received before the end are read first. */
  readonly read: Effect.Effect<Received, SocketEnd>;
  readonly write: (message: object) => void;
  readonly isCongested: () => boolean;
  /** Runs `write` once the other end has caught up, or the connection has ended. */
  readonly whenRoom: (write: () => void) => Effect.Effect<void>;
  readonly end: (why: SocketEnd) => void;
  readonly bytesRead: () => number;
  /** Sends the transport's own ping, if it has one. */
  readonly ping: (() => void) | undefined;
}

interface Transport extends Pick<JsonSocket, "ping"> {
  readonly socket: Socket;
  readonly flow: { readonly pause: () => void; readonly resume: () => void };
  readonly send: (text: string, onSent: () => void) => void;
  readonly sayLast: () => void;
}

type Deliver = (message: Result.Result<Received, SocketEnd>) => void;

const closed = (reason: string): Result.Result<never, LinkClosed> =>
  Result.fail(new LinkClosed({ reason }));

const make = Effect.fnUntraced(function* (
  attach: (deliver: Deliver) => Transport,
): Effect.fn.Return<JsonSocket, never, Scope.Scope> {
  const { exitGrace } = yield* Timing;
  const inbox = yield* Queue.unbounded<Received, SocketEnd>();
  const room = Latch.makeUnsafe(true);
  const isGone = Latch.makeUnsafe(false);
  let unreadBytes = 0;
  let unsentBytes = 0;
  let hasEnded = false;

  const end: JsonSocket["end"] = (why) => {
    hasEnded = true;
    Queue.failCauseUnsafe(inbox, Cause.fail(why));
    room.openUnsafe();
  };
  const { socket, flow, send, sayLast, ping } = attach((message) => {
    if (Result.isFailure(message)) return end(message.failure);
    if (hasEnded) return;
    unreadBytes += message.success.bytes;
    if (unreadBytes > READ_AHEAD_BYTES) flow.pause();
    Queue.offerUnsafe(inbox, message.success);
  });
  if (socket.closed) isGone.openUnsafe();
  socket.on("close", () => isGone.openUnsafe());

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      end(new LinkClosed({ reason: "this end closed it" }));
      sayLast();
    }).pipe(
      Effect.andThen(Effect.interruptible(Effect.timeoutOption(isGone.await, exitGrace))),
      Effect.ensuring(Effect.sync(() => socket.destroy())),
    ),
  );

  const whenRoom: JsonSocket["whenRoom"] = (write) =>
    Effect.suspend(() =>
      room.isOpen() ? Effect.sync(write) : Effect.andThen(room.await, whenRoom(write)),
    );

  return {
    end,
    ping,
    whenRoom,
    isCongested: () => !room.isOpen(),
    bytesRead: () => socket.bytesRead,
    read: Effect.map(Queue.take(inbox), (message) => {
      const wasPaused = unreadBytes > READ_AHEAD_BYTES;
      unreadBytes -= message.bytes;
      if (wasPaused && unreadBytes <= READ_AHEAD_BYTES) flow.resume();
      return message;
    }),
    write: (message) => {
      if (!socket.writable) return;
      if (unsentBytes > MOST_UNSENT_BYTES)
        return end(new LinkClosed({ reason: "it does not read what it is sent" }));
      const text = jsonBuffer(message).toString();
      unsentBytes += text.length;
      if (unsentBytes > CONGESTION_BYTES && !hasEnded) room.closeUnsafe();
      send(text, () => {
        unsentBytes -= text.length;
        if (unsentBytes <= CONGESTION_BYTES) room.openUnsafe();
      });
    },
  };
});

export const overSocket = (
  socket: Socket,
  maxBytes: number,
): Effect.Effect<JsonSocket, never, Scope.Scope> =>
  make((deliver) => {
    const lines = new StrictLines(maxBytes, deliver);
    const hangUp = (): void => deliver(closed("it closed the connection"));
    if (socket.destroyed) hangUp();
    socket
      .on("data", (chunk: Buffer) => lines.push(chunk))
      .on("end", () => (lines.end(), hangUp()))
      .on("error", ({ message }) => deliver(closed(`the connection failed (${message})`)))
      .on("close", hangUp);
    return {
      socket,
      flow: socket,
      ping: undefined,
      send: (text, onSent) => socket.write(`${text}\n`, onSent),
      sayLast: () => socket.end(),
    };
  });

/** `link` has to come paused, so that no message is missed. It enforces the size of one itself. */
export const overWebSocket = (
  link: WebSocket,
  socket: Socket,
): Effect.Effect<JsonSocket, never, Scope.Scope> =>
  make((deliver) => {
    const hangUp = (): void => deliver(closed("it closed the connection"));
    if (link.readyState !== link.OPEN) hangUp();
    link
      .on("message", (data: Buffer, isBinary) =>
        deliver(
          isBinary
            ? Result.fail(new Violation({ reason: "a message is binary" }))
            : Result.map(parseStrictly("a frame", data), (value) => ({
                value,
                bytes: data.length,
              })),
        ),
      )
      .on("error", ({ message }) => deliver(Result.fail(new Violation({ reason: message }))))
      .on("close", hangUp)
      .resume();
    return {
      socket,
      flow: link,
      ping: () => link.ping(),
      send: (text, onSent) => link.send(text, onSent),
      sayLast: () => link.close(1000),
    };
  });
