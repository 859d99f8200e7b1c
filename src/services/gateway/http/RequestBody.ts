import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import * as Effect from "effect/Effect";
import { readFairly } from "../../../native/framing/Streams.ts";
import { limitPassed } from "../../../protocol/Errors.ts";
import { JsonReader } from "../../../protocol/json/JsonReader.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { ENVELOPE_BYTES, type LimitValues } from "../../../protocol/Limits.ts";
import { isRequestId, notJson } from "../../../protocol/Transport.ts";
import { reject, Rejection } from "./Authentication.ts";

export type RawRequest = Readable & Pick<IncomingMessage, "method" | "headers">;

/** A request whose body has been read already. */
export const requestOf = (
  { method, headers }: Pick<RawRequest, "method" | "headers">,
  body: ReadonlyArray<Buffer>,
): RawRequest => {
  const request = Object.assign(new Readable(), { method, headers });
  for (const chunk of [...body, null]) request.push(chunk);
  return request;
};

/** The one JSON-RPC message in the body of a POST. */
export interface RequestBody {
  readonly message: JsonObject;
  readonly bytes: number;
}

/** Ends when all of the body has been given to `onChunk`. */
export const readChunks = (
  request: RawRequest,
  limits: LimitValues,
  onChunk: (chunk: Buffer) => void,
): Effect.Effect<void, Rejection> =>
  Effect.callback((resume) => {
    let bytes = 0;
    readFairly(request, (chunk) => {
      bytes += chunk.length;
      if (bytes <= limits.argumentBytes + ENVELOPE_BYTES) return onChunk(chunk);
      // The rest is read and dropped, or the client would see a reset in place of the answer.
      resume(reject(413, limitPassed("argumentBytes", limits).message));
    });
    request.on("end", () => resume(Effect.void));
    request.on("error", () => resume(reject(400, "The request broke off.")));
  });

export const readJson = Effect.fnUntraced(function* (
  request: RawRequest,
  limits: LimitValues,
): Effect.fn.Return<{ readonly value: unknown; readonly bytes: number }, Rejection> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers["content-type"] ?? "")) {
    return yield* reject(415, 'Send the header "Content-Type: application/json".');
  }
  const body = new JsonReader();
  yield* readChunks(request, limits, (chunk) => body.push(chunk));
  const value = body.end();
  if (value === undefined) return yield* new Rejection({ status: 400, error: notJson() });
  return { value, bytes: body.bytes };
});

export const readMessage = Effect.fnUntraced(function* (
  request: RawRequest,
  limits: LimitValues,
): Effect.fn.Return<RequestBody, Rejection> {
  const { value: message, bytes } = yield* readJson(request, limits);
  const isWellFormed =
    isObject(message) &&
    message.jsonrpc === "2.0" &&
    (typeof message.method === "string"
      ? message.id === undefined || isRequestId(message.id)
      : message.method === undefined && ("result" in message || "error" in message));
  return isWellFormed
    ? { message, bytes }
    : yield* reject(400, "The body must be one JSON-RPC 2.0 message. Batches are not supported.");
});
