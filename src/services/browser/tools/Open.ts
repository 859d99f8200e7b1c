import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { Page, Request } from "playwright-core";
import { isWebUrl } from "../../../native/WebAddress.ts";
import type { ToolDefinition } from "../../code/Tool.ts";
import { unlessStopped } from "../../verify/EmergencyStop.ts";
import { poll } from "../../verify/Poll.ts";
import { refuse, type Verdict } from "../../verify/Report.ts";
import { DEFAULT_TIMEOUT_MS } from "../../verify/Step.ts";
import { ACTS, report, verifiedTool } from "../../verify/Tooling.ts";
import { type Browsing, leaseContext, leaseTab } from "../Browsing.ts";
import { pageSurface } from "../pages/PageSurface.ts";
import type { PageStopped, Tab } from "../pages/Tab.ts";
import { tabs } from "../pages/Tabs.ts";

const LOAD_MS = 30_000;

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

/** To the browser a forbidden redirect is only a broken connection, so the rules are asked. */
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

export const openTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "open",
    displayName: "Open a web page",
    description: "Opens an address in a new page, or in the given one, and shows it.",
    annotations: { ...ACTS, destructiveHint: false },
    input: Schema.Struct({ url: WebAddress, page: Schema.optionalKey(Schema.String) }),
    handler: Effect.fnUntraced(function* ({ url, page }, call) {
      yield* unlessStopped(browsing.stopFile);
      const refusal = browsing.contexts.refusal(new URL(url));
      if (refusal !== undefined) return yield* refuse(refusal);
      const tab =
        page === undefined
          ? yield* (yield* call.use(tabs)).open(yield* leaseContext(browsing, call), browsing)
          : yield* leaseTab(browsing, call, page);
      if (tab.dialog !== undefined)
        return yield* refuse(`A dialog is open in page ${tab.id}. Answer it first`);
      tab.sight.discard();
      const line = { kind: "open", ...(yield* navigate(tab, url, browsing)) };
      if (line.status === "unmet" && page === undefined)
        yield* Effect.ignore(tab.run(() => tab.page.close()));
      if (line.status === "unmet" || line.status === "unknown") return report([line]);

      // An application may draw itself only once it has loaded.
      const surface = pageSurface(tab, { ...browsing, ...call });
      const read = yield* poll(
        Effect.result(surface.read(false)),
        (seen) => (Result.isFailure(seen) ? seen.failure.isGone : seen.success.front.length > 1),
        DEFAULT_TIMEOUT_MS,
      );
      if (Result.isSuccess(read))
        return report([line], yield* tab.sight.show(surface, read.success, {}));
      const { reason, isLost } = read.failure;
      return report([
        { ...line, status: isLost === true ? "unknown" : "sent-unconfirmed", note: reason },
      ]);
    }, Effect.scoped),
  });
