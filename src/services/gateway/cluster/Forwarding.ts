import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Deadlines from "../../../actor/Deadlines.ts";
import { InFlight, keepNewest } from "../../../internal/Collections.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { ConnectionLost } from "../../../protocol/Errors.ts";

import { exactJsonOrNothing, stringifyJson } from "../../../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { dressResult, isModernRequest } from "../../../protocol/Modern.ts";
import { asJson } from "../../../protocol/Transport.ts";
import { reject, type Rejection } from "../http/Authentication.ts";
import type { TokenHolder } from "../http/McpRoute.ts";
import type { RawRequest } from "../http/RequestBody.ts";
import { type RawResponse, sendJson } from "../http/SseWriter.ts";
import { toErrorResult, toRpcError } from "../Outcome.ts";
import { entityId, MISDIRECTED, Session } from "./Messages.ts";
import { ClusterTiming } from "./Timing.ts";

const PIECE_BYTES = 256 * 1024;
const REMEMBERED_CLIENTS = 1024;
/** All that a session reads. No token is among them. */
const PASSED_HEADER = /^(mcp-.*|belay-session|accept|content-type|last-event-id)$/;
const EVENT_END = "\n\n";

/** How far a request has got. */
type Reached = "nothing" | "sent" | "resumable" | "misdirected" | "end";

export interface Passed extends Pick<RawRequest, "method" | "headers"> {
  readonly token: TokenHolder;
  readonly body: Buffer;
}

/** Undefined for a notification, an answer, and all that is no message. */
export const requestIn = (body: Buffer): JsonObject | undefined => {
  const message = exactJsonOrNothing(body);
  return isObject(message) && message.id !== undefined && message.method !== undefined
    ? message
    : undefined;
};

/** Answers for a session's node. The request is never sent to another. */
const answerUnknown = (
  body: Buffer,
  response: RawResponse,
  reason: string,
): Effect.Effect<void, Rejection> => {
  const error = new ConnectionLost({ capability: "belay", reason, delivery: "unknown" });
  const message = requestIn(body);
  if (message === undefined) return reject(502, error.message);
  const { id, method, params } = message;
  const result = isModernRequest(method, params)
    ? dressResult(toErrorResult(error))
    : toErrorResult(error);
  const answer = {
    jsonrpc: "2.0",
    id,
    ...(method === "tools/call" ? { result } : { error: asJson(toRpcError(error)) }),
  };
  return Effect.sync(() =>
    response.headersSent
      ? void response.end(`data: ${stringifyJson(answer)}${EVENT_END}`)
      : sendJson(response, 200, answer),
  );
};

const drained = (response: RawResponse): Effect.Effect<void> =>
  Effect.callback((resume) => {
    const goOn = (): void => resume(Effect.void);
    if (response.writableNeedDrain) response.once("drain", goOn);
    else goOn();
    return Effect.sync(() => response.off("drain", goOn));
  });

/** Passes HTTP requests to the nodes that hold their sessions, and their responses back. */
export const make = Effect.fnUntraced(function* (
  origin: string,
  onSilence: (node: string) => void,
) {
  const timing = yield* ClusterTiming;
  const clientOf = yield* Session.client;
  const clients = new Map<string, ReturnType<typeof clientOf>>();
  const deadlines = yield* Deadlines.scoped;
  const silenceMs = Duration.toMillis(timing.nodeSilence);
  const open = new InFlight<number, { readonly isCall: boolean; readonly stop: () => void }>();
  let lastNumber = 0;
  let isClosing = false;

  /** Fails with `MISDIRECTED` if that node has handed the request back. */
  const forward = Effect.fnUntraced(function* (
    node: string,
    session: string,
    { token, method = "", headers: given, body }: Passed,
    response: RawResponse,
  ) {
    const headers: Record<string, string> = {};
    for (const name in given) if (PASSED_HEADER.test(name)) headers[name] = String(given[name]);
    const key = entityId(node, session);
    const client = clients.get(key) ?? clientOf(entityId(node, sha256(session)));
    keepNewest(clients.set(key, client), REMEMBERED_CLIENTS);
    const upload = ++lastNumber;
    const id = { origin, number: upload };
    let reached: Reached = "nothing";

    const stop = (): void => relaying.interruptUnsafe();
    // Cluster would go on trying for ever.
    const bounded = <A, E>(asked: Effect.Effect<A, E>): Effect.Effect<A, E> =>
      Effect.ensuring(
        asked,
        Effect.sync(deadlines.set(silenceMs, () => (onSilence(node), stop()))),
      );
    const pieceAt = (piece: number): string =>
      body.toString("base64", piece * PIECE_BYTES, (piece + 1) * PIECE_BYTES);

    const relay = Effect.gen(function* () {
      const pieces = Math.floor(body.length / PIECE_BYTES);
      for (let piece = 0; piece < pieces; piece++)
        yield* bounded(client.Write({ ...id, piece, body: pieceAt(piece) }));
      // The other node takes a number that many have overtaken for one that it has seen.
      if (pieces > 0) id.number = ++lastNumber;
      reached = "sent";
      let next = yield* bounded(
        client.Send({ ...id, token, method, headers, upload, pieces, body: pieceAt(pieces) }),
      );
      // JSON and events are held until they are whole, so that a node's end can still be answered for.
      const held: Array<Buffer> = [];
      for (let batch = 1; next.state !== "lost"; batch++) {
        const { head, state } = next;
        if (head?.status === MISDIRECTED) return void (reached = "misdirected");
        const bytes = Buffer.from(next.body, "base64");
        const isStream = head?.headers["content-type"] === "text/event-stream";
        if (head !== null && (isStream || state === "ended") && !response.headersSent)
          response.writeHead(head.status, head.headers);
        if (state === "ended") {
          reached = "end";
          return void response.end(Buffer.concat([...held, bytes]));
        }
        const whole =
          isStream && bytes.includes(EVENT_END)
            ? bytes.lastIndexOf(EVENT_END) + EVENT_END.length
            : 0;
        if (whole > 0) {
          const events = Buffer.concat([...held.splice(0), bytes.subarray(0, whole)]);
          if (events.toString("latin1", 0, 3) === "id:") reached = "resumable";
          response.write(events);
          while (Option.isNone(yield* Effect.timeoutOption(drained(response), timing.longPoll)))
            yield* bounded(client.Keep(id));
        } else if (isStream) response.flushHeaders();
        held.push(bytes.subarray(whole));
        next = yield* bounded(client.Read({ ...id, batch }));
      }
    });
    const relaying = yield* Effect.forkChild(relay, { startImmediately: true });
    open.set(upload, {
      isCall: method === "POST" && headers["mcp-method"] !== "subscriptions/listen",
      stop,
    });
    if (response.destroyed) stop();
    else response.once("close", stop);
    yield* Fiber.await(relaying);
    open.take(upload);
    const end = reached as Reached;
    if (end === "end") return;
    if (end === "misdirected") return yield* reject(MISDIRECTED, "");
    yield* Effect.forkDetach(Effect.exit(Effect.timeout(client.Close(id), timing.query)));
    // Its client comes back through another node.
    if (response.destroyed || (isClosing && end === "resumable")) return void response.end();
    const reason = isClosing
      ? "the node that passed it on is closing"
      : "the node that holds this session does not answer";
    yield* end === "nothing"
      ? reject(503, `Nothing was sent, since ${reason}.`)
      : answerUnknown(body, response, reason);
  });

  return {
    forward,
    hasCalls: (): boolean => [...open].some(([, { isCall }]) => isCall),
    /** Ends the requests that are still being passed on. */
    close: (): void => {
      isClosing = true;
      for (const [, { stop }] of open) stop();
    },
  };
});

export type Forwarding = Effect.Success<ReturnType<typeof make>>;
