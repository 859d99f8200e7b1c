import { randomUUID } from "node:crypto";
import {
  type AuthorizationServerMetadata,
  type FetchLike,
  type OAuthClientInformationMixed,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
} from "@modelcontextprotocol/client";
import * as Clock from "effect/Clock";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import { describeCause } from "../../../../internal/Format.ts";
import { isWebUrl } from "../../../../native/socket/WebAddress.ts";
import { wordsInText } from "../../../../protocol/ErrorWords.ts";
import { IMPLEMENTATION } from "../../../../protocol/Mcp.ts";
import * as Http from "../remote/Http.ts";
import type { Grant } from "./GrantStore.ts";
import { NO_SCOPES, scopesToRenew } from "./Scopes.ts";

const MAX_REPLY_BYTES = 1024 * 1024;
const TOO_LONG = `a reply is longer than ${MAX_REPLY_BYTES} bytes`;
const DEADLINE_MS = 30_000;
const EARLY_REFRESH_MS = 30_000;
const MAX_REDIRECTS = 5;
const FINAL_REFUSALS = new Set(["invalid_grant", "invalid_client", "unauthorized_client"]);
const PASSING_FAULTS = new Set(["server_error", "temporarily_unavailable", "too_many_requests"]);
const SCOPE_REFUSALS = new Set(["invalid_scope", "invalid_request"]);

class IssuerFailed extends Data.TaggedError("IssuerFailed")<{
  readonly reason: string;
  /** OAuth's name for the error. */
  readonly code?: string | undefined;
  /** The provider rejected the request itself, so repeating it would not help. */
  readonly isRefusal?: boolean;
}> {
  /** Whether the authorization server will never accept this grant or client again. */
  get isFinal(): boolean {
    return FINAL_REFUSALS.has(this.code ?? "");
  }
}

/** `fetch`, but with the client's proxy and certificate authorities, and a size limit. */
const exchange = Effect.fnUntraced(function* (request: Request) {
  const method = request.method === "GET" ? "GET" : "POST";
  const body = method === "GET" ? undefined : yield* Effect.promise(() => request.text());
  const headers = { "user-agent": IMPLEMENTATION.name, ...Object.fromEntries(request.headers) };
  const follows = method === "GET" && request.redirect === "follow";
  let url = URL.parse(request.url);
  for (let count = 0; count <= MAX_REDIRECTS && url !== null && isWebUrl(url); count++) {
    const reply: Http.Reply = yield* (yield* Http.connect(url))({ method, url, headers, body });
    const [status, { location }] = [reply.statusCode ?? 0, reply.headers];
    if (follows && location !== undefined && status >= 300 && status < 400) {
      url = URL.parse(location, url.href);
      continue;
    }
    const bytes = yield* Http.readWhole(reply, MAX_REPLY_BYTES);
    if (bytes === undefined) return yield* new IssuerFailed({ reason: TOO_LONG });
    return { status, location, text: bytes.toString() };
  }
  return yield* new IssuerFailed({ reason: "its metadata leads to no http:// or https:// page" });
}, Effect.scoped);

type Answer = Effect.Success<ReturnType<typeof exchange>>;

const toFailure = (error: unknown, last: Answer | undefined): IssuerFailed => {
  // This one quotes the text that it could not parse, which may be a token.
  if (error instanceof SyntaxError) return new IssuerFailed({ reason: "a reply is not JSON" });
  const code = error instanceof OAuthError ? error.code : undefined;
  const isNamed = code !== undefined && !PASSING_FAULTS.has(code);
  if (last === undefined || last.status < 400) {
    const words = describeCause(error);
    const reason = isNamed && words !== code ? `${code}: ${words}` : words;
    return new IssuerFailed({ reason, code, isRefusal: isNamed });
  }
  const { status, text } = last;
  const words = wordsInText(text).trim();
  return new IssuerFailed({
    reason: `it answered HTTP ${status}${words && `: ${words}`}`,
    code,
    isRefusal: status < 500 && ![408, 429].includes(status),
  });
};

/** Runs one of the SDK's OAuth steps, bounded in time and size. */
export const askIssuer = Effect.fnUntraced(
  function* <A>(step: (fetchFn: FetchLike) => Promise<A>) {
    const run = yield* FiberSet.makeRuntimePromise();
    let last: Answer | undefined;
    const fetchFn: FetchLike = async (url, init) => {
      last = undefined;
      const answer = await run(Effect.result(exchange(new Request(url, init))));
      // The SDK takes any other error for a page that is not there.
      if (answer._tag === "Failure") throw new TypeError(answer.failure.reason);
      const { status, location, text } = (last = answer.success);
      return new Response(text || null, { status, headers: location ? { location } : {} });
    };
    return yield* Effect.tryPromise({
      try: () => step(fetchFn),
      catch: (error) => toFailure(error, last),
    });
  },
  Effect.scoped,
  Effect.timeoutOrElse({
    duration: DEADLINE_MS,
    orElse: () => new IssuerFailed({ reason: `no answer within ${DEADLINE_MS / 1000} s` }),
  }),
);

export const toGrant = (tokens: OAuthTokens, issuer: Grant["issuer"]): Effect.Effect<Grant> =>
  Effect.map(Clock.currentTimeMillis, (nowMs) => {
    const lifeMs = (tokens.expires_in ?? 0) * 1000;
    return {
      stamp: randomUUID(),
      accessToken: tokens.access_token,
      refreshToken: tokens.refresh_token,
      refreshAtMs:
        lifeMs > 0 && Number.isFinite(lifeMs)
          ? nowMs + lifeMs - Math.min(EARLY_REFRESH_MS, lifeMs / 10)
          : undefined,
      issuer,
    };
  });

/** Some providers give a useless token unless the scope is repeated, and others refuse it if it is. */
export const refresh = Effect.fnUntraced(function* (
  { issuer, scopes = NO_SCOPES }: Grant,
  refreshToken: string,
): Effect.fn.Return<Grant, IssuerFailed> {
  const ask = (scope: string): Effect.Effect<OAuthTokens, IssuerFailed> =>
    askIssuer((fetchFn) =>
      refreshAuthorization(issuer.url, {
        ...(issuer.metadata !== undefined && {
          metadata: issuer.metadata as AuthorizationServerMetadata,
        }),
        ...(issuer.resource !== undefined && { resource: issuer.resource }),
        clientInformation: issuer.client as OAuthClientInformationMixed,
        refreshToken,
        scope,
        fetchFn,
      }),
    );
  const scope = scopesToRenew(scopes).join(" ");
  const tokens = yield* Effect.catchIf(
    ask(scope),
    ({ code = "" }) => scope !== "" && SCOPE_REFUSALS.has(code),
    () => ask(""),
  );
  return yield* toGrant(tokens, issuer);
});
