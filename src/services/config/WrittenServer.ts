import * as Result from "effect/Result";
import { isObject } from "../../protocol/Json.ts";
import type { ConfigDocument } from "./ConfigDocument.ts";
import { ServerEntry } from "./ConfigSchema.ts";
import { RESTRICTING_KEYS } from "./dialects/ForeignEntry.ts";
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
    yield* Result.mapError(checkEntry(decoded), explain);
    return decoded;
  });
  const written = document.valueAt(at);
  const off = isObject(written) && written.enabled === false ? '"enabled" is false' : undefined;
  const notes = document.unknownKeys(at, Object.keys(ServerEntry.fields));
  return { name, at, entry, off, notes, explain };
};
