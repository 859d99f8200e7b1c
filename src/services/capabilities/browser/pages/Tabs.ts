import type * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import type { BrowserContext, Page } from "playwright-core";
import { sessionResource } from "../../../runtime/SessionResources.ts";
import type { ConfirmationTokens } from "../../steps/Guard.ts";
import { Refs } from "../../steps/Node.ts";
import { quote } from "../../steps/Quoting.ts";
import { refuse, type StepEnded } from "../../steps/Report.ts";
import { UserTabs } from "../chromium/UserTabs.ts";
import { type Budget, type Download, keepDownload } from "./Downloads.ts";
import { Tab } from "./Tab.ts";

const MAX_PAGES = 32;
const KEPT_DOWNLOADS = 50;
const NEW_PAGE_MS = 10_000;

export interface Settings {
  readonly hangMs: number;
  readonly downloadFolder: string;
  readonly maxDownloadBytes: number;
}

const keepLast = <A>(list: Array<A>, item: A, most: number): void => {
  if (list.push(item) > most) list.shift();
};

/** Playwright waits for ever for a page whose process dies as it starts. One that comes late is closed. */
const newPage = (
  context: BrowserContext,
): Effect.Effect<Page, Cause.UnknownError | Cause.TimeoutError> =>
  Effect.timeout(
    Effect.tryPromise(async (signal) => {
      const page = await context.newPage();
      if (signal.aborted) await page.close();
      return page;
    }),
    NEW_PAGE_MS,
  );

/** A session's pages. */
class Tabs {
  readonly confirmations: ConfirmationTokens = new Map();
  readonly downloads: Array<Download> = [];
  readonly #byPage = new Map<Page, Tab>();
  readonly #watched = new WeakSet<BrowserContext>();
  readonly #refs = new Refs([]);
  /** Tabs, least recently used first. */
  readonly #used = new Set<Tab>();
  readonly #budget: Budget = { usedBytes: 0, maxBytes: 0 };
  #lastNumber = 0;

  get all(): ReadonlyArray<Tab> {
    return [...this.#byPage.values()].filter(({ hasEnded }) => !hasEnded);
  }

  open(context: BrowserContext, settings: Settings): Effect.Effect<Tab, StepEnded> {
    if (this.all.length >= MAX_PAGES)
      return refuse(
        `This session has ${MAX_PAGES} pages. Close some, or give a "page" to use again`,
      );
    this.#watch(context, settings);
    return Effect.mapBoth(Effect.retry(newPage(context), { times: 1 }), {
      onFailure: () => refuse("The browser could not open a page. Try again"),
      onSuccess: (page) => this.#use(this.#adopt(page, settings)),
    });
  }

  /** Takes up one of the tabs that the user has open. */
  attach(context: BrowserContext, id: string, settings: Settings): Effect.Effect<Tab, StepEnded> {
    this.#watch(context, settings);
    return Effect.tryPromise(async () => UserTabs.of.get(context)?.attach(context, id)).pipe(
      Effect.timeout(NEW_PAGE_MS),
      Effect.mapError(() =>
        refuse(`Tab ${quote(id)} does not answer. It may be asleep, or show a dialog`),
      ),
      Effect.flatMap((page) =>
        page === undefined
          ? refuse(`There is no page ${quote(id)}. "pages" lists them`)
          : Effect.succeed(this.#use(this.#adopt(page, settings))),
      ),
    );
  }

  #watch(context: BrowserContext, settings: Settings): void {
    this.#budget.maxBytes = settings.maxDownloadBytes;
    if (!this.#watched.has(context)) context.on("page", (page) => void this.#adopt(page, settings));
    this.#watched.add(context);
  }

  /** Finds a page by id. With no id, it is the one opened or named last. */
  find(id: string | undefined): Effect.Effect<Tab, StepEnded> {
    const tab =
      id === undefined
        ? [...this.#used].findLast(({ hasEnded }) => !hasEnded)
        : this.all.find((each) => each.id === id);
    if (tab !== undefined) return Effect.succeed(this.#use(tab));
    const open = this.all.map((each) => each.id).join(", ");
    const lack = id === undefined ? "No page is in use" : `There is no page ${quote(id)}`;
    return refuse(
      `${lack}. ${open ? `Name one of ${open}` : "Open one: pages end when the browser has been idle"}`,
    );
  }

  #use(tab: Tab): Tab {
    this.#used.delete(tab);
    this.#used.add(tab);
    return tab;
  }

  #adopt(page: Page, settings: Settings): Tab {
    const { hangMs, downloadFolder } = settings;
    const known = this.#byPage.get(page);
    if (known !== undefined) return known;
    const asking = (): Tab | undefined => this.all.find(({ dialog }) => dialog !== undefined);
    const tab = new Tab(`p${++this.#lastNumber}`, page, this.#refs, hangMs, asking);
    this.#byPage.set(page, tab);
    page.on("close", () => this.#byPage.delete(page) && this.#used.delete(tab));
    page.on("popup", (popup) => keepLast(tab.popups, this.#adopt(popup, settings), MAX_PAGES));
    page.on("download", (started) => {
      const download = keepDownload(started, downloadFolder, this.#budget);
      for (const list of [tab.downloads, this.downloads]) keepLast(list, download, KEPT_DOWNLOADS);
    });
    // Only a page that opens pop-ups without end gets here.
    if (this.all.length > MAX_PAGES) page.close().catch(() => {});
    return tab;
  }
}

// One for every configuration, so that pages last from one command to the next. They close with their context.
export const tabs = sessionResource("browser pages", () => Effect.sync(() => new Tabs()));
