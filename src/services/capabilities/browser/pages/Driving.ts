import * as Effect from "effect/Effect";
import type { Obstacle } from "../../../../protocol/Page.ts";
import { StepEnded } from "../../steps/Report.ts";
import { isObstacle } from "./Frames.ts";
import type { PageStopped, Tab } from "./Tab.ts";

// The two kinds of work on a page: that which sends nothing, and input.

/** Before an element that is covered or moving is tried again. */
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

/** An input that makes its page open a dialog, close or go elsewhere has arrived. */
export const input = (tab: Tab, work: () => Promise<unknown>): Sent =>
  Effect.andThen(
    prepare(tab, async () => {}),
    Effect.catch(Effect.asVoid(tab.run(work)), ({ kind, reason }: PageStopped) =>
      kind === "lost" || kind === "failed"
        ? new StepEnded({ status: "unknown", note: reason })
        : Effect.void,
    ),
  );

/** For what follows a first input: it can no longer be said that nothing was sent. */
export const afterInput =
  (sofar: string) =>
  <A>(work: Effect.Effect<A, StepEnded>): Effect.Effect<A, StepEnded> =>
    Effect.mapError(work, (ended) =>
      ended.status === "unknown"
        ? ended
        : new StepEnded({ status: "interrupted", note: `${sofar}. ${ended.note}` }),
    );
