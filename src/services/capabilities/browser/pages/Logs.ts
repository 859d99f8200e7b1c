import type { Page, Request } from "playwright-core";
import { quote, word } from "../../steps/Quoting.ts";
import { withoutQuery } from "./Addresses.ts";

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
