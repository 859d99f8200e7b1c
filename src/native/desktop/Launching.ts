import { spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import * as Effect from "effect/Effect";
import { orNothing } from "../../internal/OrNothing.ts";
import {
  type ArgsOf,
  type Launched,
  refused,
  type Window,
  WORKER_MS,
  type WorkerFailure,
} from "../../protocol/Worker.ts";
import { statOf } from "../process/Proc.ts";
import type { Attempt } from "./Backend.ts";
import { beginAction, giveBack } from "./Focus.ts";
import { checkStop, type Job, within } from "./Job.ts";
import { findLaunchable, type Launchable } from "./Launchable.ts";
import { programFiles } from "./Programs.ts";
import { EXCLUDED, isExcludedName, listWindows, sortWindows } from "./Windows.ts";

const POLL_MS = 50;
/** How much longer to watch for windows after each event. A window takes the focus a moment after it appears. */
const PATIENCE_MS = { start: WORKER_MS.launch - 2000, proof: 300, candidate: 2000, exit: 5000 };

interface Started {
  readonly pid: number;
  readonly program: string;
  readonly document: string | undefined;
  readonly startTicks: number | undefined;
  hasEnded: boolean;
  /** How the process ended, if it failed. */
  fault?: string;
}

const start = (
  { program, args, folder, document }: Launchable,
  { cwd, env }: ArgsOf<"launch">,
): Attempt<Started> =>
  Effect.callback<Started, WorkerFailure>((resume) => {
    const child = spawn(program, args, {
      cwd: folder ?? cwd,
      env,
      detached: true,
      stdio: "ignore",
    });
    child.on("error", ({ code }: NodeJS.ErrnoException) =>
      resume(refused(`${basename(program)} could not be started (${code})`)),
    );
    child.unref();
    if (child.pid === undefined) return;
    const started: Started = {
      pid: child.pid,
      document,
      program: orNothing(() => realpathSync(program)) ?? program,
      startTicks: statOf(child.pid)?.startTicks,
      hasEnded: false,
    };
    child.on("exit", (code, signal) => {
      started.hasEnded = true;
      // Explorer exits with 1 when all is well.
      if (code === 0 || /^explorer\.exe$/i.test(basename(program))) return;
      started.fault = code === null ? `was ended by ${signal}` : `exited with code ${code}`;
    });
    resume(Effect.succeed(started));
  });

const showsDocument = ({ document }: Started, { title }: Window): boolean =>
  document !== undefined && ` ${title} `.replace(/[*/]/g, " ").includes(` ${document} `);

const prove = Effect.fnUntraced(function* (
  started: Started,
  window: Window,
): Effect.fn.Return<typeof Launched.Type> {
  if (window.pid === started.pid) return { window, proof: "process" };
  const origin = statOf(window.pid);
  const isRight =
    origin !== undefined &&
    origin.startTicks >= (started.startTicks ?? Infinity) &&
    (origin.session === started.pid || (yield* programFiles(window.pid)).includes(started.program));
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
        (oldTitles.get(window.id) !== window.title && showsDocument(started, window)),
    );
    const windows = yield* Effect.forEach(fresh, (window) => prove(started, window));
    const isProven = windows.some(({ proof }) => proof !== "candidate");
    if (started.fault !== undefined && !isProven)
      return yield* refused(`${basename(started.program)} ${started.fault}, and opened no window`);
    if (isProven) shorten(PATIENCE_MS.proof);
    else if (started.hasEnded) shorten(fresh.length > 0 ? PATIENCE_MS.candidate : PATIENCE_MS.exit);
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
  }).pipe(within(job, WORKER_MS.launch));
  // An application that was running may come forward with an old window, if it can be told from the user.
  const isUserSeen = job.backend.isPartial !== true;
  const foreground = yield* giveBack(job, action, {
    pids: isUserSeen ? pids : windows.map(({ window }) => window.pid),
    hasToken: false,
    endMs: latestMs - PATIENCE_MS.start + WORKER_MS.launch + WORKER_MS.cleanUp,
  });
  return { foreground, userWindowId: action.userWindowId, windows };
});
