import { auth, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import * as Data from "effect/Data";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import type { OAuthClient } from "../../../protocol/RemoteAddress.ts";
import type { Address } from "../Address.ts";
import * as Http from "../Http.ts";
import { type Attempt, providerFor } from "./Attempt.ts";
import * as Callback from "./Callback.ts";
import { grantStore } from "./GrantStore.ts";
import { askIssuer, toGrant } from "./Issuer.ts";
import { SignInPage } from "./SignInPage.ts";

const USER_MINUTES = 10;

class SignInStopped extends Data.TaggedError("SignInStopped")<{ readonly reason: string }> {}

/** What the server's 401 says about where to sign in, and for what. It runs nothing there. */
const askForChallenge = Effect.fnUntraced(function* ({ url, headers }: Address) {
  const send = yield* Http.make(url);
  const accept = "application/json, text/event-stream";
  let reply = yield* send({
    method: "POST",
    url,
    headers: { ...headers, accept, "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
  });
  // A server with only the older transport guards its stream.
  if (reply.statusCode !== 401)
    reply = yield* send({ method: "GET", url, headers: { ...headers, accept } });
  const challenge = { "www-authenticate": reply.headers["www-authenticate"] ?? "" };
  return extractWWWAuthenticateParams(new Response(null, { headers: challenge }));
}, Effect.scoped);

const orStop = (duration: Duration.Input, reason: string): Effect.Effect<never, SignInStopped> =>
  Effect.delay(Effect.fail(new SignInStopped({ reason })), duration);

/** The authorization code flow, from discovery to saved tokens. */
export const signIn = Effect.fnUntraced(function* (
  server: string,
  address: Address,
  client: OAuthClient,
): Effect.fn.Return<void, { readonly reason: string }, Scope.Scope> {
  const timing = yield* Timing;
  const { show } = yield* SignInPage;
  const challenge = yield* Effect.raceFirst(
    askForChallenge(address),
    orStop(timing.connect, "it does not answer"),
  );
  const callback = yield* Callback.listen(client.callbackPort ?? 0);
  const attempt: Attempt = {};
  const provider = providerFor(attempt, client, callback);
  const scope = client.scopes?.join(" ") || challenge.scope;
  const options = {
    // The query may hold a key, which is none of the authorization server's business.
    serverUrl: address.url.origin + address.url.pathname,
    ...(scope !== undefined && { scope }),
    ...(challenge.resourceMetadataUrl && { resourceMetadataUrl: challenge.resourceMetadataUrl }),
  };

  yield* askIssuer((fetchFn) => auth(provider, { ...options, fetchFn })).pipe(
    Effect.mapError((error) => {
      if (attempt.discovery === undefined || attempt.client !== undefined) return error;
      const reason =
        attempt.discovery.authorizationServerMetadata === undefined
          ? 'it does not seem to offer OAuth. If it takes a key, put that in its "headers"'
          : `belay could not register with it. If you have a client of your own, set "oauth.clientId". The cause: ${error.reason}`;
      return new SignInStopped({ reason });
    }),
  );
  const { page: url, discovery } = attempt;
  if (url === undefined || discovery === undefined || !Http.isWebUrl(url))
    return yield* new SignInStopped({
      reason: "its sign-in page is not an http:// or https:// address",
    });

  const { query, reply } = yield* Effect.raceFirst(
    callback.visited,
    Effect.andThen(
      show({ server, url }),
      orStop(`${USER_MINUTES} minutes`, `nobody signed in within ${USER_MINUTES} minutes`),
    ),
  );

  yield* Effect.gen(function* () {
    const authorizationCode = query.get("code");
    const iss = query.get("iss");
    if (!authorizationCode) {
      const why = [query.get("error") ?? "no code", query.get("error_description")].filter(Boolean);
      return yield* new SignInStopped({ reason: `it refused (${why.join(": ")})` });
    }
    yield* askIssuer((fetchFn) =>
      auth(provider, { ...options, authorizationCode, ...(iss !== null && { iss }), fetchFn }),
    );
    if (attempt.tokens === undefined)
      return yield* new SignInStopped({ reason: "it gave no token" });
    const grant = yield* toGrant(attempt.tokens, {
      url: discovery.authorizationServerUrl,
      metadata: discovery.authorizationServerMetadata,
      resource: attempt.resource,
      client: attempt.client,
    });
    const store = grantStore(address.url);
    yield* store.locked(store.write(grant));
  }).pipe(
    Effect.tap(() => reply(`You are signed in to "${server}". You can close this page.`)),
    Effect.tapError(() =>
      reply(`The sign-in to "${server}" failed. belay says why where you started it.`),
    ),
  );
}, Effect.scoped);
