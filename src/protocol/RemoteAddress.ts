/** Where a remote MCP server is, and how to sign in to it. */
export interface RemoteAddress {
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** By default streamable HTTP, falling back to SSE. */
  readonly type?: "http" | "sse" | undefined;
  /** False never signs in. With no client id, belay registers itself. */
  readonly oauth?: false | OAuthClient | undefined;
}

export interface OAuthClient {
  readonly clientId?: string | undefined;
  readonly clientSecret?: string | undefined;
  /** In PEM form. Client credentials then prove it with a signed token, in place of a secret. */
  readonly privateKey?: string | undefined;
  readonly clientMetadataUrl?: string | undefined;
  readonly scopes?: ReadonlyArray<string> | undefined;
  readonly callbackPort?: number | undefined;
  readonly redirectUri?: string | undefined;
  readonly issuer?: string | undefined;
  readonly assumePkce?: boolean | undefined;
  readonly account?: string | undefined;
  /** `client_credentials` signs in with `clientId` and `clientSecret` or `privateKey` alone, whenever that is needed. */
  readonly grantType?: "authorization_code" | "client_credentials" | undefined;
}

/** An entry's client, if it signs in as itself. */
export const machineClientOf = ({ oauth }: RemoteAddress): OAuthClient | undefined =>
  oauth && oauth.grantType === "client_credentials" ? oauth : undefined;

/** Which of the sign-ins to its URL an entry means. A client that signs in as itself never gets a user's. */
export const accountOf = (remote: RemoteAddress): string | undefined => {
  const client = machineClientOf(remote);
  return client
    ? JSON.stringify([client.account, client.clientId, client.scopes])
    : (remote.oauth || {}).account;
};
