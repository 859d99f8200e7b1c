import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type { CDPSession, Dialog, FileChooser, Page, Request } from "playwright-core";
import { describeCause, formatMillis } from "../../../../internal/Format.ts";
import type { PackedTree } from "../../../../protocol/Page.ts";
import { type Node, type Reading, Refs } from "../../steps/Node.ts";
import { ObservationState } from "../../steps/ObservationState.ts";
import { keepLogs, Requests } from "./Activity.ts";
import type { Download } from "./Downloads.ts";
import { Frames } from "./Frames.ts";

/** How long a page that has a good reason for its silence is waited for. */
const EXCUSED_MS = 500;

/**
 * `dialog`: the page waits for an answer to one. `busy`: it waits for something else. `closed`: it has
 * gone by itself. `lost`: it has crashed or hung. `failed`: Playwright gave an error.
 */
export class PageStopped extends Data.TaggedError("PageStopped")<{
  readonly kind: "dialog" | "busy" | "closed" | "lost" | "failed";
  readonly reason: string;
}> {}

/** Playwright's error message without the call's name and log. */
const describeFailure = (error: unknown): string =>
  (describeCause(error).split("\n")[0] ?? "").replace(/^[\w.]+: /, "").slice(0, 300);

/** One page of a session. */
export class Tab {
  readonly id: string;
  readonly page: Page;
  readonly frames: Frames;
  readonly observations: ObservationState;
  readonly logs: () => ReadonlyArray<string>;
  readonly requests: Requests;
  readonly downloads: Array<Download> = [];
  readonly popups: Array<Tab> = [];
  /** The last reading of the page. There can be no newer one while a dialog is open. */
  lastReading: Reading | undefined;
  unready: PackedTree["unready"];
  /** The single-line field that was last typed into, until the next click. */
  typedInto: Node | undefined;
  dialog: Dialog | undefined;
  chooser: FileChooser | undefined;
  readonly #hangMs: number;
  readonly #asking: () => Tab | undefined;
  readonly #isInterrupted = Latch.makeUnsafe(false);
  #ending: PageStopped | undefined;
  #navigation: Request | undefined;
  #session: Promise<CDPSession> | undefined;

  /** `asking` gives the session's page that has a dialog open, if there is one. */
  constructor(id: string, page: Page, refs: Refs, hangMs: number, asking: () => Tab | undefined) {
    this.id = id;
    this.page = page;
    this.observations = new ObservationState(refs);
    this.#hangMs = hangMs;
    this.#asking = asking;
    this.frames = new Frames(page);
    this.logs = keepLogs(page);
    this.requests = new Requests(page);
    page.on("dialog", (dialog) => {
      this.dialog = dialog;
      this.#isInterrupted.openUnsafe();
    });
    page.on("filechooser", (chooser) => (this.chooser = chooser));
    page.on("crash", () => this.#lose("has crashed"));
    page.on("close", () => {
      const isBrowserGone = page.context().browser()?.isConnected() === false;
      this.#end(
        isBrowserGone ? "lost" : "closed",
        isBrowserGone ? "ended with its browser" : "has closed",
      );
    });
    page.on("request", (request) => {
      if (request.isNavigationRequest() && request.frame() === page.mainFrame())
        this.#navigation = request;
    });
    const arrived = (request: Request): void => {
      if (request === this.#navigation) this.#navigation = undefined;
    };
    page.on("requestfinished", arrived).on("requestfailed", arrived);
    page.on("framenavigated", (frame) => {
      if (frame !== page.mainFrame()) return;
      this.#navigation = undefined;
      this.dismissed();
    });
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  /** A DevTools session, for what Playwright's API lacks. */
  session(): Promise<CDPSession> {
    return (this.#session ??= this.page.context().newCDPSession(this.page));
  }

  /** Whether the dialog is being answered, or has gone with its document. */
  dismissed(): void {
    this.dialog = undefined;
    if (!this.hasEnded) this.#isInterrupted.closeUnsafe();
  }

  /** Waits for one thing that Playwright does, unless the page stops first. One that hangs is closed. */
  run<A>(work: () => Promise<A>, patienceMs?: number): Effect.Effect<A, PageStopped> {
    const interruption = (): PageStopped | undefined =>
      this.#ending ??
      (this.dialog &&
        new PageStopped({
          kind: "dialog",
          reason: `A dialog is open in page ${this.id}. Answer it first`,
        }));
    const done = Effect.tryPromise({
      try: work,
      catch: (error) =>
        interruption() ?? new PageStopped({ kind: "failed", reason: describeFailure(error) }),
    });
    const interrupted = Effect.flatMap(this.#isInterrupted.await, () => {
      const stopped = interruption();
      return stopped === undefined ? Effect.never : Effect.fail(stopped);
    });
    return Effect.suspend(() => {
      const stopped = interruption();
      if (stopped !== undefined) return Effect.fail(stopped);
      const silence =
        patienceMs === undefined
          ? this.#silence
          : Effect.delay(Effect.fail(this.#busy("is still loading")), patienceMs);
      return Effect.raceAllFirst([done, interrupted, silence]);
    });
  }

  readonly #silence: Effect.Effect<never, PageStopped> = Effect.gen({ self: this }, function* () {
    for (let waitedMs = 0; waitedMs < this.#hangMs; waitedMs += EXCUSED_MS) {
      yield* Effect.sleep(EXCUSED_MS);
      // Pages of one site share a thread, and the browser holds messages back during a navigation.
      const asking = this.#asking();
      if (asking !== undefined)
        return yield* this.#busy(`may be waiting for the dialog in page ${asking.id}`);
      if (this.#navigation !== undefined) return yield* this.#busy("is still loading");
    }
    return yield* this.#lose(`answered nothing for ${formatMillis(this.#hangMs)}, and was closed`);
  });

  #busy(what: string): PageStopped {
    return new PageStopped({ kind: "busy", reason: `Page ${this.id} ${what}` });
  }

  #end(kind: PageStopped["kind"], what: string): PageStopped {
    this.#ending ??= new PageStopped({ kind, reason: `Page ${this.id} ${what}` });
    this.#isInterrupted.openUnsafe();
    return this.#ending;
  }

  #lose(what: string): PageStopped {
    const ending = this.#end("lost", what);
    this.page.close().catch(() => {});
    return ending;
  }
}
