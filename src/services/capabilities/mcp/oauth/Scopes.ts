import * as Schema from "effect/Schema";

const MAX_DEMANDED = 64;
/** The SDK adds this one wherever the authorization server has it. */
const OFFLINE = "offline_access";

export const Scopes = Schema.Struct({
  /** What the sign-in asked for. */
  asked: Schema.Array(Schema.String),
  /** What the provider said that it gave, if it said. */
  granted: Schema.optional(Schema.Array(Schema.String)),
  /** What the server has refused requests for. Every later sign-in asks for these too. */
  demanded: Schema.Array(Schema.String),
});

export type Scopes = typeof Scopes.Type;

export const NO_SCOPES: Scopes = { asked: [], demanded: [] };

export const splitScope = (scope: string | null | undefined): ReadonlyArray<string> =>
  scope?.match(/\S+/g) ?? [];

// Each is read whole, so that "scope=" within another's value is not taken for one.
const PARAMETER = /(?<![\w-])([\w-]+)=(?:"((?:[^"\\]|\\.)*)"?|([^\s",]*))/g;

/** Reads a parameter of a `WWW-Authenticate` header. The SDK's parser would load the whole SDK. */
export const parameterOf = (challenge: string, wanted: string): string | undefined => {
  const [, , quoted, bare] =
    Array.from(challenge.matchAll(PARAMETER)).find(([, name]) => name?.toLowerCase() === wanted) ??
    [];
  return (quoted ?? bare)?.slice(0, 2000);
};

export const scopesIn = (challenge: string): ReadonlyArray<string> =>
  splitScope(parameterOf(challenge, "scope"));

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

/** What a refresh names. Providers leave `offline_access` out of what they say is granted, and want it again. */
export const scopesToRenew = ({ asked, granted = asked }: Scopes): ReadonlyArray<string> =>
  union(granted, asked.includes(OFFLINE) ? [OFFLINE] : []);
