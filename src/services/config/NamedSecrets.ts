import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../internal/Digest.ts";
import { isPresent, namesIn, readStored, removeFile } from "../../native/files/Files.ts";
import { seal, Sealed, unsealNow } from "../../native/keychain/Sealing.ts";
import { writeText } from "./TextFile.ts";

const NAME = /^\w[\w.-]{0,127}$/;

const Stored = Schema.Struct({
  version: Schema.Literal(1),
  name: Schema.String,
  value: Schema.Union([Schema.String, Sealed]),
});

export interface SecretInfo {
  readonly name: string;
  readonly store: "keychain" | "file";
}

const infoOf = ({ name, value }: typeof Stored.Type): SecretInfo => ({
  name,
  store: typeof value === "string" ? "file" : "keychain",
});

/** The values of `${secret:NAME}`, one file each. Failures are sentences. */
export class NamedSecrets {
  readonly #stateFolder: string;
  readonly #folder: string;

  constructor(stateFolder: string) {
    this.#stateFolder = stateFolder;
    this.#folder = join(stateFolder, "named-secrets");
  }

  /** A hash, because some file systems ignore case. */
  pathOf(name: string): string {
    return join(this.#folder, `${sha256(name).slice(0, 32)}.json`);
  }

  list(): ReadonlyArray<SecretInfo> {
    return namesIn(this.#folder)
      .flatMap(
        (file) => (file.endsWith(".json") && readStored(join(this.#folder, file), Stored)) || [],
      )
      .map(infoOf)
      .toSorted((one, other) => one.name.localeCompare(other.name));
  }

  get(name: string): Result.Result<string, string> {
    const path = this.pathOf(name);
    const { value } = readStored(path, Stored) ?? {};
    if (value === undefined)
      return Result.fail(
        `the secret "${name}" ${isPresent(path) ? "is damaged, or of a later belay" : "is not set"}. Set it with \`belay secret set ${name}\``,
      );
    return typeof value === "string"
      ? Result.succeed(value)
      : Result.mapError(unsealNow(value), (why) => `the secret "${name}" ${why}`);
  }

  set(name: string, text: string): Effect.Effect<Result.Result<SecretInfo, string>> {
    if (!NAME.test(name))
      return Effect.succeed(
        Result.fail("A secret's name takes up to 128 letters, digits and _ . -"),
      );
    return Effect.map(seal(this.#stateFolder, text), (sealed) => {
      const stored = { version: 1, name, value: sealed ?? text } as const;
      return Result.map(writeText(this.pathOf(name), { text: JSON.stringify(stored) }), () =>
        infoOf(stored),
      );
    });
  }

  remove(name: string): Result.Result<void, string> {
    return isPresent(this.pathOf(name))
      ? removeFile(this.pathOf(name))
      : Result.fail(`There is no secret "${name}". To see what there is, run: belay secret list`);
  }
}
