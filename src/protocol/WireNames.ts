import { sha256 } from "../internal/Digest.ts";

/** Clients allow 64 characters, and add a prefix of their own. */
const MAX_LENGTH = 52;
const HASH_LENGTH = 8;
const STEM_LENGTH = MAX_LENGTH - HASH_LENGTH - 1;

export interface Claim {
  readonly owner: string;
  readonly prefix: string;
  readonly name: string;
  readonly isLent?: boolean | undefined;
}

export const sanitize = (text: string): string => text.replace(/[^A-Za-z0-9_-]/g, "_");

const plainName = ({ prefix, name }: Claim): string => sanitize(prefix + name);

/** Whether a capability with this prefix could be the owner of a name. */
export const couldOwn = (prefix: string, wireName: string): boolean =>
  wireName.startsWith(sanitize(prefix).slice(0, STEM_LENGTH));

// The longer prefix ranks first, so a server with no prefix cannot take another's names. A lender ranks last.
const rank = (claim: Claim): number =>
  claim.isLent ? -1 : claim.prefix.length * 2 + (sanitize(claim.name) === claim.name ? 1 : 0);

/** Gives each claim a distinct, valid name that does not depend on the order of the claims. */
export const assignWireNames = <C extends Claim>(claims: ReadonlyArray<C>): Map<string, C> => {
  const leaders = new Map<string, { rank: number; claim: C | undefined }>();
  for (const claim of claims) {
    const plain = plainName(claim);
    const leader = leaders.get(plain);
    if (leader === undefined || rank(claim) > leader.rank) {
      leaders.set(plain, { rank: rank(claim), claim });
    } else if (rank(claim) === leader.rank) {
      leader.claim = undefined;
    }
  }

  const names = new Map<C, string>();
  const taken = new Set<string>();
  const giveHashedName = (claim: C): void => {
    let name = hashedName(claim, 0);
    for (let salt = 1; taken.has(name); salt++) name = hashedName(claim, salt);
    taken.add(name);
    names.set(claim, name);
  };
  // Hashed names go first, so that a tool named like one cannot displace it.
  for (const claim of claims) {
    const plain = plainName(claim);
    const fits = plain.length > 0 && plain.length <= MAX_LENGTH;
    if (!fits || leaders.get(plain)?.claim !== claim) giveHashedName(claim);
  }
  for (const claim of claims)
    if (!names.has(claim) && taken.has(plainName(claim))) giveHashedName(claim);
  return new Map(claims.map((claim) => [names.get(claim) ?? plainName(claim), claim]));
};

const hashedName = (claim: Claim, salt: number): string => {
  const hash = sha256(JSON.stringify([claim.owner, claim.name, salt]));
  return `${plainName(claim).slice(0, STEM_LENGTH)}_${hash.slice(0, HASH_LENGTH)}`;
};
