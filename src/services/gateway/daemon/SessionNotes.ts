import { join } from "node:path";
import * as Schema from "effect/Schema";
import { sha256 } from "../../../internal/Digest.ts";
import { orNothing } from "../../../internal/OrNothing.ts";
import { replaceFile } from "../../../native/files/AtomicFile.ts";
import { makePrivateFolder, namesIn, readStored, removeFile } from "../../../native/files/Files.ts";

const Note = Schema.Struct({
  version: Schema.Literal(1),
  sources: Schema.Array(Schema.String),
  /** Null while a client is connected. */
  endsAtMs: Schema.NullOr(Schema.Finite),
});

/**
 * A file for each session that outlives its connections, naming the servers that it has used. If the
 * daemon dies, the next one reads it to report lost state. A missing file fails no call.
 */
export class SessionNotes {
  readonly #folder: string;
  readonly #forgotten = new Set<string>();

  constructor(stateFolder: string) {
    this.#folder = join(stateFolder, "sessions");
  }

  read(session: string, nowMs: number): ReadonlyArray<string> {
    return this.#read(this.#pathOf(session), nowMs);
  }

  write(session: string, sources: ReadonlyArray<string>, endsAtMs: number | null): void {
    if (this.#forgotten.has(session)) return;
    if (sources.length === 0) return this.remove(session);
    orNothing(() => {
      makePrivateFolder(this.#folder);
      const text = JSON.stringify({ version: 1, sources, endsAtMs });
      replaceFile(this.#pathOf(session), text, { flush: false });
    });
  }

  remove(session: string): void {
    removeFile(this.#pathOf(session));
  }

  /** Removes a session's note, and takes no other. */
  forget(session: string): void {
    this.#forgotten.add(session);
    this.remove(session);
  }

  /** Removes the notes of sessions that would have ended by now. */
  sweep(nowMs: number): void {
    for (const path of namesIn(this.#folder).map((name) => join(this.#folder, name)))
      if (path.endsWith(".json") && this.#read(path, nowMs).length === 0) removeFile(path);
  }

  #read(path: string, nowMs: number): ReadonlyArray<string> {
    const note = readStored(path, Note);
    return note !== undefined && (note.endsAtMs ?? Infinity) > nowMs ? note.sources : [];
  }

  #pathOf(session: string): string {
    return join(this.#folder, `${sha256(session).slice(0, 32)}.json`);
  }
}
