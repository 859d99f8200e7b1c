import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import {
  type Plan,
  type Planned,
  planRest,
  searchFieldIn,
  type Setting,
  withoutEllipsis,
} from "./Choosing.ts";
import type { Guard } from "./Guard.ts";
import type { Node, Reading, Refs } from "./Node.ts";
import { locate, type Observation, type Screenshot } from "./ObservationState.ts";
import { plan } from "./Plan.ts";
import { poll } from "./Poll.ts";
import { checkAge, checkPostcondition } from "./Postconditions.ts";
import { orRefuse, refuse, StepEnded, unlessStopped, wasSent } from "./Report.ts";
import { DEFAULT_TIMEOUT_MS, type Step } from "./Step.ts";
import { Gesture, type InputMethod, type Surface, targetOf, type Unreadable } from "./Surface.ts";
import { triggersOf } from "./Triggers.ts";

const MAX_REPLANS = 5;
/** How long a submenu gets to open under the pointer. A button's menu mostly needs a click. */
const HOVER_MS = { button: 150, other: 1000 };
/** For a list to show the very name that was asked for, before it is searched or a part will do. */
const EXACT_MS = 400;

export interface Stage {
  readonly surface: Surface;
  /** `refs` and `locate` belong to the observation that the steps were written for. */
  readonly refs: Refs;
  readonly screenshot?: Screenshot | undefined;
  readonly old?: Observation["old"];
  readonly guard: Guard;
  readonly stopFile: string;
}

/** How far a step has got. */
export interface Trace {
  /** The input method, set once something may have been sent. */
  used?: InputMethod;
  /** The last reading, unless there has been input since. */
  latest?: Reading | undefined;
  /** Its first gesture, and the reading from just before. */
  sent?: { readonly gesture: Gesture; readonly before: Reading };
  /** The element whose field its postcondition has read. */
  judged?: Node | undefined;
  isUnreadable?: boolean;
  /** Whether an earlier step has just run, so that the target may still have to appear or be enabled. */
  readonly isFollowing?: boolean;
}

/** A step without the fields that only verify or confirm it. */
const gestureIn = (step: Step): unknown =>
  Struct.omit(step, [
    "expect",
    "timeoutMs",
    "refresh",
    "fallback",
    "confirm",
    "accord",
    "screenshotId",
  ]);

/** Checks a step and sends its input. Gives the reading from just before. */
export const sendStep = Effect.fnUntraced(function* (
  step: Step,
  { surface, refs, screenshot, old, guard, stopFile }: Stage,
  trace: Trace,
): Effect.fn.Return<Reading, StepEnded> {
  const read = (method: InputMethod): Effect.Effect<Reading, Unreadable> =>
    Effect.map(
      surface.read(method === "real input" || step.screenshotId !== undefined),
      (reading) => (trace.latest = reading),
    );
  const noteSent = (used: InputMethod): unknown =>
    Object.assign(trace, { used, latest: undefined });
  const settingOf = (reading: Reading, method: InputMethod): Setting => ({
    reading,
    method,
    refs,
    locate: (id, point) => locate(screenshot, surface.geometry(), id, point),
  });

  const planFirst = Effect.fnUntraced(function* (method: InputMethod) {
    const seen = yield* poll(
      Effect.result(
        Effect.map(
          read(method),
          (reading) => [reading, plan(step, settingOf(reading, method))] as const,
        ),
      ),
      (look) => Result.isFailure(look) || Result.isSuccess(look.success[1]),
      trace.isFollowing === true ? (step.timeoutMs ?? DEFAULT_TIMEOUT_MS) : 0,
    );
    if (Result.isFailure(seen)) {
      trace.isUnreadable = true;
      return yield* refuse(seen.failure.reason);
    }
    if (trace.isFollowing === true) yield* unlessStopped(stopFile);
    const [reading, found] = seen.success;
    const planned = yield* orRefuse(found);
    if (old !== undefined && trace.isFollowing !== true)
      yield* checkAge(step, planned.gesture, old, reading);
    yield* Effect.tapError(checkPostcondition(step, planned.gesture, reading, refs), ({ status }) =>
      Effect.sync(
        () =>
          (trace.judged = status === "already-satisfied" ? targetOf(planned.gesture) : undefined),
      ),
    );
    return { reading, planned };
  });
  type Planning = typeof planFirst;

  // What a menu or a list holds may take a while to appear.
  const planning =
    (next: (setting: Setting) => Planned, waitMs = DEFAULT_TIMEOUT_MS): Planning =>
    (method) => {
      const attempt = read(method).pipe(
        Effect.mapError(({ reason }) => reason),
        Effect.flatMap((reading) =>
          Effect.map(Effect.fromResult(next(settingOf(reading, method))), (planned: Plan) => ({
            reading,
            planned,
          })),
        ),
      );
      return Effect.flatMap(poll(Effect.result(attempt), Result.isSuccess, waitMs), orRefuse);
    };

  const appears = (
    remaining: ReadonlyArray<string>,
    before: Reading,
    waitMs: number,
  ): Effect.Effect<boolean> =>
    Effect.isSuccess(
      planning((setting) => planRest(remaining, before, setting, false), waitMs)("background"),
    );

  /** Whether to open a submenu by hovering, since a click might choose its item. */
  const opensOnHover = (
    { gesture, remaining = [] }: Plan,
    before: Reading,
  ): Effect.Effect<boolean> => {
    const node = targetOf(gesture);
    if (surface.isPage !== true || step.kind !== "menu" || remaining.length === 0)
      return Effect.succeed(false);
    return surface.send(Gesture.Hover({ node }), "background", before).pipe(
      Effect.andThen(
        appears(remaining, before, HOVER_MS[node?.role === "button" ? "button" : "other"]),
      ),
      Effect.orElseSucceed(() => false),
    );
  };

  /** Sends one gesture, by real input only if nothing was sent in the background. */
  const send = Effect.fnUntraced(function* (next: Planning, first: InputMethod, cleared?: string) {
    let method = first;
    let replans = 0;
    let obstacle = "it has no background technique";
    while (true) {
      yield* unlessStopped(stopFile);
      if (method === "real input" && step.fallback === false)
        return yield* refuse(
          `This needs the real mouse or keyboard, which "fallback": false forbids: ${obstacle}`,
        );
      const { reading, planned } = yield* next(method);
      const { gesture, remaining = [] } = planned;
      const triggers = triggersOf(gesture, method, reading.front);
      // The item at the end of a path is judged before its menu is opened, and so not again.
      const labels = [...triggers.labels, ...remaining.slice(-1)].filter(
        (label) => cleared === undefined || withoutEllipsis(label) !== withoutEllipsis(cleared),
      );
      const intent = { ...step, ...triggers, gesture: gestureIn(step), labels, reading };
      if ((yield* guard.check(intent)) === "asked") continue;
      trace.sent ??= { gesture, before: reading };
      if (yield* opensOnHover(planned, reading)) return { reading, remaining, method };
      const obstruction = yield* guard.spending(surface.send(gesture, method, reading)).pipe(
        Effect.tapError((ended) => Effect.sync(() => wasSent(ended) && noteSent(method))),
        Effect.as(undefined),
        Effect.catchIf(
          ({ isNotApplicable, isStale }) =>
            (isStale === true && ++replans <= MAX_REPLANS) ||
            (isNotApplicable === true && method === "background"),
          Effect.succeed,
        ),
      );
      if (obstruction === undefined) {
        noteSent(method);
        return { reading, remaining, method };
      }
      if (obstruction.isStale !== true)
        [method, obstacle] = ["real input", obstruction.note ?? obstacle];
    }
  });

  /** Types into a list's search field, since a long list shows only its beginning. */
  const search = Effect.fnUntraced(function* (value: string, before: Reading) {
    if (yield* appears([value], before, EXACT_MS)) return;
    const node = trace.latest && searchFieldIn(trace.latest, before);
    if (node === undefined) return;
    yield* send(
      planning(() => Result.succeed({ gesture: Gesture.SetValue({ node, value }) })),
      "background",
    );
    yield* surface.awaitWork ?? Effect.void;
    yield* appears([value], before, 2 * EXACT_MS);
  });

  const first = yield* send(planFirst, surface.hasBackground(step) ? "background" : "real input");
  const isSelect = step.kind === "select";
  if (isSelect && surface.isPage === true && first.remaining[0] !== undefined)
    yield* search(first.remaining[0], first.reading);
  for (let last = first; last.remaining.length > 0;) {
    const { remaining, reading, method } = last;
    const rest = planning((setting) => planRest(remaining, reading, setting, isSelect));
    last = yield* send(rest, method, remaining.at(-1));
  }
  return first.reading;
});
