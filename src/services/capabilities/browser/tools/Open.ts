import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { Page, Request } from "playwright-core";
import { isWebUrl } from "../../../../native/socket/WebAddress.ts";
import type { ToolDefinition } from "../../code/Tool.ts";
import { poll } from "../../steps/Poll.ts";
import { refuse, unlessStopped, type Verdict } from "../../steps/Report.ts";
import { DEFAULT_TIMEOUT_MS } from "../../steps/Step.ts";
import { ACTS, report, verifiedTool } from "../../steps/Tooling.ts";
import { Viewport } from "../BrowserOptions.ts";
import { type Browsing, leaseContext, leaseTab } from "../Browsing.ts";
import { prepare } from "../pages/Driving.ts";
import { pageSurface } from "../pages/PageSurface.ts";
import { readTab } from "../pages/Readings.ts";
import type { PageStopped, Tab } from "../pages/Tab.ts";
import { tabs } from "../pages/Tabs.ts";

const LOAD_MS = 30_000;
const DRAW_MS = 10_000;
const DRAW_POLL_MS = 50;

const WebAddress = Schema.String.check(
  Schema.makeFilter((url) =>
    URL.canParse(url) && isWebUrl(new URL(url)) ? undefined : "must start with http:// or https://",
  ),
);

const STATUSES: Record<PageStopped["kind"], Verdict["status"]> = {
  dialog: "prompted",
  busy: "sent-unconfirmed",
  closed: "sent-unconfirmed",
  lost: "unknown",
  failed: "unmet",
};

/** Checks redirects against the rules. The browser reports a forbidden one only as a broken connection. */
const watchRedirects = Effect.fnUntraced(function* (
  page: Page,
  { contexts }: Browsing,
): Effect.fn.Return<() => string | undefined, never, Scope.Scope> {
  let refusal: string | undefined;
  const judge = (request: Request): void => {
    if (request.isNavigationRequest() && request.redirectedFrom() !== null)
      refusal = contexts.refusal(new URL(request.url()));
  };
  page.on("request", judge);
  yield* Effect.addFinalizer(() => Effect.sync(() => page.off("request", judge)));
  return () => (refusal === undefined ? undefined : `It redirects elsewhere. ${refusal}`);
});

const navigate = Effect.fnUntraced(function* (
  tab: Tab,
  url: string,
  browsing: Browsing,
): Effect.fn.Return<Verdict, never, Scope.Scope> {
  const { page, downloads } = tab;
  const earlier = downloads.at(-1);
  const refusedRedirect = yield* watchRedirects(page, browsing);
  const went = yield* Effect.result(
    tab.run(() => page.goto(url, { waitUntil: "commit", timeout: 0 }), LOAD_MS),
  );
  if (Result.isSuccess(went)) {
    // A page whose last picture or advertisement never comes is open all the same.
    yield* Effect.ignore(
      tab.run(() => page.waitForLoadState("domcontentloaded", { timeout: 0 }), LOAD_MS / 3),
    );
    yield* Effect.ignore(
      tab.run(() => page.waitForLoadState("load", { timeout: 0 }), DEFAULT_TIMEOUT_MS),
    );
    const status = went.success?.status() ?? 0;
    return {
      status: "opened",
      note: status >= 400 ? `The server answered HTTP ${status}` : undefined,
    };
  }
  const { kind, reason } = went.failure;
  const latest = Effect.sync(() => downloads.at(-1));
  const isFile =
    kind === "failed" && (yield* poll(latest, (each) => each !== earlier, 200)) !== earlier;
  if (!isFile) return { status: STATUSES[kind], note: refusedRedirect() ?? reason };
  yield* poll(latest, (each) => each?.state !== "running", LOAD_MS);
  return { status: "observed", note: "It is a download" };
});

/** Reads a page once it has content, which an application may fetch only after loading. */
const readOnceDrawn = Effect.fnUntraced(function* (tab: Tab, earlierRequests: number) {
  const startedMs = yield* Clock.currentTimeMillis;
  const elapsedMs = Effect.map(Clock.currentTimeMillis, (nowMs) => nowMs - startedMs);
  let lastBusyMs = 0;
  while (true) {
    // One request may lead to the next. One that is left open is not waited for again and again.
    const isFetching = (yield* elapsedMs) < DEFAULT_TIMEOUT_MS || tab.unready !== undefined;
    const wasDue =
      isFetching && (yield* tab.requests.awaitSince(earlierRequests, DEFAULT_TIMEOUT_MS));
    const seen = yield* Effect.result(readTab(tab, false));
    const nowMs = yield* elapsedMs;
    if (wasDue) lastBusyMs = nowMs;
    const isBlank =
      Result.isFailure(seen) || seen.success.front.length <= 1 || tab.unready === "blank";
    const goesOn =
      wasDue || tab.unready === "loading" || (isBlank && nowMs - lastBusyMs < DEFAULT_TIMEOUT_MS);
    if (!goesOn || nowMs > DRAW_MS || (Result.isFailure(seen) && seen.failure.isGone)) return seen;
    if (!wasDue) yield* Effect.sleep(DRAW_POLL_MS);
  }
});

export const openTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "open",
    displayName: "Open a web page",
    description: "Opens an address in a new page, or in the given one, and shows it.",
    annotations: { ...ACTS, destructiveHint: false },
    input: Schema.Struct({
      url: WebAddress,
      page: Schema.optionalKey(Schema.String),
      viewport: Schema.optionalKey(Viewport),
    }),
    handler: Effect.fnUntraced(function* ({ url, page, viewport }, call) {
      yield* unlessStopped(browsing.stopFile);
      const refusal = browsing.contexts.refusal(new URL(url));
      if (refusal !== undefined) return yield* refuse(refusal);
      const tab =
        page === undefined
          ? yield* (yield* call.use(tabs)).open(yield* leaseContext(browsing, call), browsing)
          : yield* leaseTab(browsing, call, page);
      if (tab.dialog !== undefined)
        return yield* refuse(`A dialog is open in page ${tab.id}. Answer it first`);
      tab.observations.discard();
      const size = viewport ?? (page === undefined ? browsing.viewport : undefined);
      if (size !== undefined) yield* prepare(tab, () => tab.page.setViewportSize(size));
      const earlierRequests = tab.requests.count;
      const line = { kind: "open", ...(yield* navigate(tab, url, browsing)) };
      if (line.status === "unmet" && page === undefined)
        yield* Effect.ignore(tab.run(() => tab.page.close()));
      if (line.status === "unmet" || line.status === "unknown") return report([line]);

      const surface = pageSurface(tab, { ...browsing, ...call });
      const read = yield* readOnceDrawn(tab, earlierRequests);
      if (Result.isSuccess(read))
        return report([line], yield* tab.observations.show(surface, read.success, {}));
      const { reason, isLost } = read.failure;
      return report([
        { ...line, status: isLost === true ? "unknown" : "sent-unconfirmed", note: reason },
      ]);
    }, Effect.scoped),
  });
