import { randomBytes } from "node:crypto";
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { json } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { WebSocketServer } from "ws";
import { Timing } from "../../../actor/Timing.ts";
import { describeCause } from "../../../internal/Format.ts";
import { describeFileError } from "../../../native/files/Files.ts";
import { reachableHost } from "../../../native/socket/WebAddress.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { LinkClosed } from "../../../protocol/Transport.ts";
import type { Tokens } from "../../access/Tokens.ts";
import type { LendingHost } from "../../integrations/lending/host/LendingHost.ts";
import { writeRecord } from "../../integrations/lending/HostRecord.ts";
import { FRAME_BYTES, isSignIn, SIGN_IN } from "../../integrations/lending/wire/Dialect.ts";
import { overWebSocket } from "../../integrations/lending/wire/JsonSocket.ts";
import { authenticate, bears, reject, type Rejection } from "./Authentication.ts";
import { sendJson, whenClosed } from "./SseWriter.ts";

const turnAway = (socket: Socket, { status, error, headers }: Rejection): void => {
  const fields = Object.entries({ ...headers, connection: "close", "content-type": "text/plain" });
  const head = fields.map(([name, value]) => `${name}: ${value}\r\n`).join("");
  socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${head}\r\n${error.message}\n`, () =>
    socket.destroy(),
  );
};

/** The listener for upgrades, which lets lenders in. `screen` comes before the token. */
export const lenderUpgrade = (
  host: LendingHost,
  tokens: Tokens,
  screen: (request: IncomingMessage) => Rejection | undefined,
): ((request: IncomingMessage, socket: Socket, head: Buffer) => void) => {
  const server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: FRAME_BYTES.belay,
  });
  return (request, socket, head) => {
    socket.on("error", () => {});
    const identify = (): ReturnType<typeof authenticate> =>
      authenticate(request.headers, tokens, "lender");
    const stranger = screen(request);
    const token = stranger === undefined ? identify() : Result.fail(stranger);
    if (Result.isFailure(token)) return turnAway(socket, token.failure);
    const { name } = token.success;
    const expulsion = Effect.gen(function* () {
      const { keepAlive } = yield* Timing;
      do yield* Effect.sleep(keepAlive);
      while (Result.isSuccess(identify()));
      return yield* new LinkClosed({ reason: "its token has been revoked" });
    });
    server.handleUpgrade(request, socket, head, (transport) => {
      transport.on("error", () => {}).pause();
      const principal = { key: `token:${name}`, name };
      host.take({ principal, link: overWebSocket(transport, socket), expulsion });
    });
  };
};

const LARGEST_BODY_BYTES = 32 * 1024;

const CallInfo = Schema.Struct({
  identity: Schema.optionalKey(Schema.String),
  method: Schema.optionalKey(Schema.String),
  input: Schema.optionalKey(Schema.Record(Schema.String, Schema.Unknown)),
});

/** The way from `belay login` to a lender. No token opens it, so an agent cannot put pages before the user. */
export class SignInRoute {
  readonly #host: LendingHost;
  readonly #stateFolder: string;
  readonly #secret = randomBytes(32).toString("base64url");

  constructor(host: LendingHost, stateFolder: string) {
    this.#stateFolder = stateFolder;
    this.#host = host;
  }

  /** Lets this user's commands find the route, until the scope closes. */
  publish(address: AddressInfo): Effect.Effect<void, never, Scope.Scope> {
    const record = { host: reachableHost(address), port: address.port, secret: this.#secret };
    return Effect.acquireRelease(
      Effect.try({
        try: () => writeRecord(this.#stateFolder, record),
        catch: (error) => `belay login will not find the lenders: ${describeFileError(error)}.`,
      }),
      (remove) => Effect.ignore(Effect.try(remove)),
    ).pipe(Effect.catch(Effect.logWarning), Effect.asVoid);
  }

  answer(request: IncomingMessage, response: ServerResponse): Effect.Effect<void, Rejection> {
    const { headers } = request;
    if (!bears(headers, this.#secret)) return reject(403, "This is for belay login alone.");
    if (!(Number(headers["content-length"]) <= LARGEST_BODY_BYTES))
      return reject(413, "The request is too large.");
    return Effect.tryPromise(() => json(request)).pipe(
      Effect.flatMap(Schema.decodeUnknownEffect(CallInfo)),
      Effect.mapError(() => reject(400, "The request is invalid.")),
      Effect.flatMap((asked) => relay(this.#host, asked)),
      Effect.map((value) => sendJson(response, 200, value)),
      Effect.raceFirst(whenClosed(response)),
    );
  }
}

const relay = Effect.fnUntraced(function* (host: LendingHost, asked: typeof CallInfo.Type) {
  const { identity, method, input = {} } = asked;
  const presenters = host.lenders().filter(({ manifest }) => manifest?.services?.some(isSignIn));
  if (method === undefined)
    return presenters.map((each) => ({
      identity: each.identity,
      name: each.principal.name,
      canListen: each.dialect === "belay",
    }));
  const lender = presenters.find((each) => each.identity === identity);
  if (lender === undefined) return yield* reject(404, "it is no longer connected");
  const settings = {
    capability: lender.principal.name,
    limits: yield* Limits,
    onProgress: undefined,
  };
  const { structuredContent, isError, content } = yield* lender
    .invoke({ kind: "service_call", ...SIGN_IN, method, input }, settings)
    .pipe(
      Effect.flatMap(({ send }) => send),
      // The advice in a call's error is for a model.
      Effect.mapError((error) =>
        reject(502, "reason" in error ? error.reason : describeCause(error.cause ?? error)),
      ),
    );
  if (isError === true)
    return yield* reject(
      502,
      (content as ReadonlyArray<{ text?: string }>)[0]?.text ?? "it failed",
    );
  return structuredContent ?? {};
}, Effect.scoped);
