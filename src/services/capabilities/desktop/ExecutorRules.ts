import * as Effect from "effect/Effect";
import { tryTokenOf } from "../../../native/desktop/Token.ts";
import { WORKER_MS } from "../../../protocol/Worker.ts";
import { unlessStopped } from "../steps/EmergencyStop.ts";
import type { Guard, Intent } from "../steps/Guard.ts";
import { poll } from "../steps/Poll.ts";
import { StepEnded } from "../steps/Report.ts";
import type { ComputerAction } from "./ComputerAction.ts";
import type { DesktopContext } from "./DesktopContext.ts";
import { intentOf, NOWHERE } from "./RawIntent.ts";

const STOP_CHECK_MS = 50;

/** Runs an external executor's input under the guard, the stop and the foreground token. */
export const underRules = Effect.fnUntraced(function* <A>(
  run: Effect.Effect<A, StepEnded>,
  terms: {
    readonly desktop: DesktopContext;
    readonly guard: Guard;
    readonly actions: ReadonlyArray<ComputerAction>;
    readonly consent: Pick<Intent, "confirm" | "accord">;
    readonly env: Readonly<Record<string, string>>;
  },
) {
  const { desktop, guard, actions, consent, env } = terms;
  const goesOn = unlessStopped(desktop.stopFile);
  // Where belay can see no desktop, the executor has one of its own, whose labels are not known.
  const intent = Effect.flatMap(Effect.isSuccess(desktop.ask("windows", {})), (isInSight) =>
    isInSight
      ? intentOf(desktop.ask, actions)
      : Effect.succeed({ gesture: actions, labels: [], reading: NOWHERE }),
  );
  do yield* goesOn;
  while ((yield* guard.check({ ...(yield* intent), ...consent })) === "asked");

  const tryToken = Effect.orElseSucceed(tryTokenOf(env), () => false);
  if (!(yield* poll(tryToken, Boolean, WORKER_MS.token)))
    return yield* new StepEnded({
      status: "deferred",
      note: "Another belay process is using the mouse and keyboard. Try again later",
    });
  yield* goesOn;
  const stopped = Effect.mapError(
    Effect.forever(Effect.delay(goesOn, STOP_CHECK_MS)),
    ({ note }) => new StepEnded({ status: "unknown", note: `The executor was ended. ${note}` }),
  );
  return yield* guard.spending(Effect.raceFirst(run, stopped));
}, Effect.scoped);
