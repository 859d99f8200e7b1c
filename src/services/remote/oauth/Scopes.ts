import * as Schema from "effect/Schema";

const MAX_DEMANDED = 64;
/** The SDK adds this one wherever the authorization server has it. */
const OFFLINE = "offline_access";

export const Scopes = Schema.Struct({
  /** What the sign-in asked for. */
  asked: Schema.Array(Schema.String),
  /** What the server has refused requests for. Every later sign-in asks for these too. */
  demanded: Schema.Array(Schema.String),
});

export type Scopes = typeof Scopes.Type;

export const NO_SCOPES: Scopes = { asked: [], demanded: [] };

export const splitScope = (scope: string | null | undefined): ReadonlyArray<string> =>
  scope?.match(/\S+/g) ?? [];

// Each is read whole, so that "scope=" within another's value is not taken for one.
const PARAMETER = /(?<![\w-])([\w-]+)=(?:"((?:[^"\\]|\\.)*)"?|([^\s",]*))/g;

/** What a `WWW-Authenticate` header names. The SDK's reader would load all of the SDK. */
export const scopesIn = (challenge: string): ReadonlyArray<string> => {
  const [, , quoted, bare] =
    Array.from(challenge.matchAll(PARAMETER)).find(([, name]) => name?.toLowerCase() === "scope") ??
    [];
  return splitScope((quoted ?? bare)?.slice(0, 2000));
};

const union = (...lists: ReadonlyArray<ReadonlyArray<string>>): ReadonlyArray<string> => [
  ...new Set(lists.flat()),
];

export const withDemand = (scopes: Scopes, wanted: ReadonlyArray<string>): Scopes => ({
  ...scopes,
  demanded: union(scopes.demanded, wanted).slice(-MAX_DEMANDED),
});

/** What a new sign-in asks for. Empty leaves the choice to the server's metadata. */
export const scopesToAsk = (
  configured: ReadonlyArray<string>,
  challenged: ReadonlyArray<string>,
  { asked, demanded }: Scopes,
): ReadonlyArray<string> => {
  if (configured.length > 0) return union(configured, demanded);
  // A server names only what one request lacks, and the new token must still serve the others.
  const kept = demanded.length > 0 ? asked.filter((scope) => scope !== OFFLINE) : [];
  return union(kept, challenged, demanded);
};
