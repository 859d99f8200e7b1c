import * as Effect from "effect/Effect";
import type * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { BrowserContext } from "playwright-core";
import type { ToolContext } from "../code/Tool.ts";
import type { GuardPatterns } from "../steps/GuardPatterns.ts";
import { refuse, StepEnded } from "../steps/Report.ts";
import type { Unreadable } from "../steps/Surface.ts";
import type { BrowserOptions } from "./BrowserOptions.ts";
import type { Contexts } from "./Contexts.ts";
import type { Tab } from "./pages/Tab.ts";
import { type Settings, tabs } from "./pages/Tabs.ts";

/** What the browser's tools work with. */
export interface Browsing extends Settings {
  readonly contexts: Contexts;
  /** Whether this is the user's own running browser. */
  readonly isAttached: boolean;
  readonly stopFile: string;
  readonly viewport: BrowserOptions["viewport"];
  readonly patterns: Result.Result<GuardPatterns, string>;
}

export const PageHandle = Schema.optionalKey(
  Schema.String.annotate({ description: "By default the latest" }),
);

export const leaseContext = (
  { contexts }: Browsing,
  call: ToolContext,
): Effect.Effect<BrowserContext, StepEnded, Scope.Scope> =>
  Effect.mapError(contexts.lease(call), ({ reason }) => refuse(reason));

/** One of the session's pages, with the browser kept from idling. With no such page nothing is started. */
export const leaseTab = (
  browsing: Browsing,
  call: ToolContext,
  id: string | undefined,
): Effect.Effect<Tab, StepEnded, Scope.Scope> =>
  Effect.gen(function* () {
    const own = yield* call.use(tabs);
    if (browsing.isAttached && id?.startsWith("t"))
      return yield* own.attach(yield* leaseContext(browsing, call), id, browsing);
    const tab = yield* own.find(id);
    yield* leaseContext(browsing, call);
    // Its pop-up may have come before it, and would slow it down.
    if (tab.popups.length > 0 && !browsing.isAttached)
      yield* Effect.ignore(tab.run(() => tab.page.bringToFront()));
    return tab;
  });

/** Turns a page's failure into a step's ending. A lost page always makes the outcome unknown. */
export const asEnding = ({ reason, isLost }: Unreadable): StepEnded =>
  isLost === true ? new StepEnded({ status: "unknown", note: reason }) : refuse(reason);
