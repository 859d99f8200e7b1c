import { randomBytes } from "node:crypto";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { describeFileError } from "../../../native/files/Files.ts";
import { SegmentWriter } from "../../../native/files/SegmentLog.ts";
import { ownedName } from "../../../native/process/Owner.ts";

const BACKLOG_CHARACTERS = 1024 * 1024;
const RETRY = "1 second";

export const journalFolder = (stateFolder: string): string => join(stateFolder, "journal");

export interface JournalWriter {
  readonly folder: string;
  readonly newId: () => string;
  /** Identifies this process, so that a reader can tell if it still runs. */
  readonly owner: () => string;
  /** Appends a line. Returns the reason if that failed. */
  readonly write: (line: string, maxBytes: number) => string | undefined;
  /** Keeps a line that could not be written until it can be, unless too many are waiting. */
  readonly postpone: (line: string, maxBytes: number) => void;
}

/** This process's end of the journal, which all of a user's belays share. It opens no file until a call comes. */
export const openWriter = Effect.fnUntraced(function* (
  folder: string,
): Effect.fn.Return<JournalWriter, never, Scope.Scope> {
  const writer = new SegmentWriter(folder);
  const idPrefix = randomBytes(6).toString("hex");
  const backlog: Array<readonly [line: string, maxBytes: number]> = [];
  const isBehind = Latch.makeUnsafe(false);
  let backlogCharacters = 0;
  let idCount = 0;
  let owner: string | undefined;

  const write: JournalWriter["write"] = (line, maxBytes) => {
    try {
      writer.append(line, maxBytes);
      return undefined;
    } catch (error) {
      return describeFileError(error);
    }
  };

  const catchUp = Effect.sync(() => {
    for (let next = backlog[0]; next !== undefined; next = backlog[0]) {
      if (write(...next) !== undefined) return;
      backlog.shift();
      backlogCharacters -= next[0].length;
    }
    isBehind.closeUnsafe();
  });

  yield* Effect.addFinalizer(() => Effect.map(catchUp, () => writer.close()));
  yield* Effect.forkScoped(
    Effect.forever(Effect.andThen(isBehind.await, Effect.delay(catchUp, RETRY))),
  );

  return {
    folder,
    write,
    newId: () => `${idPrefix}-${++idCount}`,
    owner: () => (owner ??= ownedName()),
    postpone: (line, maxBytes) => {
      if (backlogCharacters > BACKLOG_CHARACTERS) return;
      backlog.push([line, maxBytes]);
      backlogCharacters += line.length;
      isBehind.openUnsafe();
    },
  };
});
