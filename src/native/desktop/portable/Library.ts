import type * as Xa11y from "@crowecawcaw/xa11y";
import * as Effect from "effect/Effect";
import { describeCause } from "../../../internal/Format.ts";
import {
  afterInput,
  notApplicable,
  refused,
  type WorkerFailure,
} from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import { eventually } from "../Job.ts";

export type Library = typeof Xa11y;

/** An element as it was when it was fetched. */
export type Snapshot = Xa11y.Element;

export const load: Attempt<Library> = Effect.tryPromise({
  try: () => import("@crowecawcaw/xa11y"),
  catch: (cause) =>
    refused(
      `the portable backend needs the optional package @crowecawcaw/xa11y: ${describeCause(cause)}`,
    ),
});

let unanswered = 0;

const counted = async <A>(call: () => Promise<A>): Promise<A> => {
  unanswered++;
  try {
    return await call();
  } finally {
    unanswered--;
  }
};

/** Kills this process if a library thread still waits for a hung application, since Node would not exit. */
export const abandon: Effect.Effect<void> = eventually(
  Effect.sync(() => unanswered === 0),
  500,
).pipe(
  Effect.map((isIdle) => isIdle || process.kill(process.pid, "SIGKILL")),
  Effect.ignore,
);

export const cannot = (what: string): WorkerFailure =>
  refused(`the portable backend cannot ${what}`);

export const read = <A>(call: () => Promise<A>): Attempt<A> =>
  Effect.tryPromise({
    try: () => counted(call),
    catch: (cause) => refused(`the desktop could not be read: ${describeCause(cause)}`),
  });

/** Runs an action. Any error but the library's own refusals counts as `after-input`. */
export const tell = (library: Library, call: () => Promise<void>): Attempt<void> =>
  Effect.tryPromise({
    try: () => counted(call),
    catch: (cause) => {
      const reason = describeCause(cause);
      if (cause instanceof library.ActionNotSupportedError) return notApplicable(reason);
      if (cause instanceof library.InvalidActionDataError) return refused(reason);
      return afterInput(reason);
    },
  });
