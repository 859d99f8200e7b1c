import { join } from "node:path";
import * as Schema from "effect/Schema";
import { sha256 } from "../../internal/Digest.ts";
import { replaceFile } from "../../native/files/AtomicFile.ts";
import {
  fileStats,
  makePrivateFolder,
  namesIn,
  readStored,
  removeFile,
  tryFiles,
} from "../../native/files/Files.ts";

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;
const SWEEP_EVERY = 256;

const Stored = Schema.Struct({
  version: Schema.Literal(1),
  capability: Schema.String,
  /** What the task is called in the journal. */
  name: Schema.String,
  /** The server's own id. */
  taskId: Schema.String,
  createdAtMs: Schema.Finite,
});

export type TaskRecord = Omit<typeof Stored.Type, "version">;

/** Which server has which task, so that a client finds its tasks through a later belay too. */
export class TaskRecords {
  readonly #folder: string;
  readonly #owner: string;
  #saved = 0;

  /** Only the same `owner` finds a record again. */
  constructor(stateFolder: string, owner: string) {
    this.#folder = join(stateFolder, "tasks");
    this.#owner = owner;
  }

  /** Where it cannot be saved, the task lasts as long as its session. */
  save(id: string, record: TaskRecord): void {
    tryFiles("A task cannot be saved", () => {
      makePrivateFolder(this.#folder);
      replaceFile(this.#pathOf(id), JSON.stringify({ version: 1, ...record }), {
        mode: 0o600,
        flush: false,
      });
    });
    if (this.#saved++ % SWEEP_EVERY !== 0) return;
    for (const path of namesIn(this.#folder).map((name) => join(this.#folder, name)))
      if ((fileStats(path)?.mtimeMs ?? Infinity) < Date.now() - KEPT_MS) removeFile(path);
  }

  find(id: string): TaskRecord | undefined {
    return readStored(this.#pathOf(id), Stored);
  }

  #pathOf(id: string): string {
    return join(this.#folder, `${sha256(JSON.stringify([this.#owner, id]))}.json`);
  }
}
