import { readFile } from "node:fs/promises";
import * as http from "node:http";
import * as https from "node:https";
import { finished, pipeline, type Readable, type Transform } from "node:stream";
import { rootCertificates, type TLSSocket } from "node:tls";
import * as zlib from "node:zlib";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../../../internal/Format.ts";
import { endWith, readFairly } from "../../../../native/framing/Streams.ts";
import {
  agentThrough,
  describeProxy,
  onTunnelRefused,
  proxyFor,
} from "../../../../native/socket/Proxy.ts";
import { isLoopback } from "../../../../native/socket/WebAddress.ts";
import type { Piece } from "../../../../protocol/json/RawJson.ts";
import { bytesOf } from "../../../../protocol/Json.ts";
import { RequestFailed } from "../../../../protocol/Transport.ts";
import { ClientEnvironment } from "../../../config/ClientEnvironment.ts";

// Under the usual 5 s of servers: a request on a socket that the server is closing ends as unknown.
const IDLE_SOCKET_MS = 4000;
const KEEP_ALIVE = { keepAlive: true, keepAliveMsecs: 30_000 };

interface Route {
  readonly proxy: URL | undefined;
  /** For each request. */
  readonly options: Pick<https.RequestOptions, "agent" | "ca">;
}

/** The certificate authorities with an extra file. Like Node, it skips a file that cannot be read. */
const authoritiesWith = (path: string | undefined): Effect.Effect<{ ca?: Array<string> }> =>
  path === process.env.NODE_EXTRA_CA_CERTS
    ? Effect.succeed({})
    : Effect.match(
        Effect.tryPromise(() => readFile(path ?? "", "utf8")),
        {
          onSuccess: (extra) => ({ ca: [...rootCertificates, extra] }),
          onFailure: () => ({ ca: [...rootCertificates] }),
        },
      );

/** How the client would reach an origin: with its proxy and authorities, which in the daemon may not be this process's. */
const routeTo = Effect.fnUntraced(function* (
  home: URL,
): Effect.fn.Return<Route, string, Scope.Scope> {
  const variables = yield* ClientEnvironment;
  const proxy = yield* Effect.fromResult(proxyFor(home, variables));
  const trust = yield* authoritiesWith(variables.NODE_EXTRA_CA_CERTS);
  if (proxy !== undefined) {
    const agent = yield* agentThrough(proxy, home, { ...KEEP_ALIVE, ...trust });
    // As an option of the constructor it would also bound the wait for the tunnel.
    Object.assign(agent, { options: { timeout: IDLE_SOCKET_MS } });
    return { proxy, options: { agent, ...trust } };
  }
  const { Agent } = home.protocol === "https:" ? https : http;
  const agent = new Agent({ ...KEEP_ALIVE, ...trust, timeout: IDLE_SOCKET_MS });
  yield* Effect.addFinalizer(() => Effect.sync(() => agent.destroy()));
  return { proxy, options: { agent } };
});

const MAX_REDIRECTS = 5;

/** Nothing was sent, and nothing else will get through until something has changed. */
export class Unreachable extends Data.TaggedError("Unreachable")<{
  readonly reason: string;
  /** Whether no connection could be made, in which case the session may still be alive. */
  readonly isOutage?: boolean;
}> {}

export type HttpError = Unreachable | RequestFailed;

export type Reply = http.IncomingMessage;

export interface HttpRequest {
  readonly method: "GET" | "POST" | "DELETE";
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | ReadonlyArray<Piece> | undefined;
}

/** Ends when the reply's headers are in. Closing the scope drops what has not been read. */
export type Send = (request: HttpRequest) => Effect.Effect<Reply, HttpError, Scope.Scope>;

export const isSuccess = ({ statusCode = 0 }: Reply): boolean =>
  statusCode >= 200 && statusCode < 300;

export const mediaTypeOf = ({ headers }: Reply): string =>
  (headers["content-type"] ?? "").replace(/;.*/s, "").trim().toLowerCase();

// A host with several addresses fails with one error for each, and no message of its own.
const describeError = (error: unknown): string =>
  describeCause(error instanceof AggregateError ? error.errors[0] : error).trim();

const broken = (error: unknown): RequestFailed =>
  new RequestFailed({
    delivery: "unknown",
    reason: `the request broke off (${describeError(error)})`,
  });

/**
 * Requests to one origin, with no redirect followed. This is Node's HTTP client, because `fetch`
 * gives up after 300 s, and does not tell whether a failed request had gone out.
 */
export const connect = Effect.fnUntraced(function* (
  home: URL,
): Effect.fn.Return<Send, Unreachable, Scope.Scope> {
  const isSecure = home.protocol === "https:";
  const client = isSecure ? https : http;
  const { proxy, options } = yield* Effect.mapError(
    routeTo(home),
    (reason) => new Unreachable({ reason }),
  );
  const through = proxy === undefined ? "" : ` through ${describeProxy(proxy)}`;
  const unreachable = (error: unknown): Unreachable =>
    new Unreachable({
      reason: `${home.origin} cannot be reached${through} (${describeError(error)})`,
      isOutage: true,
    });
  // Within one machine, compressing takes longer than it saves.
  const accepted = { "accept-encoding": isLoopback(home) ? "identity" : "gzip, br" };

  return Effect.fnUntraced(function* ({ method, url, headers, body }) {
    let request: http.ClientRequest | undefined;
    let reply: Reply | undefined;
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => (reply?.complete === true ? reply.resume() : request?.destroy())),
    );
    return yield* Effect.callback<Reply, HttpError>((resume) => {
      let hasConnected = false;
      const fail = (error: unknown): void =>
        resume(Effect.fail(hasConnected ? broken(error) : unreachable(error)));
      try {
        request = client.request(url, { ...options, method, headers: { ...accepted, ...headers } });
      } catch (error) {
        return fail(error);
      }
      request.on("socket", (socket) => {
        if (isSecure ? (socket as TLSSocket).authorized : !socket.connecting) hasConnected = true;
        else socket.once(isSecure ? "secureConnect" : "connect", () => (hasConnected = true));
      });
      request.on("error", fail);
      onTunnelRefused(request, fail);
      request.on("response", (response) => {
        reply = response;
        const isProxys = proxy !== undefined && response.statusCode === 407;
        resume(
          isProxys
            ? Effect.fail(unreachable("it answered 407 Proxy Authentication Required"))
            : Effect.succeed(response),
        );
      });
      const pieces = [body ?? []].flat();
      // Some servers take no chunked request.
      if (pieces.length > 1) request.setHeader("content-length", bytesOf(pieces));
      endWith(request, pieces);
    });
  });
});

/** `connect`, with the redirects that stay within the origin. */
export const make = Effect.fnUntraced(function* (
  home: URL,
  around: (send: Send) => Send = (send) => send,
): Effect.fn.Return<Send, Unreachable, Scope.Scope> {
  const sendOnce = around(yield* connect(home));
  return Effect.fnUntraced(function* (request) {
    let { url } = request;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const reply = yield* sendOnce({ ...request, url });
      const { location } = reply.headers;
      // Only 307 and 308 say that a POST was not acted on.
      const followed = request.method === "GET" ? [301, 302, 303, 307, 308] : [307, 308];
      if (!followed.includes(reply.statusCode ?? 0) || location === undefined) return reply;
      reply.destroy();
      const target = URL.parse(location, url.href);
      if (target?.origin !== home.origin) {
        return yield* new Unreachable({
          reason: `it redirects to another origin, ${target?.origin}, where belay sends nothing. If you trust that address, make it the "url"`,
        });
      }
      url = target;
    }
    return yield* new Unreachable({ reason: `it redirects more than ${MAX_REDIRECTS} times` });
  });
});

// Flushed, so that each event of a stream is heard as it comes, and an empty body is no fault.
const unzip = (): Transform => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
const DECODERS = new Map<string, () => Transform>([
  ["gzip", unzip],
  ["x-gzip", unzip],
  ["deflate", unzip],
  ["br", () => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH })],
]);

/** Hands over the body as it comes, decompressed, until it ends or `take` wants no more. */
export const readBody = (
  reply: Reply,
  take: (chunk: Buffer) => "more" | "enough",
): Effect.Effect<void, RequestFailed> =>
  Effect.callback((resume) => {
    // Servers also put character sets here, so a coding that is not known is read as none.
    const decoder = DECODERS.get(reply.headers["content-encoding"]?.toLowerCase() ?? "");
    const body: Readable = decoder ? pipeline(reply, decoder(), () => {}) : reply;
    finished(body, (error) => resume(error ? Effect.fail(broken(error)) : Effect.void));
    readFairly(body, (chunk) => {
      if (body.destroyed || take(chunk) === "more") return;
      body.destroy();
      resume(Effect.void);
    });
  });

const collect = (
  reply: Reply,
  chunks: Array<Buffer>,
  maxBytes: number,
): Effect.Effect<void, RequestFailed> =>
  readBody(
    reply,
    (chunk) => (chunks.push(chunk), (maxBytes -= chunk.length) < 0 ? "enough" : "more"),
  );

/** As much of a body as comes soon, up to about `maxBytes`. It is for quoting, so nothing fails. */
export const readStart = Effect.fnUntraced(function* (reply: Reply, maxBytes: number) {
  const chunks: Array<Buffer> = [];
  yield* Effect.ignore(Effect.timeout(collect(reply, chunks, maxBytes), "1 second"));
  return Buffer.concat(chunks);
});

/** The whole body, or undefined as soon as it passes `maxBytes`. */
export const readWhole = Effect.fnUntraced(function* (reply: Reply, maxBytes: number) {
  const chunks: Array<Buffer> = [];
  yield* collect(reply, chunks, maxBytes);
  return bytesOf(chunks) > maxBytes ? undefined : Buffer.concat(chunks);
});
