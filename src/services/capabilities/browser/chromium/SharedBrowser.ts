import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { Timing } from "../../../../actor/Timing.ts";
import { describeCause } from "../../../../internal/Format.ts";
import { Processes } from "../../../../native/process/Processes.ts";
import { type ManagedProcess, Supervisors } from "../../../runtime/ManagedProcess.ts";
import {
  endingWith,
  type SessionResource,
  sessionResource,
} from "../../../runtime/SessionResources.ts";
import { attachedContexts } from "./AttachedContexts.ts";
import * as BrowserSession from "./BrowserSession.ts";
import * as Chromium from "./Chromium.ts";
import { privateContexts } from "./ContextProvider.ts";
import { BrowserUnavailable } from "./Executable.ts";
import { profileContexts, type Supervise } from "./ProfileContexts.ts";

export interface Settings extends Chromium.LaunchSettings {
  readonly connect: string | undefined;
  readonly profileFolder: string | undefined;
  readonly idleTimeoutMs: number | undefined;
}

/** A browser, for all who have its settings. A session's context belongs to it, and so outlasts a view. */
export interface SharedBrowser extends ManagedProcess {
  readonly state: SessionResource<BrowserSession.BrowserSession, BrowserUnavailable>;
  /** Counts a view's rules as in force until the scope closes. */
  readonly join: (rules: BrowserSession.Rules) => Effect.Effect<void, never, Scope.Scope>;
}

export const make = Effect.fnUntraced(function* (
  settings: Settings,
): Effect.fn.Return<SharedBrowser, never, Scope.Scope | Processes> {
  const { connect, profileFolder, idleTimeoutMs } = settings;
  const context = yield* Effect.context<never>();
  const processes = yield* Processes;
  const timing = yield* Timing;
  const scopes = yield* Scope.fork(yield* Effect.scope, "parallel");
  const visits = new Map<BrowserSession.BrowserSession, string>();
  const browsers = new Supervisors<Chromium.Chromium, BrowserUnavailable>(({ reason }) => reason);
  const views = new Set<BrowserSession.Rules>();

  const supervise: Supervise = (start) =>
    browsers.add({
      start: Effect.provideService(start, Processes, processes),
      fromDefect: (defect) => new BrowserUnavailable({ reason: describeCause(defect) }),
      idle: () => Duration.fromInputUnsafe(idleTimeoutMs ?? timing.idle),
    });
  const common = yield* Scope.provide(
    supervise(Chromium.start(settings)),
    yield* Scope.fork(scopes),
  );

  const arrive = (
    sessionId: string,
  ): Effect.Effect<BrowserSession.BrowserSession, BrowserUnavailable, Scope.Scope> =>
    Effect.acquireRelease(
      BrowserSession.make((proxy) =>
        connect !== undefined
          ? attachedContexts(connect, settings, supervise)
          : profileFolder === undefined
            ? privateContexts(common, proxy)
            : profileContexts(profileFolder, settings, supervise, proxy),
      ).pipe(Effect.tap((state) => Effect.sync(() => visits.set(state, sessionId)))),
      (state) => Effect.sync(() => visits.delete(state)),
      { interruptible: true },
    );

  return {
    report: () => ({
      ...browsers.report,
      kind: "browser",
      names: ["browser"],
      cwd: null,
      sessions: [...visits.values()],
    }),
    stop: browsers.stop,
    restart: Effect.suspend(() =>
      browsers.restart((connect ?? profileFolder) === undefined ? common : browsers.all[0]),
    ),
    // It ends with its session or with this browser, whichever is first, and keeps no caller's context.
    state: endingWith(
      scopes,
      sessionResource("browser", (sessionId) =>
        Effect.flatMap(
          Effect.acquireRelease(Scope.fork(scopes), (scope) => Scope.close(scope, Exit.void)),
          (scope) => arrive(sessionId).pipe(Scope.provide(scope), Effect.setContext(context)),
        ),
      ),
    ),
    join: (rules) =>
      Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => views.add(rules)),
          () =>
            Effect.suspend(() => {
              views.delete(rules);
              return Effect.forEach(
                views.size === 0 ? [] : [...visits.keys()],
                (state) => state.reconsider([...views]),
                { concurrency: "unbounded", discard: true },
              );
            }),
        ),
      ),
  };
});
