import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Schema from "effect/Schema";
import { makePrivateFolder, namesIn, readStored, removeFile } from "../../../native/files/Files.ts";
import { trySignal } from "../../../native/process/Launch.ts";

export const SIGN_IN_PATH = "/sign-in";

/** How `belay login` finds a running host, and proves to be the same user. */
const HostRecord = Schema.Struct({
  version: Schema.Literal(1),
  pid: Schema.Int.check(Schema.isGreaterThan(0)),
  host: Schema.String,
  port: Schema.Int,
  secret: Schema.String,
});

export type HostRecord = typeof HostRecord.Type;

const folderIn = (stateFolder: string): string => join(stateFolder, "hosts");

/** Reads the running hosts' records, and removes those of dead processes. */
export const readRecords = (stateFolder: string): ReadonlyArray<HostRecord> =>
  namesIn(folderIn(stateFolder)).flatMap((name) => {
    const path = join(folderIn(stateFolder), name);
    const record = readStored(path, HostRecord);
    if (record === undefined || trySignal(record.pid, 0)) return record ?? [];
    removeFile(path);
    return [];
  });

/** Gives the function that removes it again. It may throw. */
export const writeRecord = (
  stateFolder: string,
  record: Omit<HostRecord, "version" | "pid">,
): (() => void) => {
  const { pid } = process;
  const path = join(folderIn(stateFolder), `${pid}.json`);
  readRecords(stateFolder);
  makePrivateFolder(folderIn(stateFolder));
  writeFileSync(path, JSON.stringify({ version: 1, pid, ...record }), { mode: 0o600 });
  return () => rmSync(path, { force: true });
};
