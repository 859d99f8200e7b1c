import * as Effect from "effect/Effect";
import { type Identity, refused, type Window } from "../../protocol/Worker.ts";
import type { Attempt } from "./Backend.ts";
import type { Job } from "./Job.ts";
import { programNames } from "./Programs.ts";

export const EXCLUDED = "that application is excluded from the desktop tools";

export const isExcludedName = ({ excludedApps }: Job, names: ReadonlyArray<string>): boolean =>
  excludedApps.some(
    (part) => part !== "" && names.some((name) => name.toLowerCase().includes(part.toLowerCase())),
  );

const isExcluded = (job: Job, { app, pid }: Window): Attempt<boolean> =>
  job.excludedApps.length === 0
    ? Effect.succeed(false)
    : Effect.map(programNames(pid, app), (names) => isExcludedName(job, [app, ...names]));

export const listWindows = (job: Job): Attempt<ReadonlyArray<Window>> =>
  Effect.map(job.backend.windows, (windows) => (job.listed = windows));

export const sortWindows = Effect.fnUntraced(function* (job: Job) {
  const all = yield* listWindows(job);
  const allowed: Array<Window> = [];
  const excluded: Array<Window> = [];
  for (const window of all) ((yield* isExcluded(job, window)) ? excluded : allowed).push(window);
  return { all, allowed, excluded };
});

export const findWindow = Effect.fnUntraced(function* (job: Job, { id, app, pid }: Identity) {
  const window = job.backend.window
    ? yield* job.backend.window(id)
    : (yield* listWindows(job)).find((each) => each.id === id);
  if (window === undefined) return yield* refused("the window has closed. List the windows again");
  if (yield* isExcluded(job, window)) return yield* refused(EXCLUDED);
  if (window.app !== app || window.pid !== pid)
    return yield* refused("that id now belongs to another application. List the windows again");
  return window;
});

/** Whether `id` is the window `ownerId`, or a dialog of it at any depth. */
export const belongsTo = (windows: ReadonlyArray<Window>, id: number, ownerId: number): boolean => {
  let at: number | undefined = id;
  // Counted, because applications can name each other as owners.
  for (let steps = 0; at !== undefined && steps <= windows.length; steps++) {
    if (at === ownerId) return true;
    at = windows.find((window) => window.id === at)?.ownerId;
  }
  return false;
};
