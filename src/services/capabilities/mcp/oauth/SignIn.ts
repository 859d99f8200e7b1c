import { randomUUID } from "node:crypto";
import {
  auth,
  isHttpsUrl,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type OAuthTokens,
  validateAuthorizationResponseIssuer,
} from "@modelcontextprotocol/client";
import * as Data from "effect/Data";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../../actor/Timing.ts";
import { isWebUrl } from "../../../../native/socket/WebAddress.ts";
import { isObject } from "../../../../protocol/Json.ts";
import { IMPLEMENTATION } from "../../../../protocol/Mcp.ts";
import type { OAuthClient } from "../../../../protocol/RemoteAddress.ts";
import type { Address } from "../remote/Address.ts";
import { type Callback, Redirects } from "./Callback.ts";
import { askForChallenge } from "./Challenge.ts";
import { discover, fillsIn, isSameAddress } from "./Discovery.ts";
import { type Grant, grantStore } from "./GrantStore.ts";
import { askIssuer, toGrant } from "./Issuer.ts";
import { NO_SCOPES, scopesToAsk, splitScope } from "./Scopes.ts";
import { SignInPage } from "./SignInPage.ts";

/** What the SDK learns during one sign-in. None of it is saved unless the sign-in succeeds. */
export interface Attempt {
  client?: OAuthClientInformationMixed;
  discovery?: OAuthDiscoveryState;
  resource?: string;
  verifier?: string;
  page?: URL;
  tokens?: OAuthTokens;
}

export const providerFor = (
  attempt: Attempt,
  { clientId, clientSecret, clientMetadataUrl }: OAuthClient,
  callback: Callback,
): OAuthClientProvider => ({
  redirectUrl: callback.url,
  ...(clientMetadataUrl !== undefined && { clientMetadataUrl }),
  clientMetadata: {
    client_name: IMPLEMENTATION.name,
    redirect_uris: [callback.url],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  },
  sdkLogger: {},
  state: () => callback.state,
  clientInformation: () =>
    attempt.client ??
    (clientId === undefined
      ? undefined
      : {
          client_id: clientId,
          ...(clientSecret !== undefined && { client_secret: clientSecret }),
        }),
  saveClientInformation: (client) => void (attempt.client = client),
  discoveryState: () => attempt.discovery,
  saveDiscoveryState: (discovery) => void (attempt.discovery = discovery),
  saveResourceUrl: (resource) => void (attempt.resource = resource),
  codeVerifier: () => attempt.verifier ?? "",
  saveCodeVerifier: (verifier) => void (attempt.verifier = verifier),
  redirectToAuthorization: (page) => void (attempt.page = page),
  tokens: () => undefined,
  saveTokens: (tokens) => void (attempt.tokens = tokens),
});

const USER_MINUTES = 10;

class SignInStopped extends Data.TaggedError("SignInStopped")<{ readonly reason: string }> {}

const orStop = (duration: Duration.Input, reason: string): Effect.Effect<never, SignInStopped> =>
  Effect.delay(new SignInStopped({ reason }), duration);

/** Why the flow got no further than `attempt`, with the fix where there is one. */
const explain = ({ discovery, client }: Attempt, cause: string): string => {
  if (discovery === undefined || client !== undefined) return cause;
  return discovery.authorizationServerMetadata === undefined
    ? 'it does not seem to offer OAuth. If it takes a key, put that in its "headers"'
    : `belay could not register with it. If you have a client of your own, set "oauth.clientId". The cause: ${cause}`;
};

/** Whether a configured client was last used with another authorization server, to which its secret belongs. */
const belongsElsewhere = ({ clientId }: OAuthClient, { issuer }: Grant, url: string): boolean =>
  isObject(issuer.client) &&
  issuer.client.client_id === clientId &&
  !isSameAddress(issuer.url, url);

/** The authorization code flow, from discovery to saved tokens. */
export const signIn = Effect.fnUntraced(function* (
  server: string,
  address: Address,
  client: OAuthClient,
): Effect.fn.Return<void, { readonly reason: string }, Scope.Scope> {
  const timing = yield* Timing;
  const { show } = yield* SignInPage;
  if (client.clientMetadataUrl !== undefined && !isHttpsUrl(client.clientMetadataUrl))
    return yield* new SignInStopped({
      reason: 'its "oauth.clientMetadataUrl" is not an https:// address with a path',
    });
  const store = grantStore(address.url, address.account);
  const previous = yield* store.read;
  const scopes = previous?.scopes ?? NO_SCOPES;
  const challenge = yield* Effect.raceFirst(
    askForChallenge(address),
    orStop(timing.connect, "it does not answer"),
  );
  // The query may hold a key, which is none of the authorization server's business.
  const serverUrl = address.url.origin + address.url.pathname;
  const discovery = yield* discover(serverUrl, challenge.resourceMetadataUrl, client);
  const { authorizationServerUrl, authorizationServerMetadata: metadata } = discovery;
  if (previous !== undefined && belongsElsewhere(client, previous, authorizationServerUrl))
    return yield* new SignInStopped({
      reason: `it now names the authorization server ${authorizationServerUrl}, and its "oauth.clientId" was used with ${previous.issuer.url}. Change the client, or if it is good there too, run \`belay logout\` for this server first`,
    });

  const { callbackPort: port = 0, redirectUri } = client;
  const callback = yield* (yield* Redirects).listen({ port, redirectUri });
  const attempt: Attempt = { discovery };
  const provider = providerFor(attempt, client, callback);
  const scope = scopesToAsk(client.scopes ?? [], splitScope(challenge.scope), scopes).join(" ");
  const options = {
    serverUrl: discovery.resourceMetadata?.resource ?? serverUrl,
    ...(scope !== "" && { scope }),
  };

  yield* askIssuer((fetchFn) => auth(provider, { ...options, fetchFn })).pipe(
    Effect.mapError(({ reason }) => new SignInStopped({ reason: explain(attempt, reason) })),
  );
  const { page: url } = attempt;
  if (url === undefined || !isWebUrl(url))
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
    const said = query.get("iss");
    const isForeseen =
      said !== null && (said === client.issuer || fillsIn(metadata?.issuer ?? "", said));
    const iss = isForeseen ? (metadata?.issuer ?? said) : said;
    if (!authorizationCode) {
      // The SDK checks only an answer with a code, but a refusal may be another issuer's too.
      yield* askIssuer(async () =>
        validateAuthorizationResponseIssuer({
          iss: iss ?? undefined,
          expectedIssuer: metadata?.issuer,
          issParameterSupported: metadata?.authorization_response_iss_parameter_supported === true,
        }),
      );
      const why = [query.get("error") ?? "no code", query.get("error_description")].filter(Boolean);
      return yield* new SignInStopped({ reason: `it refused (${why.join(": ")})` });
    }
    yield* askIssuer((fetchFn) =>
      auth(provider, { ...options, authorizationCode, ...(iss !== null && { iss }), fetchFn }),
    );
    if (attempt.tokens === undefined)
      return yield* new SignInStopped({ reason: "it gave no token" });
    const grant = yield* toGrant(attempt.tokens, {
      url: authorizationServerUrl,
      metadata,
      resource: attempt.resource,
      client: attempt.client,
    });
    const asked = splitScope(url.searchParams.get("scope"));
    const granted = attempt.tokens.scope ? splitScope(attempt.tokens.scope) : undefined;
    yield* store.locked(
      store.write({ ...grant, signInId: randomUUID(), scopes: { ...scopes, asked, granted } }),
    );
  }).pipe(
    Effect.tap(() => reply(`You are signed in to "${server}". You can close this page.`, true)),
    Effect.tapError(() =>
      reply(`The sign-in to "${server}" failed. belay says why where you started it.`, false),
    ),
  );
}, Effect.scoped);
