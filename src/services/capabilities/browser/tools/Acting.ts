import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { asEscape } from "../../../../protocol/json/JsonText.ts";
import type { ToolDefinition } from "../../code/Tool.ts";
import { actOn } from "../../steps/Engine.ts";
import { quote } from "../../steps/Quoting.ts";
import { unlessStopped } from "../../steps/Report.ts";
import { batchOf, cssIn, PageStep } from "../../steps/Step.ts";
import { ACTS, guardFor, report, verifiedTool } from "../../steps/Tooling.ts";
import { type Browsing, leaseTab, PageHandle } from "../Browsing.ts";
import { prepare } from "../pages/Driving.ts";
import { pageSurface } from "../pages/PageSurface.ts";
import { tabs } from "../pages/Tabs.ts";

export const actTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "act",
    displayName: "Act on a page",
    description: [
      "Runs steps on a page, and says whether each worked: ✓ verified; = already so; ~ may have had an effect; ✗ failed.",
      "Fields by kind: click, hover selector|point; setValue selector, value; typeText focus, text; key key (ctrl+a);",
      "select selector, option; menu path (A > B); scroll selector|point, scrollX, scrollY; drag from, to (selectors or points); upload selector, files;",
      "dialog accept, text?; back; wait. Points need their screenshotId. A selector is a ref, or exact role, name and automationId, or css.",
      "expect is what the step should make true, and is needed for each step of a batch.",
    ].join(" "),
    annotations: ACTS,
    input: Schema.Struct({ page: PageHandle, steps: batchOf(PageStep) }),
    kind: ({ steps }) => steps[0]?.kind ?? "act",
    handler: Effect.fnUntraced(function* ({ page, steps }, call) {
      const { stopFile, patterns } = browsing;
      yield* unlessStopped(stopFile);
      const tab = yield* leaseTab(browsing, call, page);
      const { lines, shown } = yield* actOn(
        tab.observations,
        yield* tab.observations.spend,
        steps,
        {
          stopFile,
          surface: pageSurface(tab, { stopFile, cwd: call.cwd }, [
            ...new Set(steps.flatMap(cssIn)),
          ]),
          guard: guardFor(patterns, (yield* call.use(tabs)).confirmations, call),
        },
      );
      // A page has one technique, which is not worth a word on each line.
      return report(
        lines.map((line) => ({ ...line, technique: undefined })),
        ...shown,
      );
    }, Effect.scoped),
  });

const SHOWN_CHARACTERS = 16_000;
const PATIENCE_MS = 30_000;

/** Serialises a result inside the page, so that only what is shown has to leave it. */
const AS_TEXT = `async function (most) {
  const value = await (typeof this === "function" ? this() : this);
  const text = JSON.stringify(value, (_key, part) =>
    typeof part === "bigint" ? String(part) : part instanceof Element ? part.cloneNode().outerHTML : part);
  return text?.length > most ? text.slice(0, most) + "…(" + (text.length - most) + " more)" : text;
}`;

export const evaluateTool = (browsing: Browsing): ToolDefinition =>
  verifiedTool({
    name: "evaluate",
    displayName: "Run a script in a page",
    description: "Runs JavaScript in a page, and gives its last value as JSON. It may await.",
    annotations: ACTS,
    input: Schema.Struct({ page: PageHandle, script: Schema.NonEmptyString }),
    handler: Effect.fnUntraced(function* ({ page, script }, call) {
      yield* unlessStopped(browsing.stopFile);
      const tab = yield* leaseTab(browsing, call, page);
      const session = yield* prepare(tab, () => tab.session());
      const run = async (): Promise<{
        readonly thrown?: string | undefined;
        readonly text?: unknown;
      }> => {
        const objectGroup = "evaluate";
        const ran = await session.send("Runtime.evaluate", {
          expression: script,
          replMode: true,
          objectGroup,
          timeout: PATIENCE_MS,
        });
        const { objectId } = ran.result;
        const { result, exceptionDetails } =
          objectId === undefined || ran.exceptionDetails
            ? ran
            : await session.send("Runtime.callFunctionOn", {
                objectId,
                functionDeclaration: AS_TEXT,
                arguments: [{ value: SHOWN_CHARACTERS }],
                awaitPromise: true,
              });
        session.send("Runtime.releaseObjectGroup", { objectGroup }).catch(() => {});
        if (exceptionDetails) return { thrown: result.description ?? String(result.value) };
        const { value, unserializableValue } = result;
        if (objectId !== undefined) return { text: value };
        return {
          text:
            typeof value === "string"
              ? quote(value, SHOWN_CHARACTERS)
              : (unserializableValue ?? value),
        };
      };
      const outcome = yield* Effect.result(tab.run(run, PATIENCE_MS));
      const kind = "evaluate";
      if (Result.isFailure(outcome)) {
        const { kind: how, reason } = outcome.failure;
        const note = how === "busy" ? "The script has not ended" : reason;
        return report([{ kind, note, status: how === "dialog" ? "prompted" : "unknown" }]);
      }
      const { thrown, text } = outcome.success;
      return thrown === undefined
        ? report(
            [{ kind, status: "completed" }],
            `Value: ${String(text).replace(/[\p{Cc}\u2028\u2029]/gu, asEscape)}`,
          )
        : report([{ kind, status: "unmet", note: `It threw ${quote(thrown, 1000)}` }]);
    }, Effect.scoped),
  });
