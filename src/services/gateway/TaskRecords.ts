import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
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
import type { RpcError } from "../../protocol/Transport.ts";

export const TASK_KEPT_MS = 30 * 24 * 60 * 60 * 1000;
const SWEEP_EVERY = 256;

export const StoredTask = Schema.Struct({
  version: Schema.Literal(1),
  capability: Schema.String,
  /** What the task is called in the journal. */
  name: Schema.String,
  /** The server's own id. */
  taskId: Schema.String,
  createdAtMs: Schema.Finite,
});

export type TaskRecord = Omit<typeof StoredTask.Type, "version">;

/** Keeps records for other machines too, where sessions may go on at one. */
export class SharedTasks extends Context.Reference<{
  readonly save: (key: string, record: TaskRecord) => Effect.Effect<void>;
  readonly find: (key: string) => Effect.Effect<TaskRecord | undefined, RpcError>;
}>("belay/SharedTasks", {
  defaultValue: () => ({ save: () => Effect.void, find: () => Effect.undefined }),
}) {}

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
  save(id: string, record: TaskRecord): Effect.Effect<void> {
    const key = this.#keyOf(id);
    return Effect.flatMap(
      SharedTasks,
      (shared) => (this.#write(key, record), shared.save(key, record)),
    );
  }

  find(id: string): Effect.Effect<TaskRecord | undefined, RpcError> {
    const key = this.#keyOf(id);
    return Effect.flatMap(SharedTasks, (shared) => {
      const own = readStored(this.#pathOf(key), StoredTask);
      return own === undefined ? shared.find(key) : Effect.succeed(own);
    });
  }

  #write(key: string, record: TaskRecord): void {
    tryFiles("A task cannot be saved", () => {
      makePrivateFolder(this.#folder);
      replaceFile(this.#pathOf(key), JSON.stringify({ version: 1, ...record }), {
        mode: 0o600,
        flush: false,
      });
    });
    if (this.#saved++ % SWEEP_EVERY !== 0) return;
    for (const path of namesIn(this.#folder).map((name) => join(this.#folder, name)))
      if ((fileStats(path)?.mtimeMs ?? Infinity) < Date.now() - TASK_KEPT_MS) removeFile(path);
  }

  #keyOf(id: string): string {
    return sha256(JSON.stringify([this.#owner, id]));
  }

  #pathOf(key: string): string {
    return join(this.#folder, `${key}.json`);
  }
}
