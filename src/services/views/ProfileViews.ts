import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import type { Sources } from "../config/Config.ts";
import { narrowed, profileNamed } from "../config/Profiles.ts";
import type { Runtime } from "../runtime/Runtime.ts";
import type { ServedView } from "../runtime/View.ts";
import type { Settings } from "./ConfiguredView.ts";
import { openReloading, type ReloadingView } from "./ReloadingView.ts";

/** A whole configuration's view. An edit that is applied to it reaches each profile's too. */
export interface ProfileViews extends ReloadingView {
  /** What a client with this profile sees, or undefined if there is no such profile. */
  readonly ofProfile: (name: string) => Effect.Effect<ServedView | undefined>;
}

/** For a process whose clients have different profiles. Their views draw on one pool of servers. */
export const openProfileViews = Effect.fnUntraced(function* (
  initial: Settings,
  sources: Pick<Sources, "environment" | "cwd">,
  warn: (message: string) => void,
): Effect.fn.Return<ProfileViews, never, Runtime | Scope.Scope> {
  const context = yield* Effect.context<Runtime | Scope.Scope>();
  const whole = yield* openReloading(initial, sources, warn);
  const views = new Map<string, ReloadingView>();
  const oneAtATime = Semaphore.makeUnsafe(1).withPermits(1);
  let settings = initial;
  let pendingEdit = Effect.void;

  // The sessions of a profile that an edit has removed see nothing.
  const settingsOf = (name: string): Settings =>
    narrowed(settings, profileNamed(settings.profiles, name) ?? { servers: [] });

  const open = Effect.fnUntraced(
    function* (name: string) {
      const view = views.get(name) ?? (yield* openReloading(settingsOf(name), sources, warn));
      view.holdFor(Effect.suspend(() => pendingEdit));
      views.set(name, view);
      return view;
    },
    Effect.setContext(context),
    Effect.uninterruptible,
    oneAtATime,
  );

  return {
    ...whole,
    apply: Effect.fnUntraced(function* (edited) {
      settings = edited;
      yield* whole.apply(edited);
      for (const [name, view] of views) yield* view.apply(settingsOf(name));
    }, oneAtATime),
    holdFor: (wait) => whole.holdFor((pendingEdit = wait)),
    ofProfile: Effect.fnUntraced(function* (name) {
      yield* pendingEdit;
      if (profileNamed(settings.profiles, name) === undefined) return undefined;
      return views.get(name) ?? (yield* open(name));
    }),
  };
});
