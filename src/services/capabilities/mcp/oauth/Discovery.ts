import { discoverOAuthServerInfo, type OAuthDiscoveryState } from "@modelcontextprotocol/client";
import * as Effect from "effect/Effect";
import { isLoopback } from "../../../../native/socket/WebAddress.ts";
import type { OAuthClient } from "../../../../protocol/RemoteAddress.ts";
import { askIssuer } from "./Issuer.ts";

/** One spelling for each address: case, default port, last slash, and the names of this machine. */
const canonical = (address: string): string => {
  const url = URL.parse(address);
  if (url === null) return address;
  const host = isLoopback(url) ? "localhost" : url.hostname.replace(/\.$/, "");
  return `${url.protocol}//${host}:${url.port}${url.pathname.replace(/\/+$/, "")}/`;
};

export const isSameAddress = (one: string, other: string): boolean =>
  canonical(one) === canonical(other);

/** Whether an issuer matches a template with `{tenantid}`, as in Entra's multi-tenant metadata. */
export const fillsIn = (template: string, issuer: string): boolean => {
  const [before = "", after] = template.split("{tenantid}");
  return (
    after !== undefined &&
    issuer.startsWith(before) &&
    issuer.endsWith(after) &&
    /^[\w.-]+$/.test(issuer.slice(before.length, issuer.length - after.length))
  );
};

/** Why belay does not sign in where the metadata leads, with the fix where there is one. */
const objectionTo = (
  found: OAuthDiscoveryState,
  serverUrl: string,
  { issuer: expected, assumePkce, grantType }: OAuthClient,
): string | undefined => {
  const { authorizationServerUrl: url, authorizationServerMetadata: metadata } = found;
  const { resourceMetadata } = found;
  if (resourceMetadata && !canonical(serverUrl).startsWith(canonical(resourceMetadata.resource)))
    return `its metadata is about another server, ${resourceMetadata.resource}. If that is the one you mean, make it the "url"`;
  // A server of revision 2025-03-26 may have no metadata at all, and that revision requires PKCE of it.
  if (metadata === undefined && resourceMetadata === undefined) return undefined;
  const issuer = metadata?.issuer ?? url;
  const isExpected =
    isSameAddress(issuer, url) ||
    (expected !== undefined && (isSameAddress(issuer, expected) || fillsIn(issuer, expected)));
  if (!isExpected)
    return `the authorization server at ${url} says that it is another, ${issuer}. If you trust that, set "oauth.issuer" to ${JSON.stringify(issuer)}`;
  if (grantType === "client_credentials") return undefined;
  const methods = metadata?.code_challenge_methods_supported;
  if (methods === undefined ? assumePkce === true : methods.includes("S256")) return undefined;
  const lack = `the authorization server at ${url} does not say that it has PKCE with S256, which keeps a stolen code from being used`;
  return methods === undefined
    ? `${lack}. If its documentation says that it has, set "oauth.assumePkce" to true`
    : lack;
};

/** Finds a server's authorization server, and checks it before anything is sent there. */
export const discover = Effect.fnUntraced(function* (
  serverUrl: string,
  resourceMetadataUrl: URL | undefined,
  client: OAuthClient,
): Effect.fn.Return<OAuthDiscoveryState, { readonly reason: string }> {
  const found = yield* askIssuer((fetchFn) =>
    discoverOAuthServerInfo(serverUrl, {
      ...(resourceMetadataUrl && { resourceMetadataUrl }),
      fetchFn,
      // The SDK compares text. `objectionTo` compares addresses.
      skipIssuerMetadataValidation: true,
    }),
  );
  const reason = objectionTo(found, serverUrl, client);
  return reason === undefined ? found : yield* Effect.fail({ reason });
});
