import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { ConfigDocument } from "./ConfigDocument.ts";
import { ServerEntry } from "./ConfigSchema.ts";
import { RESTRICTING_KEYS, SOUNDS_RESTRICTING } from "./dialects/ForeignEntry.ts";
import type { Path } from "./JsonSyntax.ts";
import { checkEntry, type Fault } from "./ServerConfig.ts";

export interface WrittenServer {
  readonly name: string;
  readonly at: Path;
  /** In belay's own shape, with references unresolved. A failure says what is wrong, and where. */
  readonly entry: Result.Result<ServerEntry, string>;
  /** Why it is turned off, if it is. */
  readonly off: string | undefined;
  readonly notes: ReadonlyArray<string>;
  /** Puts file and line before a fault of `entry`. */
  readonly explain: (fault: Fault) => string;
}

// So many clients have this key that people write it here too.
const Disabled = Schema.Struct({ disabled: Schema.optionalKey(Schema.Boolean) });

const KNOWN_KEYS = [ServerEntry.fields, Disabled.fields, RESTRICTING_KEYS].flatMap(Object.keys);

export const ownServer = (document: ConfigDocument, name: string, at: Path): WrittenServer => {
  const explain = (fault: Fault): string =>
    `${document.where([...at, ...fault.at])}: ${fault.problem}`;
  const entry = Result.gen(function* () {
    const miswritten = document.repeatedKey(at, 2) ?? document.mangledPath(at);
    if (miswritten !== undefined) return yield* Result.fail(miswritten);
    for (const [key, own] of Object.entries(RESTRICTING_KEYS)) {
      const value = document.valueAt([...at, key]);
      // To ignore it would offer what the user had turned off.
      if (value !== undefined && value !== false && JSON.stringify(value) !== "[]")
        return yield* Result.fail(
          explain({ at: [key], problem: `"${key}" is another client's key. Write ${own}` }),
        );
    }
    const decoded = yield* document.decode(ServerEntry, at);
    const { disabled } = yield* document.decode(Disabled, at);
    yield* Result.mapError(checkEntry(decoded), explain);
    return disabled ? { ...decoded, enabled: false } : decoded;
  });
  const off =
    document.valueAt([...at, "enabled"]) === false
      ? '"enabled" is false'
      : document.valueAt([...at, "disabled"]) === true
        ? '"disabled" is true'
        : undefined;
  return { name, at, entry, off, notes: document.unknownKeys(at, KNOWN_KEYS), explain };
};

/** What an entry says that may turn something off, as written, so that it is known for a wrong one too. */
export const restrictionsOf = (document: ConfigDocument, at: Path): string =>
  JSON.stringify([
    document.path,
    document
      .keysAt(at)
      .filter((key) => /^(enabled?|tools)$/i.test(key) || SOUNDS_RESTRICTING.test(key))
      .toSorted()
      .map((key) => [key, document.valueAt([...at, key])]),
  ]);
