import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../internal/Digest.ts";
import { createFile } from "../../native/files/AtomicFile.ts";
import {
  fileStamp,
  makePrivateFolder,
  namesIn,
  readStored,
  removeFile,
  tryFiles,
} from "../../native/files/Files.ts";

export const ROLES = ["client", "lender", "admin"] as const;

export const DEFAULT_NAME = "default";

// Lower case only, because the name is a file's, and some file systems ignore case.
const NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

const Stored = Schema.Struct({
  /** 2 has a profile. A belay that knows only 1 refuses such a token, and so never shows it everything. */
  version: Schema.Literals([1, 2]),
  role: Schema.Literals(ROLES),
  profile: Schema.optionalKey(Schema.String),
  createdAt: Schema.String,
  sha256: Schema.String.check(Schema.isPattern(/^[0-9a-f]{64}$/)),
  /** Only the default token's, which has to be shown again. */
  secret: Schema.optionalKey(Schema.String),
});

export type Token = typeof Stored.Type & { readonly name: string };

export const newSecret = (): string => `belay_${randomBytes(32).toString("base64url")}`;

const record = (role: Token["role"], secret: string, profile?: string): typeof Stored.Type => ({
  ...(profile === undefined ? { version: 1 } : { version: 2, profile }),
  role,
  createdAt: new Date().toISOString(),
  sha256: sha256(secret),
});

/** Bearer tokens, one file each, so that processes need no lock. Failures are sentences. */
export class Tokens {
  readonly #folder: string;
  readonly #given: string | undefined;
  readonly #givenToken: Token | undefined;
  /** The tokens that clients have presented, by their hashes. */
  readonly #known = new Map<string, { readonly token: Token; readonly stamp: string }>();

  /** A `given` token, from `BELAY_TOKEN`, takes the place of the default one. */
  constructor(stateFolder: string, given: string | undefined) {
    this.#folder = join(stateFolder, "tokens");
    this.#given = given;
    this.#givenToken =
      given === undefined ? undefined : { ...record("client", given), name: DEFAULT_NAME };
  }

  list(): ReadonlyArray<Token> {
    return namesIn(this.#folder).flatMap((file) => this.#read(file.replace(/\.json$/, "")) ?? []);
  }

  /** Looks at the token's file each time, so one that is revoked fails at its next request. */
  find(secret: string): Token | undefined {
    // Only hashes are compared, so the time that it takes tells nothing of a secret.
    const presented = sha256(secret);
    if (presented === this.#givenToken?.sha256) return this.#givenToken;
    const known = this.#known.get(presented);
    if (known !== undefined && known.stamp === fileStamp(this.#pathOf(known.token.name)))
      return known.token;
    this.#known.delete(presented);
    const name = this.list().find((token) => token.sha256 === presented)?.name;
    if (name === undefined || (name === DEFAULT_NAME && this.#given !== undefined))
      return undefined;
    // It is read again after its stamp is taken, in case it was replaced in between.
    const stamp = fileStamp(this.#pathOf(name));
    const token = this.#read(name);
    if (stamp === undefined || token?.sha256 !== presented) return undefined;
    this.#known.set(presented, { token, stamp });
    return token;
  }

  create(name: string, role: Token["role"], profile?: string): Result.Result<string, string> {
    if (!NAME.test(name)) return Result.fail("A token's name takes up to 64 of a-z, 0-9, _ and -.");
    const secret = newSecret();
    const content = JSON.stringify({
      ...record(role, secret, profile),
      ...(name === DEFAULT_NAME && { secret }),
    });
    const created = tryFiles(`A token cannot be saved in ${this.#folder}`, () => {
      makePrivateFolder(this.#folder);
      return createFile(this.#pathOf(name), content);
    });
    const taken = `There is already a token "${name}". To replace it, first run: belay token revoke ${name}`;
    return Result.flatMap(created, (isNew) =>
      isNew ? Result.succeed(secret) : Result.fail(taken),
    );
  }

  /** The client token that needs no setting up. It is made at its first use. */
  default(): Result.Result<string, string> {
    const kept = (): string | undefined =>
      this.#given ?? this.list().find(({ name }) => name === DEFAULT_NAME)?.secret;
    const known = kept();
    if (known !== undefined) return Result.succeed(known);
    return Result.orElse(this.create(DEFAULT_NAME, "client"), (problem) =>
      Result.fromNullishOr(kept(), () => problem),
    );
  }

  revoke(name: string): Result.Result<void, string> {
    if (!NAME.test(name) || !fs.existsSync(this.#pathOf(name))) {
      return Result.fail(
        `There is no token "${name}". To see what there is, run: belay token list`,
      );
    }
    return removeFile(this.#pathOf(name));
  }

  /** A file that is damaged, or of another version, lets nobody in. */
  #read(name: string): Token | undefined {
    const stored = NAME.test(name) ? readStored(this.#pathOf(name), Stored) : undefined;
    return stored && { ...stored, name };
  }

  #pathOf(name: string): string {
    return join(this.#folder, `${name}.json`);
  }
}
