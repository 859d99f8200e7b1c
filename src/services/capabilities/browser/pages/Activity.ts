import * as Effect from "effect/Effect";
import type { Page, Request } from "playwright-core";
import { keepNewest } from "../../../../internal/Collections.ts";
import { poll } from "../../steps/Poll.ts";
import { quote, word } from "../../steps/Quoting.ts";

/** A form that is sent by GET puts its password into the address. */
export const withoutPasswords = (url: string): string =>
  url
    .replace(/^(\w+:\/\/[^/:@?#]*):[^/?#]*@/, "$1@")
    .replace(/([?&#][^=&#?]{0,60}(?:password|passwd|pwd)[^=&#?]{0,60}=|[?&#]pass=)[^&#]+/gi, "$1…");

/** A query may hold a key. */
export const withoutQuery = (url: string): string =>
  url.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//");

const KEPT_ENTRIES = 50;
const ENTRY_LENGTH = 250;

/** Keeps a page's last console messages and failed requests, and gives them as lines. */
export const keepLogs = (page: Page): (() => ReadonlyArray<string>) => {
  const entries: Array<string> = [];
  let dropped = 0;
  const add = (kind: string, text: string): void => {
    if (entries.push(`${word(kind)} ${quote(text, ENTRY_LENGTH)}`) <= KEPT_ENTRIES) return;
    entries.shift();
    dropped++;
  };

  page.on("console", (message) => {
    add(message.type(), message.text());
    // Or the page could never free what it has logged.
    for (const argument of message.args()) argument.dispose().catch(() => {});
  });
  page.on("pageerror", ({ message }) => add("uncaught", message));
  const failed = (why: unknown, request: Request): void =>
    add("failed", `${String(why)} ${request.method()} ${withoutQuery(request.url())}`);
  page.on("requestfailed", (request) => failed(request.failure()?.errorText, request));
  page.on("response", (reply) => reply.status() >= 400 && failed(reply.status(), reply.request()));
  return () => (dropped === 0 ? entries : [`${dropped} earlier entries were dropped.`, ...entries]);
};

const KEPT_REQUESTS = 500;
/** The request types that a script waits for before it renders. */
const AWAITED = /^(fetch|xhr|script|document)$/;
/** Time for a script to render a response. */
const DRAWING_MS = 30;

interface Entry {
  readonly number: number;
  readonly method: string;
  readonly address: string;
  readonly type: string;
  status?: number;
  /** How the request ended, once it has. */
  ending?: string;
}

/** A page's latest requests. */
export class Requests {
  count = 0;
  readonly #entries = new Map<number, Entry>();
  readonly #byRequest = new WeakMap<Request, Entry>();

  constructor(page: Page) {
    page.on("request", (request) => {
      const entry = {
        number: ++this.count,
        method: request.method(),
        address: withoutQuery(request.url()).slice(0, 300),
        type: request.resourceType(),
      };
      this.#byRequest.set(request, entry);
      keepNewest(this.#entries.set(entry.number, entry), KEPT_REQUESTS);
    });
    const note = (request: Request, news: Partial<Entry>): unknown =>
      Object.assign(this.#byRequest.get(request) ?? {}, news);
    page.on("response", (response) => note(response.request(), { status: response.status() }));
    page.on("requestfinished", (request) =>
      note(request, { ending: `${Math.max(0, Math.round(request.timing().responseEnd))} ms` }),
    );
    page.on("requestfailed", (request) =>
      note(request, { ending: quote(request.failure()?.errorText ?? "") }),
    );
  }

  get lines(): ReadonlyArray<string> {
    return Array.from(
      this.#entries.values(),
      ({ method, address, type, status = "-", ending = "pending" }) =>
        `${word(method)} ${quote(address, 300)} ${status} ${word(type)} ${ending}`,
    );
  }

  /** Waits for the answers to what scripts have asked since the count was `earlier`, and says whether any was due. */
  awaitSince(earlier: number, timeoutMs: number): Effect.Effect<boolean> {
    const isDue = Effect.sync(() =>
      [...this.#entries.values()].some(
        ({ number, type, status, ending }) =>
          // The body of a fetch may be a stream, or never be read.
          number > earlier &&
          AWAITED.test(type) &&
          ending === undefined &&
          (type !== "fetch" || status === undefined),
      ),
    );
    return Effect.tap(isDue, (wasDue) =>
      wasDue
        ? Effect.andThen(
            poll(isDue, (still) => !still, timeoutMs),
            Effect.sleep(DRAWING_MS),
          )
        : Effect.void,
    );
  }
}
