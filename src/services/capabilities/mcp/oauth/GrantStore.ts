import * as fs from "node:fs";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../../../internal/Digest.ts";
import { describeCause } from "../../../../internal/Format.ts";
import { replaceFile } from "../../../../native/files/AtomicFile.ts";
import { makePrivateFolder, readStored } from "../../../../native/files/Files.ts";
import { holdLock } from "../../../../native/files/TicketLock.ts";
import { userFolders } from "../../../../native/files/UserFolders.ts";
import { seal, Sealed, unseal } from "../../../../native/keychain/Sealing.ts";
import { noteSecret } from "../../../../native/KnownSecrets.ts";
import { jsonOrNothing } from "../../../../protocol/json/JsonText.ts";
import { isObject } from "../../../../protocol/Json.ts";
import { accountOf, type RemoteAddress } from "../../../../protocol/RemoteAddress.ts";
import { Scopes } from "./Scopes.ts";

const Grant = Schema.Struct({
  /** New with every token, so that a process can tell whether another has been here since. */
  stamp: Schema.String,
  /** New with every sign-in, which may be to another account. A refresh keeps it. */
  signInId: Schema.optional(Schema.String),
  scopes: Schema.optional(Scopes),
  accessToken: Schema.String,
  refreshToken: Schema.optional(Schema.String),
  refreshAtMs: Schema.optional(Schema.Finite),
  /** Where the tokens came from. A refresh goes there, whatever the server says later. */
  issuer: Schema.Struct({
    url: Schema.String,
    metadata: Schema.optional(Schema.Unknown),
    resource: Schema.optional(Schema.String),
    client: Schema.Unknown,
  }),
});

/** One sign-in to one server. */
export type Grant = typeof Grant.Type;

const GrantFile = Schema.Union([
  Schema.Struct({ version: Schema.Literal(1), server: Schema.String, grant: Grant }),
  // Where there is a keychain.
  Schema.Struct({
    version: Schema.Literal(2),
    server: Schema.String,
    signInId: Schema.optional(Schema.String),
    sealed: Sealed,
  }),
]);

const withSecretsNoted = (grant: Grant): Grant => {
  const { accessToken, refreshToken, issuer } = grant;
  const clientSecret = isObject(issuer.client) && issuer.client.client_secret;
  for (const secret of [accessToken, refreshToken, clientSecret])
    if (typeof secret === "string") noteSecret(secret);
  return grant;
};

export class StoreFailed extends Data.TaggedError("StoreFailed")<{ readonly reason: string }> {}

/** Keeps out the writers on other machines, where sign-ins are shared with some. */
export class GrantLock extends Context.Reference<
  <A, E>(server: string, work: Effect.Effect<A, E>) => Effect.Effect<A, E | StoreFailed>
>("belay/GrantLock", { defaultValue: () => (_server, work) => work }) {}

/** A sign-in's file in the form that opens on any machine. Any other text stays as it is. */
export const withoutKeychain = Effect.fnUntraced(function* (text: string) {
  const file = jsonOrNothing(text);
  if (!Schema.is(GrantFile)(file) || file.version === 1) return text;
  const grant = jsonOrNothing(yield* Effect.fromResult(yield* unseal(file.sealed)));
  return JSON.stringify({ version: 1, server: file.server, grant });
});

export interface GrantStore {
  /** From the disk each time. A file that is damaged, or of another version, counts as none. */
  readonly read: Effect.Effect<Grant | undefined>;
  /** Which sign-in is stored, which is known without the keychain. */
  readonly peek: () => Pick<Grant, "signInId"> | undefined;
  /** Why the last `read` could not open a sign-in that is there, to follow a clause. Otherwise empty. */
  readonly whyClosed: () => string;
  readonly write: (grant: Grant) => Effect.Effect<void, StoreFailed>;
  readonly remove: Effect.Effect<void, StoreFailed>;
  /** Keeps every other writer out, in this process and in others. */
  readonly locked: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E | StoreFailed>;
}

/** The tokens of one account for the server at exactly this URL. */
export const grantStore = (url: URL, account?: string): GrantStore => {
  const { state } = userFolders();
  const folder = join(state, "oauth");
  // A hash, because the URL may hold a key. A URL has no space, so no two pairs give the same text.
  const server = sha256(account === undefined ? url.href : `${url.href} ${account}`);
  const path = join(folder, `${server}.json`);
  const failed = (cause: unknown): StoreFailed =>
    new StoreFailed({ reason: `tokens cannot be kept in ${folder} (${describeCause(cause)})` });
  const attempt = (work: () => void): Effect.Effect<void, StoreFailed> =>
    Effect.try({ try: work, catch: failed });

  const makeFolder = attempt(() => {
    makePrivateFolder(folder);
    fs.chmodSync(folder, 0o700);
  });

  const readFile = (): typeof GrantFile.Type | undefined => {
    const file = readStored(path, GrantFile);
    return file?.server === server ? file : undefined;
  };
  let whyClosed = "";

  return {
    peek: () => {
      const file = readFile();
      return file?.version === 1 ? withSecretsNoted(file.grant) : file;
    },
    whyClosed: () => whyClosed,
    read: Effect.gen(function* () {
      const file = readFile();
      whyClosed = "";
      if (file?.version !== 2) return file && withSecretsNoted(file.grant);
      const opened = yield* unseal(file.sealed);
      if (Result.isFailure(opened)) return void (whyClosed = `, and its sign-in ${opened.failure}`);
      const grant = jsonOrNothing(opened.success);
      return Schema.is(Grant)(grant) ? withSecretsNoted(grant) : undefined;
    }),
    write: (grant) =>
      Effect.flatMap(seal(state, JSON.stringify(withSecretsNoted(grant))), (sealed) => {
        const file = sealed
          ? { version: 2, server, signInId: grant.signInId, sealed }
          : { version: 1, server, grant };
        return attempt(() => replaceFile(path, JSON.stringify(file)));
      }),
    remove: attempt(() => fs.rmSync(path, { force: true })),
    locked: (work) =>
      makeFolder.pipe(
        Effect.andThen(
          Effect.mapError(holdLock(join(folder, `${server}.lock`)), ({ cause }) => failed(cause)),
        ),
        Effect.andThen(Effect.flatMap(GrantLock, (lock) => lock(server, work))),
        Effect.scoped,
      ),
  };
};

const storeOf = (remote: RemoteAddress): GrantStore | undefined => {
  const url = URL.parse(remote.url);
  const isAuthorized = Object.keys(remote.headers ?? {}).some((name) =>
    /^authorization$/i.test(name),
  );
  if (url === null || remote.oauth === false || isAuthorized) return undefined;
  url.hash = "";
  return grantStore(url, accountOf(remote));
};

/** Tells which sign-in is stored for an entry. */
export const signInAt = (remote: RemoteAddress): (() => string | undefined) => {
  const store = storeOf(remote);
  return () => store?.peek()?.signInId;
};

/** Whether tokens are stored for an entry. Only its server can tell whether they are still good. */
export const holdsSignIn = (remote: RemoteAddress): boolean =>
  storeOf(remote)?.peek() !== undefined;
