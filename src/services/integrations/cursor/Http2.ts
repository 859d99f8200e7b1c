import * as http2 from "node:http2";
import { unescape } from "node:querystring";
import * as Data from "effect/Data";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { asSentence, describeCause, formatMillis } from "../../../internal/Format.ts";
import { parseAddress, quote } from "../../capabilities/mcp/remote/Address.ts";
import type { Http2Transport } from "./Options.ts";
import { CursorTiming } from "./Timing.ts";
import { bytesOf, lost, type TurnStream } from "./TurnStream.ts";
import { TurnFailed } from "./wire/Turn.ts";

const METHOD_PATH = "/agent.v1.AgentService/Run";
const PROTOCOL_HEADERS = {
  "content-type": "application/connect+proto",
  "connect-protocol-version": "1",
  te: "trailers",
};

const TRANSIENT = /^(ECONNREFUSED|ECONNRESET|ETIMEDOUT|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|EPIPE)$/;
const RETRY = { times: 2, schedule: Schedule.exponential("250 millis") };
const CLOSE_GRACE = "1 second";
/** The HTTP/2 session's memory, in MB. Node's 10 would reset a stream that has one large frame waiting. */
const SESSION_MEMORY = 128;

class NotConnected extends Data.TaggedError("NotConnected")<{
  readonly why: string;
  readonly isTransient: boolean;
}> {}

const connectOnce = (url: URL): Effect.Effect<http2.ClientHttp2Session, NotConnected> =>
  Effect.callback((resume) => {
    const session = http2.connect(url.origin, { maxSessionMemory: SESSION_MEMORY });
    // It stays for later errors, which reach the turn through its stream.
    session.on("error", (error: NodeJS.ErrnoException) => {
      const { code = "", message } = error;
      const why = message || code;
      resume(new NotConnected({ why, isTransient: TRANSIENT.test(code) }));
    });
    session.once("connect", () => resume(Effect.succeed(session)));
    return Effect.sync(() => session.destroy());
  });

/** Connects, with retries. Nothing later is retried, because it may have run. */
const connect = (
  url: URL,
  deadline: Duration.Duration,
): Effect.Effect<http2.ClientHttp2Session, TurnFailed> =>
  connectOnce(url).pipe(
    Effect.retry({ ...RETRY, while: ({ isTransient }) => isTransient }),
    Effect.mapError(({ why }) => why),
    Effect.timeoutOrElse({
      duration: deadline,
      orElse: () =>
        Effect.fail(`it did not answer in ${formatMillis(Duration.toMillis(deadline))}`),
    }),
    Effect.mapError((why) => {
      const message = `${url.origin} cannot be reached: ${asSentence(why.trim())} Check the address.`;
      return new TurnFailed({ reason: "unreachable", message });
    }),
  );

const disconnect = (session: http2.ClientHttp2Session): Effect.Effect<void> =>
  Effect.callback<void>((resume) => {
    if (session.destroyed) return resume(Effect.void);
    session.once("close", () => resume(Effect.void)).close();
  }).pipe(
    Effect.interruptible,
    Effect.timeoutOption(CLOSE_GRACE),
    Effect.map(() => session.destroy()),
  );

const invalid = (message: string): TurnFailed =>
  new TurnFailed({ reason: "invalid-options", message });

export const overHttp2 = Effect.fnUntraced(function* (
  transport: Http2Transport,
): Effect.fn.Return<TurnStream, TurnFailed, Scope.Scope> {
  const { url, headers, secrets } = yield* Effect.mapError(parseAddress(transport, {}), () =>
    invalid('The transport\'s "url" must be an http:// or https:// address.'),
  );
  const shown = (text: string): string => quote(text, secrets);
  const base = url.pathname.replace(/\/$/, "");
  const path = (base.endsWith(METHOD_PATH) ? base : base + METHOD_PATH) + url.search;
  const session = yield* Effect.acquireRelease(
    connect(url, (yield* CursorTiming).cursorSilence),
    disconnect,
    { interruptible: true },
  );
  const stream = yield* Effect.acquireRelease(
    Effect.try({
      try: () =>
        session.request({ ...headers, ...PROTOCOL_HEADERS, ":method": "POST", ":path": path }),
      catch: (cause) =>
        cause instanceof TypeError
          ? invalid(`The headers cannot be sent: ${asSentence(shown(describeCause(cause)))}`)
          : lost(cause),
    }),
    (opened) => Effect.sync(() => opened.close(http2.constants.NGHTTP2_CANCEL)),
  );

  let hasSpoken = false;
  session.once("remoteSettings", () => (hasSpoken = true));
  let failure: TurnFailed | undefined;
  const judge = (head: http2.IncomingHttpHeaders): void => {
    const { ":status": status = 200, "grpc-status": code = "0", "grpc-message": said = "" } = head;
    const why =
      Number(status) !== 200
        ? `HTTP status ${Number(status)}. Check the address and the headers`
        : code !== "0" && shown(`gRPC status ${String(code)} ${unescape(String(said))}`);
    if (why === false) return;
    failure ??= new TurnFailed({
      reason: "server",
      message: `The server answered with ${asSentence(why)}`,
    });
  };
  stream.on("error", () => {});
  stream.on("trailers", judge);
  stream.on("response", (head) => {
    judge(head);
    // The body of a refusal holds no frames.
    if (failure !== undefined) stream.destroy();
  });

  // A server that has finished resets the stream with no error, which Node calls a premature close.
  const afterBreak = (error: TurnFailed): TurnStream["input"] => {
    if (failure !== undefined || stream.rstCode === http2.constants.NGHTTP2_NO_ERROR)
      return Stream.empty;
    if (!hasSpoken)
      return Stream.fail(lost("the server did not answer in HTTP/2. Check the address"));
    return Stream.fail(
      stream.rstCode ? lost(`it was reset, with HTTP/2 code ${stream.rstCode}`) : error,
    );
  };
  const verdict = Stream.suspend(() => (failure ? Stream.fail(failure) : Stream.empty));
  const input = bytesOf(stream).pipe(
    Stream.catchTag("TurnFailed", afterBreak),
    Stream.concat(verdict),
  );
  return { input, output: stream, isHalfOpen: false, quote: shown };
});
