import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from "node:crypto";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { orNothing } from "../../internal/OrNothing.ts";
import { replaceFile } from "../files/AtomicFile.ts";
import { makePrivateFolder, readStored } from "../files/Files.ts";
import { type Item, item, itemNow, mayHaveKeychain } from "./Keychain.ts";

// The keychain holds one key, and what it protects stays in files. An item on Windows takes only 2.5 KB,
// and files are what belay's processes lock and watch.

const CIPHER = "aes-256-gcm";
const [KEY_BYTES, NONCE_BYTES, TAG_BYTES] = [32, 12, 16];
/** So that a keychain which is locked does not ask at every request. */
const RETRY_MS = 60_000;

/** Text that only the key of this name opens. */
export const Sealed = Schema.Struct({ key: Schema.String, data: Schema.String });

export type Sealed = typeof Sealed.Type;

const KeyRecord = Schema.Struct({ version: Schema.Literal(1), key: Schema.String });

const answers = new Map<string, { readonly answer: Item; readonly atMs: number }>();

const remembered = (key: string): Item | undefined => {
  const { answer, atMs = 0 } = answers.get(key) ?? {};
  return answer?._tag === "Failure" && performance.now() - atMs > RETRY_MS ? undefined : answer;
};

const remember = (key: string, answer: Item): Item => (
  answers.set(key, { answer, atMs: performance.now() }),
  answer
);

const fetchKey = (key: string): Effect.Effect<Item> =>
  Effect.suspend(() => {
    const known = remembered(key);
    return known ? Effect.succeed(known) : Effect.map(item(key), (answer) => remember(key, answer));
  });

const decrypt = ({ data }: Sealed, answer: Item): Result.Result<string, string> =>
  Result.flatMap(answer, (secret) =>
    Result.try({
      try: () => {
        const bytes = Buffer.from(data, "base64");
        const decipher = createDecipheriv(
          CIPHER,
          Buffer.from(secret, "base64"),
          bytes.subarray(0, NONCE_BYTES),
        );
        decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
        return Buffer.concat([
          decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
          decipher.final(),
        ]).toString();
      },
      catch: () => "no longer has the key for it",
    }),
  ).pipe(Result.mapError((why) => `is protected by the system's keychain, which ${why}`));

/** A failure is a clause about what was sealed. */
export const unseal = (sealed: Sealed): Effect.Effect<Result.Result<string, string>> =>
  Effect.map(fetchKey(sealed.key), (answer) => decrypt(sealed, answer));

/** `unseal`, for a caller that cannot wait in any other way than by blocking. */
export const unsealNow = (sealed: Sealed): Result.Result<string, string> =>
  decrypt(sealed, remembered(sealed.key) ?? remember(sealed.key, itemNow(sealed.key)));

/** This state folder's key. Two processes may each make one, which is harmless: what is sealed names its own. */
const keyOf = Effect.fnUntraced(function* (stateFolder: string) {
  const path = join(stateFolder, "keychain.json");
  const named = process.env.BELAY_KEYCHAIN === "off" ? undefined : readStored(path, KeyRecord)?.key;
  const kept = named === undefined ? Result.succeed("") : yield* fetchKey(named);
  if (Result.isFailure(kept)) return undefined;
  if (named !== undefined && kept.success !== "") return { key: named, secret: kept.success };
  if (!mayHaveKeychain() || remembered(path) !== undefined) return undefined;

  const [key, secret] = [`key-${randomUUID()}`, randomBytes(KEY_BYTES).toString("base64")];
  const stored = yield* item(key, secret);
  if (Result.getOrUndefined(stored) !== secret) return void remember(path, Result.fail("none"));
  remember(key, stored);
  orNothing(
    () => (makePrivateFolder(stateFolder), replaceFile(path, JSON.stringify({ version: 1, key }))),
  );
  return { key, secret };
});

/** Undefined where there is no keychain. */
export const seal = (stateFolder: string, text: string): Effect.Effect<Sealed | undefined> =>
  Effect.map(keyOf(stateFolder), (found) => {
    if (found === undefined) return undefined;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, Buffer.from(found.secret, "base64"), nonce);
    const bytes = Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    return { key: found.key, data: bytes.toString("base64") };
  });
