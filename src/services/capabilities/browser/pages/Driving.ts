import * as Effect from "effect/Effect";
import type { Obstacle } from "../../../../protocol/Page.ts";
import { StepEnded } from "../../steps/Report.ts";
import { isObstacle } from "./Frames.ts";
import type { PageStopped, Tab } from "./Tab.ts";

// The two kinds of work on a page: that which sends nothing, and input.

/** The pause before a covered or moving element is tried again. */
export const SETTLE_MS = 60;

export type Sent = Effect.Effect<void, StepEnded>;

export const asStale = ({ obstacle, isStale = false }: Obstacle): StepEnded =>
  new StepEnded({ status: "refused", note: obstacle, isStale });

/** Work that comes before any input. If it fails, the document has most likely changed. */
export const prepare = <A>(
  tab: Tab,
  work: () => Promise<A | Obstacle>,
): Effect.Effect<A, StepEnded> =>
  tab.run(work).pipe(
    Effect.mapError(({ kind, reason }) =>
      asStale({ obstacle: reason, isStale: kind === "failed" }),
    ),
    Effect.filterOrElse(
      (answer): answer is A => !isObstacle(answer),
      (obstacle) => asStale(obstacle as Obstacle),
    ),
    Effect.tapError(({ isStale }) => (isStale === true ? Effect.sleep(SETTLE_MS) : Effect.void)),
  );

/** Sends input. If the page then opens a dialog, closes or navigates, the input counts as delivered. */
export const input = (tab: Tab, work: () => Promise<unknown>): Sent =>
  Effect.andThen(
    prepare(tab, async () => {}),
    Effect.catch(Effect.asVoid(tab.run(work)), ({ kind, reason }: PageStopped) =>
      kind === "lost" || kind === "failed"
        ? new StepEnded({ status: "unknown", note: reason })
        : Effect.void,
    ),
  );

/** Runs work after a first input, when a failure can no longer mean that nothing was sent. */
export const afterInput =
  (sofar: string) =>
  <A>(work: Effect.Effect<A, StepEnded>): Effect.Effect<A, StepEnded> =>
    Effect.mapError(work, (ended) =>
      ended.status === "unknown"
        ? ended
        : new StepEnded({ status: "interrupted", note: `${sofar}. ${ended.note}` }),
    );
