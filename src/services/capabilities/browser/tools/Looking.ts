import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { ToolDefinition } from "../../code/Tool.ts";
import { findTarget } from "../../steps/Matching.ts";
import { is, type Reading } from "../../steps/Node.ts";
import { Looking } from "../../steps/ObservationState.ts";
import { poll } from "../../steps/Poll.ts";
import { orRefuse, type StepEnded, unlessStopped } from "../../steps/Report.ts";
import { cssOf, DEFAULT_TIMEOUT_MS, Selector } from "../../steps/Step.ts";
import { READS, report, verifiedTool } from "../../steps/Tooling.ts";
import { asEnding, type Browsing, leaseTab, PageHandle } from "../Browsing.ts";
import { pageSurface } from "../pages/PageSurface.ts";
import { asUnreadable, readTab } from "../pages/Readings.ts";
import type { Tab } from "../pages/Tab.ts";
import { revealCode } from "../pages/Typing.ts";

const READ_CHARACTERS = 16_000;
const LISTED_REQUESTS = 50;

/** Escapes page text, so that no line can pass for a step's report or move a terminal's cursor. */
const defused = (text: string): string =>
  text
    .replace(/\r\n?|[\v\f\u0085\u2028\u2029]/g, "\n")
    .replace(/(?![\n\t])[\p{Cc}\p{Cs}]/gu, "")
    .replace(/^(?=[\t\p{Zs}\p{Cf}\p{M}]*[✓✔=~✗✘])[ \t]*/gmu, "$&\\");

/** Moves a cut off a surrogate pair, which would otherwise lose that character. */
const cutAt = (text: string, index: number): number =>
  Math.min((text.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index, text.length);

/** Reads a page, retrying briefly if it is between two documents. */
const readSoon = (tab: Tab, selector?: Selector): Effect.Effect<Reading, StepEnded> =>
  Effect.flatMap(
    poll(
      Effect.result(readTab(tab, false, cssOf(selector))),
      (seen) => Result.isSuccess(seen) || seen.failure.isGone,
      DEFAULT_TIMEOUT_MS,
    ),
    (seen) => Effect.mapError(Effect.fromResult(seen), asEnding),
  );

export const lookTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "look",
    displayName: "Look at a page",
    description: "Reads a page's elements, or takes its picture.",
    annotations: READS,
    input: Schema.Struct({ page: PageHandle, ...Looking }),
    handler: Effect.fnUntraced(function* ({ page, ...looking }, call) {
      const tab = yield* leaseTab(browsing, call, page);
      const surface = pageSurface(tab, { ...browsing, ...call });
      return report([], yield* tab.observations.show(surface, yield* readSoon(tab), looking));
    }, Effect.scoped),
  });

export const readTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "read",
    displayName: "Read a page",
    description: "Gives a page, or one element of it, as Markdown.",
    annotations: READS,
    input: Schema.Struct({
      page: PageHandle,
      selector: Schema.optionalKey(Selector),
      start: Schema.optionalKey(Schema.Natural),
    }),
    handler: Effect.fnUntraced(function* ({ page, selector, start = 0 }, call) {
      const tab = yield* leaseTab(browsing, call, page);
      const { front } = yield* readSoon(tab, selector);
      const root =
        selector === undefined
          ? front[0]
          : yield* orRefuse(findTarget(front, selector, tab.observations.refs));
      if (root !== undefined && is(root, "multiline") && root.value === undefined)
        yield* Effect.ignore(
          Effect.andThen(unlessStopped(browsing.stopFile), revealCode(tab, root)),
        );
      const whole = yield* tab
        .run(() => tab.frames.markdown(root?.handle ?? ""))
        .pipe(Effect.mapError((stopped) => asEnding(asUnreadable(stopped))));
      const end = cutAt(whole, start + READ_CHARACTERS);
      const text = defused(whole.slice(start, end));
      const rest = end < whole.length ? `, go on with "start": ${end}` : "";
      return report(
        [],
        `Text of page ${tab.id}, characters ${Math.min(start, end)} to ${end} of ${whole.length}${rest}:`,
        text,
      );
    }, Effect.scoped),
  });

export const logsTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "logs",
    displayName: "Show a page's logs",
    description: "Recent console messages and failed requests.",
    annotations: READS,
    input: Schema.Struct({ page: PageHandle }),
    handler: ({ page }, call) =>
      Effect.scoped(
        Effect.map(leaseTab(browsing, call, page), ({ id, logs }) =>
          report([], logs().join("\n") || `Page ${id} has logged nothing.`),
        ),
      ),
  });

export const requestsTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "requests",
    displayName: "List a page's requests",
    description: "A page's latest requests, with their statuses.",
    annotations: READS,
    input: Schema.Struct({ page: PageHandle, query: Schema.optionalKey(Schema.String) }),
    handler: Effect.fnUntraced(function* ({ page, query = "" }, call) {
      const { requests } = yield* leaseTab(browsing, call, page);
      const lines = requests.lines.filter((line) =>
        line.toLowerCase().includes(query.toLowerCase()),
      );
      const earlier = lines.length - LISTED_REQUESTS;
      return report(
        [],
        earlier > 0 ? `${earlier} earlier ones are left out: "query" finds them.` : undefined,
        lines.slice(-LISTED_REQUESTS).join("\n") || "There is no such request.",
      );
    }, Effect.scoped),
  });
