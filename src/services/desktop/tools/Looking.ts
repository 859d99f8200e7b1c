import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ToolDefinition } from "../../code/Tool.ts";
import { quote } from "../../verify/Quoting.ts";
import { refuse } from "../../verify/Report.ts";
import { Refresh } from "../../verify/Step.ts";
import { toReading } from "../Binding.ts";
import { type Desk, desktopTool, READS, report, WindowName } from "../Desk.ts";
import { asRefusal } from "../Failures.ts";
import { sight } from "../Sight.ts";
import { filterWindows, listWindows } from "../Windows.ts";

export const windowsTool = ({ ask }: Desk): ToolDefinition =>
  desktopTool({
    name: "windows",
    displayName: "List windows",
    description: "Lists the open windows, the topmost first.",
    annotations: READS,
    input: Schema.Struct({
      filter: Schema.optionalKey(Schema.String.annotate({ description: "Part of a title or app" })),
    }),
    handler: ({ filter = "" }) =>
      ask("windows", {}).pipe(
        Effect.mapBoth({
          onFailure: asRefusal,
          onSuccess: ({ windows }) =>
            report(
              [],
              listWindows(filterWindows(windows, filter)) ||
                (filter ? `No window matches ${quote(filter)}.` : "No window is open."),
            ),
        }),
      ),
  });

export const lookTool = ({ ask }: Desk): ToolDefinition =>
  desktopTool({
    name: "look",
    displayName: "Look at a window",
    description:
      "Reads a window's elements, or takes its picture, without raising it and even when it is covered. Binds it for act.",
    annotations: READS,
    input: Schema.Struct({
      window: WindowName,
      mode: Schema.optionalKey(Refresh),
      query: Schema.optionalKey(
        Schema.String.annotate({ description: "Only elements with this text, hidden ones too" }),
      ),
      cursor: Schema.optionalKey(Schema.String.check(Schema.isPattern(/^\d{1,9}$/))),
    }),
    handler: Effect.fnUntraced(function* ({ window, mode = "text", query, cursor }, { use }) {
      const own = yield* use(sight);
      const binding = yield* own.bind(ask, window);
      const reading = yield* binding.read(ask, false).pipe(
        // The picture of an application that hangs is still worth having.
        Effect.catchIf(
          ({ isGone }) => mode === "image" && !isGone,
          () => Effect.succeed(toReading(binding.front, { elements: [], isComplete: false })),
        ),
        Effect.mapError(({ reason }) => refuse(reason)),
      );
      return report(
        [],
        yield* own.show(ask, binding, reading, { mode, query, start: Number(cursor ?? 0) }),
      );
    }),
  });
