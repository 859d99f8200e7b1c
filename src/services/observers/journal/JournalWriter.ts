import { randomBytes } from "node:crypto";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { batched } from "../../../internal/Ticks.ts";
import { describeFileError } from "../../../native/files/Files.ts";
import { SegmentWriter } from "../../../native/files/SegmentLog.ts";
import { ownedName } from "../../../native/process/Owner.ts";

const BACKLOG_CHARACTERS = 1024 * 1024;
/** Of the journal's size. One write must not overfill a segment. */
const BATCH_SHARE = 1 / 512;
const RETRY = "1 second";

export const journalFolder = (stateFolder: string): string => join(stateFolder, "journal");

export interface JournalWriter {
  readonly folder: string;
  /** Counts a call as open until `end`, and gives its id. */
  readonly begin: () => string;
  readonly end: () => void;
  /** Identifies this process, so that a reader can tell if it still runs. */
  readonly owner: () => string;
  /**
   * Appends a line: at once if only one call is open, and otherwise with the others of its tick. The
   * Effect then ends when they are written, for each in its order.
   */
  readonly write: (
    line: string,
    maxBytes: number,
    onFailure: (problem: string) => void,
  ) => Effect.Effect<void> | undefined;
  /** Keeps a line that could not be written until it can be, unless too many are waiting. */
  readonly postpone: (line: string, maxBytes: number) => void;
}

interface Batch {
  text: string;
  readonly onFailures: Array<(problem: string) => void>;
  readonly maxBytes: number;
  readonly isWritten: Latch.Latch;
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
  let openCalls = 0;
  let owner: string | undefined;

  const append = (line: string, maxBytes: number): string | undefined => {
    try {
      writer.append(line, maxBytes);
      return undefined;
    } catch (error) {
      return describeFileError(error);
    }
  };

  const batches: Array<Batch> = [];
  const flush = (): void => {
    for (const { text, maxBytes, onFailures, isWritten } of batches.splice(0)) {
      const problem = append(text, maxBytes);
      if (problem !== undefined) for (const onFailure of onFailures) onFailure(problem);
      isWritten.openUnsafe();
    }
  };

  const flushSoon = batched(flush);
  const write: JournalWriter["write"] = (line, maxBytes, onFailure) => {
    let batch = batches.at(-1);
    if (batch === undefined && openCalls <= 1) {
      const problem = append(line, maxBytes);
      if (problem !== undefined) onFailure(problem);
      return undefined;
    }
    if (batch?.maxBytes === maxBytes && batch.text.length < maxBytes * BATCH_SHARE)
      batch.text += `\n${line}`;
    else
      batches.push(
        (batch = { text: line, maxBytes, onFailures: [], isWritten: Latch.makeUnsafe(false) }),
      );
    batch.onFailures.push(onFailure);
    flushSoon();
    return batch.isWritten.await;
  };

  const catchUp = Effect.sync(() => {
    for (let next = backlog[0]; next !== undefined; next = backlog[0]) {
      if (append(...next) !== undefined) return;
      backlog.shift();
      backlogCharacters -= next[0].length;
    }
    isBehind.closeUnsafe();
  });

  yield* Effect.addFinalizer(() => (flush(), Effect.map(catchUp, () => writer.close())));
  yield* Effect.forkScoped(
    Effect.forever(Effect.andThen(isBehind.await, Effect.delay(catchUp, RETRY))),
  );

  return {
    folder,
    write,
    begin: () => (openCalls++, `${idPrefix}-${++idCount}`),
    end: () => {
      openCalls--;
    },
    owner: () => (owner ??= ownedName()),
    postpone: (line, maxBytes) => {
      if (backlogCharacters > BACKLOG_CHARACTERS) return;
      backlog.push([line, maxBytes]);
      backlogCharacters += line.length;
      isBehind.openUnsafe();
    },
  };
});
