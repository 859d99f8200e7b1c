import { createPrivateKey } from "node:crypto";
import {
  ClientCredentialsProvider,
  fetchToken,
  PrivateKeyJwtProvider,
} from "@modelcontextprotocol/client";
import * as Effect from "effect/Effect";
import { orNothing } from "../../../../internal/OrNothing.ts";
import type { OAuthClient } from "../../../../protocol/RemoteAddress.ts";
import type { Address } from "../remote/Address.ts";
import { askForChallenge } from "./Challenge.ts";
import { discover, isSameAddress } from "./Discovery.ts";
import type { Grant } from "./GrantStore.ts";
import { askIssuer, toGrant } from "./Issuer.ts";
import { splitScope } from "./Scopes.ts";

const ALGORITHMS: Readonly<Record<string, string>> = {
  rsa: "RS256",
  prime256v1: "ES256",
  secp384r1: "ES384",
  secp521r1: "ES512",
};

/** The key as PKCS #8, which the SDK wants, and the algorithm that its type implies. */
const readKey = (
  pem: string,
): Effect.Effect<{ privateKey: string; algorithm: string }, { readonly reason: string }> => {
  const key = orNothing(() => createPrivateKey(pem));
  const algorithm =
    ALGORITHMS[key?.asymmetricKeyDetails?.namedCurve ?? key?.asymmetricKeyType ?? ""];
  return key === undefined || algorithm === undefined
    ? Effect.fail({
        reason:
          '"oauth.privateKey" is not an RSA or elliptic curve key in PEM form, with no passphrase',
      })
    : Effect.succeed({
        algorithm,
        privateKey: String(key.export({ type: "pkcs8", format: "pem" })),
      });
};

/** Signs in as the client itself, with no user and no browser. */
export const signInAsClient = Effect.fnUntraced(function* (
  address: Address,
  client: OAuthClient,
  previous: Grant | undefined,
): Effect.fn.Return<Grant, { readonly reason: string }> {
  const { clientId, clientSecret = "", privateKey } = client;
  if (clientId === undefined || (clientSecret === "" && privateKey === undefined))
    return yield* Effect.fail({
      reason:
        'client credentials need "oauth.clientId" and "oauth.clientSecret" or "oauth.privateKey"',
    });
  const signing = privateKey === undefined ? undefined : yield* readKey(privateKey);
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
  const common = { clientId, expectedIssuer: metadata?.issuer ?? url, logger: {} };
  const provider = signing
    ? new PrivateKeyJwtProvider({ ...common, ...signing })
    : new ClientCredentialsProvider({ ...common, clientSecret });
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
