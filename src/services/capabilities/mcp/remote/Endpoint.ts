import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { shellWord } from "../../../../internal/Format.ts";
import { redact, type Secrets } from "../../../../native/process/Tail.ts";
import { wordsInText } from "../../../../protocol/ErrorWords.ts";
import { exactJsonOrNothing, jsonPieces } from "../../../../protocol/json/JsonText.ts";
import type { JsonObject } from "../../../../protocol/Json.ts";
import { SESSION_HEADER } from "../../../../protocol/McpHeaders.ts";
import { RequestFailed } from "../../../../protocol/Transport.ts";
import type { Credentials } from "../oauth/Credentials.ts";
import type { Grant } from "../oauth/GrantStore.ts";
import { parameterOf, scopesIn } from "../oauth/Scopes.ts";
import { type Address, quote } from "./Address.ts";
import { CookieJar } from "./CookieJar.ts";
import { EVENT_STREAM } from "./EventStream.ts";
import * as Http from "./Http.ts";
import { adviceFor, OnRejection, type Remedy } from "./Rejection.ts";

export const ERROR_BODY_BYTES = 256 * 1024;
export const SIGNED_IN_ANEW =
  "its session was from before the last sign-in. The next call begins a new one";

/** The server answered with an HTTP error, which does not tell whether it acted. */
export class Refused extends Data.TaggedError("Refused")<{
  readonly status: number;
  readonly reason: string;
  /** The body, if it is JSON. */
  readonly body: unknown;
}> {}

export type EndpointError = Http.HttpError | Refused;

type Replied = Effect.Effect<Http.Reply, EndpointError, Scope.Scope>;

/** Requests to one server, with its headers and its token. Only a successful reply is given. */
export interface Endpoint {
  /** Sent with every later request. */
  readonly sessionHeaders: Record<string, string>;
  readonly post: (
    message: JsonObject,
    options?: { readonly url?: URL; readonly headers?: Readonly<Record<string, string>> },
  ) => Replied;
  readonly openStream: (lastEventId?: string) => Replied;
  readonly endSession: Effect.Effect<void>;
  /** Whether the user has signed in again since the last request. */
  readonly isSignedInAnew: () => boolean;
  readonly hideSecrets: (text: string) => string;
  /** What a body says, in brackets and with no secret, to follow a clause. Empty if it says nothing. */
  readonly quoting: (body: string) => string;
}

/** `readdress` is for a server whose headers come from a program, and runs that again. */
export const make = Effect.fnUntraced(function* (
  name: string,
  first: Address,
  credentials: Credentials,
  readdress: Effect.Effect<Address, Http.Unreachable> | undefined,
): Effect.fn.Return<Endpoint, Http.Unreachable, Scope.Scope> {
  let address = first;
  const cookies = new CookieJar();
  const send = yield* Http.make(address.url, cookies.around);
  const sessionHeaders: Record<string, string> = {};
  const secrets = (): Secrets => ({ ...address.secrets, ...credentials.secrets() });
  const quoting = (body: string): string => {
    const words = quote(wordsInText(body), secrets());
    return words && ` (${words})`;
  };

  // A session stays with the sign-in that it began under, since the next may be another account's.
  let owner: Grant | undefined;
  const isAnothers = (grant: Pick<Grant, "signInId"> | undefined): boolean =>
    grant !== undefined && owner !== undefined && grant.signInId !== owner.signInId;
  const isForeign = (grant: Grant | undefined, { url }: Http.HttpRequest): boolean =>
    // With the older transport, the address for messages stands for the session.
    (SESSION_HEADER in sessionHeaders || url !== first.url) && isAnothers(grant);

  const sendWith = (grant: Grant | undefined, request: Http.HttpRequest): ReturnType<Http.Send> =>
    send({
      ...request,
      headers: {
        ...address.headers,
        ...sessionHeaders,
        ...request.headers,
        ...(grant && { authorization: `Bearer ${grant.accessToken}` }),
      },
    });

  const onRejection = yield* OnRejection;
  const rejected = (reason: string, remedy: Remedy): string => {
    onRejection({ reason, remedy });
    return `${reason}. ${adviceFor(remedy, `To sign in, run \`belay login ${shellWord(name)}\``)}`;
  };

  const refusal = Effect.fnUntraced(function* (reply: Http.Reply) {
    const status = reply.statusCode ?? 0;
    const bytes = yield* Http.readStart(reply, ERROR_BODY_BYTES);
    const { "www-authenticate": challenge = "", "retry-after": retryAfter } = reply.headers;
    const said =
      quoting(bytes.toString()) ||
      quoting(parameterOf(challenge, "error_description") ?? parameterOf(challenge, "error") ?? "");
    const wait = retryAfter ? `, and asks for a pause (Retry-After: ${quote(retryAfter, {})})` : "";
    const reason = `it answered HTTP ${status}${said}${wait}`;
    if (status === 401 || (status === 403 && parameterOf(challenge, "error") === "invalid_token"))
      return yield* new Http.Unreachable({
        reason: rejected(reason + credentials.whyEnded(), credentials.remedy),
      });
    if (status === 403 && challenge.includes("insufficient_scope")) {
      const scopes = scopesIn(challenge);
      const named = quote(scopes.join(" "), secrets()) || "that it does not name";
      return yield* new RequestFailed({
        delivery: "not-sent",
        reason: rejected(
          `${reason}, and needs a wider scope (${named})`,
          yield* credentials.demand(scopes),
        ),
      });
    }
    return yield* new Refused({ status, reason, body: exactJsonOrNothing(bytes) });
  });

  const oneAtATime = Semaphore.makeUnsafe(1).withPermits(1);
  /** Whether there are other headers now than those that the server has refused. */
  const renewHeaders = Effect.fnUntraced(function* (refused: Address) {
    if (readdress !== undefined && address === refused) address = yield* readdress;
    return JSON.stringify(address.headers) !== JSON.stringify(refused.headers);
  }, oneAtATime);

  const request = Effect.fnUntraced(function* (wanted: Http.HttpRequest, isNewWork = false) {
    const sendAs = (grant: Grant | undefined): ReturnType<Http.Send> => {
      if (!isForeign(grant, wanted)) {
        // A cookie may stand for the account that was signed in before.
        if (owner !== undefined && grant?.signInId !== owner.signInId) cookies.clear();
        owner = grant ?? owner;
        return sendWith(grant, wanted);
      }
      // What is in flight still needs its cancellations, answers and streams.
      return isNewWork ? new Http.Unreachable({ reason: SIGNED_IN_ANEW }) : sendWith(owner, wanted);
    };
    const grant = yield* credentials.fresh;
    const used = address;
    let reply = yield* sendAs(grant);
    // The one resend: with a 401 the server says that it did not run the request.
    if (reply.statusCode === 401) {
      const renewed = yield* credentials.replace(grant);
      if (renewed !== undefined || (yield* renewHeaders(used)))
        reply = yield* sendAs(renewed ?? grant);
    }
    return Http.isSuccess(reply) ? reply : yield* refusal(reply);
  });

  return {
    sessionHeaders,
    isSignedInAnew: () => owner !== undefined && isAnothers(credentials.peek()),
    hideSecrets: (text) => redact(text, secrets()),
    quoting,
    post: (message, { url = first.url, headers } = {}) =>
      request(
        {
          method: "POST",
          url,
          headers: {
            ...headers,
            "content-type": "application/json",
            accept: `application/json, ${EVENT_STREAM}`,
          },
          body: jsonPieces(message),
        },
        message.id !== undefined && message.method !== undefined,
      ),
    openStream: (lastEventId) =>
      request({
        method: "GET",
        url: first.url,
        headers: {
          accept: EVENT_STREAM,
          ...(lastEventId !== undefined && { "last-event-id": lastEventId }),
        },
      }).pipe(
        Effect.filterOrElse(
          (reply) => Http.mediaTypeOf(reply) === EVENT_STREAM,
          Effect.fnUntraced(function* (reply) {
            const said = quoting((yield* Http.readStart(reply, ERROR_BODY_BYTES)).toString());
            const reason = `it answered with no event stream${said}`;
            return yield* new Refused({ status: reply.statusCode ?? 0, reason, body: undefined });
          }),
        ),
      ),
    // With no refresh: a process that exits in the middle of one loses a single-use token.
    endSession: Effect.flatMap(credentials.stored, (grant) => {
      const wanted = { method: "DELETE", url: first.url, headers: {} } as const;
      return sendWith(isForeign(grant, wanted) ? owner : grant, wanted);
    }).pipe(Effect.scoped, Effect.ignore),
  };
});
