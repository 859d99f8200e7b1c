import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ToolDefinition } from "../../code/Tool.ts";
import { quote } from "../../steps/Quoting.ts";
import { unlessStopped } from "../../steps/Report.ts";
import { ACTS, report, verifiedTool } from "../../steps/Tooling.ts";
import { type Browsing, leaseContext, leaseTab, PageHandle } from "../Browsing.ts";
import { UserTabs } from "../chromium/UserTabs.ts";
import { withoutPasswords, withoutQuery } from "../pages/Activity.ts";
import type { Download } from "../pages/Downloads.ts";
import type { Tab } from "../pages/Tab.ts";
import { tabs } from "../pages/Tabs.ts";

const TITLE_MS = 500;

const describeTab =
  (all: ReadonlyArray<Tab>) =>
  (tab: Tab): Effect.Effect<string> =>
    Effect.map(
      Effect.orElseSucceed(
        tab.run(() => tab.page.title(), TITLE_MS),
        () => "",
      ),
      (title) => {
        const opener = all.find(({ popups }) => popups.includes(tab));
        const notes = [opener && `, a pop-up of ${opener.id}`, tab.dialog && ", has a dialog open"];
        return `page ${tab.id} ${quote(title, 80)} ${quote(withoutPasswords(tab.page.url()))}${notes.filter(Boolean).join("")}`;
      },
    );

const describeDownload = ({ name, state, path }: Download): string =>
  `download ${quote(name)} ${path === undefined ? state : `saved as ${quote(path, 1000)}`}`;

export const pagesTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "pages",
    displayName: "List or close pages",
    description: "Lists pages, pop-ups and downloads, or closes a page.",
    annotations: { ...ACTS, openWorldHint: false },
    input: Schema.Struct({ action: Schema.Literals(["list", "close"]), page: PageHandle }),
    kind: ({ action }) => action,
    handler: Effect.fnUntraced(function* ({ action, page }, call) {
      if (action === "list") {
        const { all, downloads } = yield* call.use(tabs);
        const lines = yield* Effect.forEach(all, describeTab(all), { concurrency: "unbounded" });
        const context = browsing.isAttached ? yield* leaseContext(browsing, call) : undefined;
        const others = (context && UserTabs.of.get(context)?.others()) ?? [];
        const theirs = others.map(
          ({ id, title, url }) =>
            `page ${id} ${quote(title, 80)} ${quote(withoutQuery(url))}, the user's`,
        );
        return report(
          [],
          [...lines, ...theirs, ...downloads.map(describeDownload)].join("\n") ||
            "No page is open.",
        );
      }
      yield* unlessStopped(browsing.stopFile);
      const tab = yield* leaseTab(browsing, call, page);
      yield* Effect.ignore(
        Effect.timeout(
          Effect.tryPromise(() => tab.page.close()),
          browsing.hangMs,
        ),
      );
      return report([
        { kind: "close", status: tab.page.isClosed() ? "completed" : "sent-unconfirmed" },
      ]);
    }, Effect.scoped),
  });
