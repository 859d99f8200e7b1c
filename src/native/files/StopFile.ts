import { lstatSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type * as Result from "effect/Result";
import { orNothing } from "../../internal/OrNothing.ts";
import { makePrivateFolder, tryFiles } from "./Files.ts";

// The emergency stop is a file, so that it holds for every belay process of the user, those that
// start later included.

export const stopFileIn = (stateFolder: string): string => join(stateFolder, "stopped");

/** Whether the stop file exists. If that cannot be checked, the stop counts as on. */
export const isStopped = (stopFile: string): boolean =>
  orNothing(() => lstatSync(stopFile, { throwIfNoEntry: false }) !== undefined) ?? true;

export const setStopped = (stopFile: string, isSet: boolean): Result.Result<void, string> =>
  tryFiles(`${stopFile} cannot be changed`, () => {
    if (!isSet) return rmSync(stopFile, { force: true });
    makePrivateFolder(dirname(stopFile));
    writeFileSync(stopFile, "", { mode: 0o600 });
  });
