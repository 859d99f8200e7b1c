import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Deadlines from "../../../actor/Deadlines.ts";
import { ConnectionLost } from "../../../protocol/Errors.ts";
import { exactJsonOrNothing, stringifyJson } from "../../../protocol/json/JsonText.ts";
import { isObject } from "../../../protocol/Json.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { dressResult, isModernRequest } from "../../../protocol/Modern.ts";
import { asJson } from "../../../protocol/Transport.ts";
import { reject, type Rejection } from "../http/Authentication.ts";
import { type RawRequest, readChunks } from "../http/RequestBody.ts";
import { type RawResponse, sendJson } from "../http/SseWriter.ts";
import { toErrorResult, toRpcError } from "../Outcome.ts";
import { type Batch, entityId, Session } from "./Messages.ts";
import { ClusterTiming } from "./Timing.ts";

export type Forward = (
  node: string,
  session: string,
  request: RawRequest,
  response: RawResponse,
) => Effect.Effect<void, Rejection>;

/** Answers for a node that has fallen silent. The request is never sent to another. */
const answerUnknown = (body: Buffer, response: RawResponse): Effect.Effect<void, Rejection> => {
  const error = new ConnectionLost({
    capability: "belay",
    reason: "the node that holds this session does not answer",
    delivery: "unknown",
  });
  const message = exactJsonOrNothing(body);
  if (!isObject(message) || message.id === undefined || message.method === undefined)
    return reject(502, error.message);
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
      ? void response.end(`\n\ndata: ${stringifyJson(answer)}\n\n`)
      : sendJson(response, 200, answer),
  );
};

const write = (response: RawResponse, bytes: Uint8Array): Effect.Effect<void> =>
  Effect.callback((resume) => void response.write(bytes, () => resume(Effect.void)));

/** Passes HTTP requests to the nodes that hold their sessions, and their responses back. */
export const make = Effect.fnUntraced(function* (
  origin: string,
  onSilence: (node: string) => void,
) {
  const timing = yield* ClusterTiming;
  const limits = yield* Limits;
  const clientOf = yield* Session.client;
  const deadlines = yield* Deadlines.scoped;
  const silenceMs = Duration.toMillis(timing.nodeSilence);
  let lastNumber = 0;

  const forward: Forward = Effect.fnUntraced(function* (node, session, request, response) {
    const chunks: Array<Buffer> = [];
    yield* readChunks(request, limits, (chunk) => chunks.push(chunk));
    const body = Buffer.concat(chunks);
    const headers = Object.fromEntries(
      Object.entries(request.headers).map(([name, value]) => [name, String(value)]),
    );
    const client = clientOf(entityId(node, session));
    const id = { origin, number: ++lastNumber };
    let hasEnded = false;

    const stop = (): void => relaying.interruptUnsafe();
    // Cluster would go on trying for ever.
    const bounded = <E>(asked: Effect.Effect<Batch, E>): Effect.Effect<Batch, E> =>
      Effect.ensuring(
        asked,
        Effect.sync(deadlines.set(silenceMs, () => (onSilence(node), stop()))),
      );

    const relay = Effect.gen(function* () {
      // JSON is held until it is whole, so that a node's end can still be answered for.
      const held: Array<Uint8Array> = [];
      let next = yield* bounded(
        client.Send({
          ...id,
          method: request.method ?? "",
          headers,
          body: body.toString("base64"),
        }),
      );
      for (let batch = 1; next.state !== "lost"; batch++) {
        const { head, state } = next;
        held.push(Buffer.from(next.body, "base64"));
        hasEnded = state === "ended";
        const isStream = head?.headers["content-type"] === "text/event-stream";
        if (head !== null && (isStream || hasEnded) && !response.headersSent)
          response.writeHead(head.status, head.headers);
        if (hasEnded) return void response.end(Buffer.concat(held));
        if (isStream) yield* write(response, Buffer.concat(held.splice(0)));
        next = yield* bounded(client.Read({ ...id, batch }));
      }
    });
    const relaying = yield* Effect.forkChild(relay, { startImmediately: true });
    if (response.destroyed) stop();
    else response.once("close", stop);
    yield* Fiber.await(relaying);
    if (hasEnded) return;
    yield* Effect.forkDetach(Effect.exit(Effect.timeout(client.Close(id), timing.query)));
    if (!response.destroyed) yield* answerUnknown(body, response);
  });
  return forward;
});
