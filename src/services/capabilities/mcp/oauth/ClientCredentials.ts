import { ClientCredentialsProvider, fetchToken } from "@modelcontextprotocol/client";
import * as Effect from "effect/Effect";
import type { OAuthClient } from "../../../../protocol/RemoteAddress.ts";
import type { Address } from "../remote/Address.ts";
import { askForChallenge } from "./Challenge.ts";
import { discover, isSameAddress } from "./Discovery.ts";
import type { Grant } from "./GrantStore.ts";
import { askIssuer, toGrant } from "./Issuer.ts";
import { splitScope } from "./Scopes.ts";

/** Signs in as the client itself, with no user and no browser. */
export const signInAsClient = Effect.fnUntraced(function* (
  address: Address,
  client: OAuthClient,
  previous: Grant | undefined,
): Effect.fn.Return<Grant, { readonly reason: string }> {
  const { clientId, clientSecret } = client;
  if (clientId === undefined || clientSecret === undefined)
    return yield* Effect.fail({
      reason: 'client credentials need "oauth.clientId" and "oauth.clientSecret"',
    });
  const challenge = yield* askForChallenge(address);
  const serverUrl = address.url.origin + address.url.pathname;
  const found = yield* discover(serverUrl, challenge.resourceMetadataUrl, client);
  const { authorizationServerUrl: url, authorizationServerMetadata: metadata } = found;
  // The server says where to sign in, and must not be able to have the secret sent to itself.
  const expected = client.issuer ?? previous?.issuer.url ?? url;
  if (!isSameAddress(expected, url))
    return yield* Effect.fail({
      reason: `it now names the authorization server ${url}, and its client belongs to ${expected}. If that is right, set "oauth.issuer"`,
    });

  const scope = (client.scopes ?? splitScope(challenge.scope)).join(" ");
  const resource = found.resourceMetadata?.resource;
  const provider = new ClientCredentialsProvider({
    clientId,
    clientSecret,
    expectedIssuer: metadata?.issuer ?? url,
    logger: {},
  });
  const tokens = yield* askIssuer((fetchFn) =>
    fetchToken(provider, url, {
      ...(metadata && { metadata }),
      ...(resource && { resource }),
      ...(scope && { scope }),
      fetchFn,
    }),
  );
  const grant = yield* toGrant(tokens, { url, resource, client: { client_id: clientId } });
  return { ...grant, refreshToken: undefined, signInId: clientId };
});
