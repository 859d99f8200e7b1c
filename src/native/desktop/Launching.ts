import { basename } from "node:path";
import * as Effect from "effect/Effect";
import { describeCause } from "../../internal/Format.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import {
  type ArgsOf,
  type Launched,
  refused,
  type Window,
  WORKER_MS,
} from "../../protocol/Worker.ts";
import { realPath } from "../files/Files.ts";
import { isWindows } from "../Platform.ts";
import { statOf } from "../process/Proc.ts";
import { type Independent, System } from "../process/System.ts";
import { descendantsOf, programOf, startOf, storeIdOf } from "../windows/ProcessInfo.ts";

import { beginAction, giveBack } from "./Focus.ts";
import { checkStop, type Job, within } from "./Job.ts";
import { findLaunchable, type Launchable } from "./Launchable.ts";
import { programFiles } from "./Programs.ts";
import { EXCLUDED, isExcludedName, listWindows, sortWindows } from "./Windows.ts";

const POLL_MS = 50;
/** How much longer to watch for windows after each event. A window takes the focus a moment after it appears. */
const PATIENCE_MS = { start: WORKER_MS.launch - 2000, proof: 300, candidate: 2000, exit: 5000 };

interface Started extends Launchable, Independent {
  readonly startTicks: number | undefined;
  readonly startMs: number;
}

const start = Effect.fnUntraced(function* (launchable: Launchable, { cwd, env }: ArgsOf<"launch">) {
  const { program, args, folder = cwd } = launchable;
  const { spawnApplication } = yield* System;
  const startMs = Date.now();
  const child = yield* Effect.acquireRelease(
    Effect.try({
      try: () => spawnApplication({ command: program, args, cwd: folder, env }),
      catch: (error) =>
        refused(`${basename(program)} could not be started (${describeCause(error)})`),
    }),
    ({ close }) => Effect.sync(close),
  );
  const startTicks = child.pid === undefined ? undefined : statOf(child.pid)?.startTicks;
  return {
    ...launchable,
    ...child,
    program: realPath(program),
    startTicks,
    startMs,
  } satisfies Started;
});

const faultOf = ({ program, ending }: Started): string | undefined => {
  const { fault } = ending() ?? {};
  // Explorer exits with 1 when all is well.
  if (fault === undefined || /^explorer\.exe$/i.test(basename(program))) return undefined;
  return isWindows && program === realPath(process.execPath)
    ? "no application is set to open it"
    : `${basename(program)} ${fault}, and opened no window`;
};

/** A Store application has one process, and may only bring its window forward. */
const isInStoreApp = ({ opener }: Started, { pid }: Window): boolean =>
  isWindows &&
  opener !== undefined &&
  orNothing(() => storeIdOf(pid))?.toLowerCase() === opener.toLowerCase();

/** The system's clock moves in steps, so a process may seem to have started a little earlier than it did. */
const CLOCK_STEP_MS = 20;

const isStartedOnWindows = (started: Started, window: Window): boolean => {
  const sinceMs = started.startMs - CLOCK_STEP_MS;
  const program = programOf(window.pid)?.toLowerCase();
  return (
    isInStoreApp(started, window) ||
    descendantsOf(started.pid ?? -1, sinceMs).includes(window.pid) ||
    ((startOf(window.pid) ?? 0) >= sinceMs &&
      [started.program, started.opener].some(
        (each) => each !== undefined && each.toLowerCase() === program,
      ))
  );
};

const showsDocument = ({ document }: Started, { title }: Window): boolean =>
  document !== undefined && ` ${title} `.replace(/[*/]/g, " ").includes(` ${document} `);

const prove = Effect.fnUntraced(function* (
  started: Started,
  window: Window,
): Effect.fn.Return<typeof Launched.Type> {
  if (window.pid === started.pid) return { window, proof: "process" };
  const origin = statOf(window.pid);
  const isRight = isWindows
    ? isStartedOnWindows(started, window)
    : origin !== undefined &&
      origin.startTicks >= (started.startTicks ?? Infinity) &&
      (origin.session === started.pid ||
        (yield* programFiles(window.pid)).includes(started.program));
  if (isRight) return { window, proof: "application" };
  return { window, proof: showsDocument(started, window) ? "document" : "candidate" };
});

const watch = Effect.fnUntraced(function* (
  job: Job,
  started: Started,
  oldTitles: ReadonlyMap<number, string>,
  latestMs: number,
) {
  let endMs = latestMs;
  const shorten = (ms: number): void => void (endMs = Math.min(endMs, performance.now() + ms));
  for (;;) {
    yield* Effect.sleep(POLL_MS);
    // An application that is still starting may not answer.
    const { all, allowed } = yield* sortWindows(job).pipe(
      Effect.orElseSucceed(() => ({ all: [], allowed: [] })),
    );
    // An application that was running may open a document in a window that it had.
    const fresh = allowed.filter(
      (window) =>
        !oldTitles.has(window.id) ||
        (window.isFocused && isInStoreApp(started, window)) ||
        (oldTitles.get(window.id) !== window.title && showsDocument(started, window)),
    );
    const windows = yield* Effect.forEach(fresh, (window) => prove(started, window));
    const isProven = windows.some(({ proof }) => proof !== "candidate");
    const fault = faultOf(started);
    if (fault !== undefined && !isProven) return yield* refused(fault);
    if (isProven) shorten(PATIENCE_MS.proof);
    else if (started.ending() !== undefined)
      shorten(fresh.length > 0 ? PATIENCE_MS.candidate : PATIENCE_MS.exit);
    if (performance.now() >= endMs) return { windows, pids: all.map(({ pid }) => pid) };
  }
});

export const launch = Effect.fnUntraced(function* (job: Job, request: ArgsOf<"launch">) {
  const latestMs = performance.now() + PATIENCE_MS.start - job.startUpMs;
  const { action, windows, pids } = yield* Effect.gen(function* () {
    yield* checkStop(job);
    const launchable = yield* findLaunchable(request);
    if (isExcludedName(job, launchable.names)) return yield* refused(EXCLUDED);
    const oldTitles = new Map((yield* listWindows(job)).map(({ id, title }) => [id, title]));
    const begun = yield* beginAction(job);
    yield* checkStop(job);
    const started = yield* start(launchable, request);
    job.maySend = true;
    return { action: begun, ...(yield* watch(job, started, oldTitles, latestMs)) };
  }).pipe(Effect.scoped, within(job, WORKER_MS.launch));
  // An application that was running may come forward with an old window, if it can be told from the user.
  const isUserSeen = job.backend.isPartial !== true;
  const foreground = yield* giveBack(job, action, {
    pids: isUserSeen ? pids : windows.map(({ window }) => window.pid),
    hasToken: false,
    endMs: latestMs - PATIENCE_MS.start + WORKER_MS.launch + WORKER_MS.cleanUp,
  });
  return { foreground, userWindowId: action.userWindowId, windows };
});
