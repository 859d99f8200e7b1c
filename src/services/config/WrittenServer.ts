import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { ConfigDocument } from "./ConfigDocument.ts";
import { OAuthEntry, ServerEntry } from "./ConfigSchema.ts";
import { APPROVAL_KEYS, RESTRICTING_KEYS } from "./import/ForeignEntry.ts";
import { checkEntry, type Fault } from "./ServerConfig.ts";
import type { Path } from "./Syntax.ts";
import { restrictingKeys, unknownRestriction, unknownSandboxKey } from "./UnknownKeys.ts";

export interface WrittenServer {
  readonly name: string;
  readonly at: Path;
  /** In belay's own shape, with references unresolved. A failure says what is wrong, and where. */
  readonly entry: Result.Result<ServerEntry, string>;
  /** Why it is turned off, if it is. */
  readonly off: string | undefined;
  readonly notes: ReadonlyArray<string>;
  /** The ids of an editor's inputs that it refers to, and that have no answer yet. */
  readonly unanswered?: ReadonlyArray<string>;
  /** Puts file and line before a fault of `entry`. */
  readonly explain: (fault: Fault) => string;
}

// So many clients have this key that people write it here too.
const Disabled = Schema.Struct({ disabled: Schema.optionalKey(Schema.Boolean) });

const KNOWN_KEYS = [ServerEntry.fields, Disabled.fields, RESTRICTING_KEYS].flatMap(Object.keys);
const UNDERSTOOD_KEYS = [...KNOWN_KEYS, ...APPROVAL_KEYS];
const OAUTH_KEYS = Object.keys(OAuthEntry.fields);

export const ownServer = (document: ConfigDocument, name: string, at: Path): WrittenServer => {
  const explain = (fault: Fault): string =>
    `${document.where([...at, ...fault.at])}: ${fault.problem}`;
  const restriction =
    unknownRestriction(document, at, UNDERSTOOD_KEYS) ??
    unknownRestriction(document, [...at, "oauth"], OAUTH_KEYS) ??
    unknownSandboxKey(document, at);
  const entry = Result.gen(function* () {
    const miswritten = document.miswritten(at, 2);
    if (miswritten !== undefined) return yield* Result.fail(miswritten);
    for (const [key, own] of Object.entries(RESTRICTING_KEYS)) {
      // To ignore it would offer what the user had turned off.
      if (document.isSet([...at, key]))
        return yield* Result.fail(
          explain({ at: [key], problem: `"${key}" is another client's key. Write ${own}` }),
        );
    }
    if (restriction !== undefined) return yield* Result.fail(restriction);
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
  const notes = [
    ...document.unknownKeys(at, KNOWN_KEYS),
    ...document.unknownKeys([...at, "oauth"], OAUTH_KEYS),
  ];
  return { name, at, entry, off, notes: restriction === undefined ? notes : [], explain };
};

const SWITCH =
  /^((en|dis)abled(_?tools)?|((in|ex)clude)?tools|elicitation|sampling|roots|validateArguments|onlyIn|sandbox(Enabled)?)$/i;

/** What an entry says that may turn something off, as written, so that it is known for a wrong one too. */
export const restrictionsOf = (document: ConfigDocument, at: Path): string => {
  const unknown = new Set(restrictingKeys(document, at, UNDERSTOOD_KEYS));
  return JSON.stringify([
    document.path,
    document
      .keysAt(at)
      .filter((key) => SWITCH.test(key) || unknown.has(key))
      .toSorted()
      .map((key) => [key, document.valueAt([...at, key])]),
  ]);
};
