import { Writable } from "node:stream";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Latch from "effect/Latch";
import * as Layer from "effect/Layer";
import * as References from "effect/References";
import * as Deadlines from "../../../actor/Deadlines.ts";
import { InFlight, keepNewest } from "../../../internal/Collections.ts";
import { type Rejection, sendFailure } from "../http/Authentication.ts";
import type { TokenHolder } from "../http/McpRoute.ts";
import { type RawRequest, requestOf } from "../http/RequestBody.ts";
import type { RawResponse } from "../http/SseWriter.ts";
import {
  type Batch,
  type Close,
  ENTITY_OPTIONS,
  type Read,
  type Send,
  Session,
  type Write,
} from "./Messages.ts";
import { ClusterTiming } from "./Timing.ts";

const BATCH_BYTES = 1024 * 1024;
const REMEMBERED_NUMBERS = 16_384;
const REMEMBERED_ORIGINS = 1024;

const LOST: Batch = { head: null, body: "", state: "lost" };

/** The numbers that one node has sent. One that is too old to tell counts as seen. */
class Seen {
  /** A ring, which has the greatest number for each remainder. */
  readonly #numbers: Array<number> = [];

  /** False if it has been here before. */
  add(number: number): boolean {
    const place = number % REMEMBERED_NUMBERS;
    if (number <= (this.#numbers[place] ?? 0)) return false;
    this.#numbers[place] = number;
    return true;
  }
}

/** A response that another node fetches, in batches. Each batch can be fetched again until the next is. */
export class FetchedResponse extends Writable implements RawResponse {
  readonly hasNews = Latch.makeUnsafe(false);
  askedAtMs = 0;
  latest: { readonly number: number; readonly batch: Batch } | undefined;
  readonly #headers: Record<string, string> = {};
  #status: number | undefined;
  #chunks: Array<Buffer> = [];
  #bytes = 0;
  #goOn: (() => void) | undefined;

  get headersSent(): boolean {
    return this.#status !== undefined;
  }

  setHeader(name: string, value: string): this {
    this.#headers[name] = value;
    return this;
  }

  writeHead(status: number, headers: Readonly<Record<string, string | number>> = {}): this {
    for (const [name, value] of Object.entries(headers)) this.setHeader(name, String(value));
    this.#status = status;
    return this;
  }

  flushHeaders(): void {
    this.hasNews.openUnsafe();
  }

  override _write(chunk: Buffer, _encoding: unknown, done: () => void): void {
    this.#chunks.push(chunk);
    if ((this.#bytes += chunk.length) < BATCH_BYTES) done();
    else this.#goOn = done;
    // `end` writes its last chunk before it ends. Fetched between the two, an answer would take a second round trip.
    queueMicrotask(() => this.#bytes > 0 && this.hasNews.openUnsafe());
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.hasNews.openUnsafe();
    done(error);
  }

  take(): Batch {
    const [body, goOn, status] = [
      Buffer.concat(this.#chunks).toString("base64"),
      this.#goOn,
      this.#status,
    ];
    const hasEnded = this.writableEnded && this.writableLength === 0;
    [this.#chunks, this.#bytes, this.#goOn] = [[], 0, undefined];
    this.hasNews.closeUnsafe();
    goOn?.();
    const head = status === undefined ? null : { status, headers: this.#headers };
    return { head, body, state: hasEnded ? "ended" : this.destroyed ? "lost" : "open" };
  }
}

export type Answer = (
  request: RawRequest,
  response: RawResponse,
  token: TokenHolder,
) => Effect.Effect<void, Rejection>;

/** Serves the requests that other nodes pass on to this one's sessions. Cluster resends, and each is served once. `open` has those not yet fetched whole. */
export const exchangesLayer = (answer: Answer, open = new InFlight<string, FetchedResponse>()) =>
  Layer.unwrap(
    Effect.gen(function* () {
      const timing = yield* ClusterTiming;
      const clock = yield* Clock.Clock;
      const run = yield* FiberSet.makeRuntime();
      const deadlines = yield* Deadlines.scoped;
      const longPollMs = Duration.toMillis(timing.longPoll);
      const seenFrom = new Map<string, Seen>();
      const uploads = new Map<string, { readonly pieces: Array<Buffer>; askedAtMs: number }>();
      const keyOf = ({ origin, number }: typeof Close.Type): string => `${origin} ${number}`;

      const isNew = ({ origin, number }: typeof Close.Type): boolean => {
        const seen = seenFrom.get(origin) ?? new Seen();
        keepNewest(seenFrom.set(origin, seen), REMEMBERED_ORIGINS);
        return seen.add(number);
      };

      const read = Effect.fnUntraced(function* (wanted: typeof Read.Type) {
        const response = open.get(keyOf(wanted));
        if (response === undefined) return LOST;
        response.askedAtMs = clock.currentTimeMillisUnsafe();
        const isNext = (): boolean => wanted.batch === (response.latest?.number ?? -1) + 1;
        if (isNext()) {
          const withdraw = deadlines.set(longPollMs, () => response.hasNews.openUnsafe());
          yield* Effect.ensuring(response.hasNews.await, Effect.sync(withdraw));
        }
        if (isNext()) response.latest = { number: wanted.batch, batch: response.take() };
        const batch = response.latest?.number === wanted.batch ? response.latest.batch : LOST;
        if (batch !== LOST && batch.state !== "open") open.take(keyOf(wanted));
        return batch;
      });

      const write = ({ piece, body, ...id }: typeof Write.Type): void => {
        const { pieces = [] } = uploads.get(keyOf(id)) ?? {};
        pieces[piece] = Buffer.from(body, "base64");
        uploads.set(keyOf(id), { pieces, askedAtMs: clock.currentTimeMillisUnsafe() });
      };

      const send = ({
        token,
        method,
        headers,
        upload,
        pieces: count,
        body,
        ...id
      }: typeof Send.Type): Effect.Effect<Batch> => {
        const key = keyOf({ ...id, number: upload });
        const { pieces = [] } = uploads.get(key) ?? {};
        uploads.delete(key);
        if (isNew(id) && Object.keys(pieces).length === count) {
          const response = new FetchedResponse();
          open.set(keyOf(id), response);
          const request = requestOf({ method, headers }, [...pieces, Buffer.from(body, "base64")]);
          run(
            Effect.catchCause(answer(request, response, token), (cause) =>
              Effect.sync(() => sendFailure(response, cause)),
            ),
          );
        }
        return read({ ...id, batch: 0 });
      };

      // To a session, a node that stops fetching is a client that has gone.
      const dropAbandoned = Effect.sync(() => {
        const beforeMs = clock.currentTimeMillisUnsafe() - Duration.toMillis(timing.nodeSilence);
        for (const [key, { askedAtMs }] of open)
          if (askedAtMs < beforeMs) open.take(key)?.destroy();
        for (const [key, { askedAtMs }] of uploads) if (askedAtMs < beforeMs) uploads.delete(key);
      });
      yield* Effect.forkScoped(Effect.forever(Effect.delay(dropAbandoned, timing.longPoll)));

      return Session.toLayer(
        {
          Write: ({ payload }) => Effect.sync(() => write(payload)),
          Send: ({ payload }) => send(payload),
          Read: ({ payload }) => read(payload),
          Keep: ({ payload }) =>
            Effect.sync(() => {
              const response = open.get(keyOf(payload));
              if (response !== undefined) response.askedAtMs = clock.currentTimeMillisUnsafe();
            }),
          // It may overtake its request, which is then not served.
          Close: ({ payload }) =>
            Effect.sync(() => void (isNew(payload), open.take(keyOf(payload))?.destroy())),
        },
        ENTITY_OPTIONS,
        // Nothing reads a span for each message. Sessions run outside this layer, and keep theirs.
      ).pipe(Layer.provide(Layer.succeed(References.TracerEnabled, false)));
    }),
  );
