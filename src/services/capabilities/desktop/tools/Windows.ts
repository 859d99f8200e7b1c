import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Window } from "../../../../protocol/Worker.ts";
import type { ToolDefinition } from "../../code/Tool.ts";
import { Looking } from "../../steps/ObservationState.ts";
import { poll } from "../../steps/Poll.ts";
import { quote } from "../../steps/Quoting.ts";
import { refuse, unlessStopped, type Verdict } from "../../steps/Report.ts";
import { ACTS, READS, report, verifiedTool } from "../../steps/Tooling.ts";
import { Binding, toReading } from "../Binding.ts";
import { type DesktopContext, desktopSession, WindowName } from "../DesktopSession.ts";
import { asEnding, asRefusal, describeError } from "../Failures.ts";
import { DesktopTiming } from "../Timing.ts";
import { familyOf, filterWindows, identityOf, listWindows, nameWindow } from "../Windows.ts";
import { settleFocus, windowSurface } from "../WindowSurface.ts";

export const windowsTool = ({ ask }: DesktopContext): ToolDefinition =>
  verifiedTool({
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

export const lookTool = ({ ask }: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "look",
    displayName: "Look at a window",
    description:
      "Reads a window's elements, or takes its picture, without raising it and even when it is covered. Binds it for act.",
    annotations: READS,
    input: Schema.Struct({ window: WindowName, ...Looking }),
    handler: Effect.fnUntraced(function* ({ window, ...looking }, { use }) {
      const own = yield* use(desktopSession);
      const { binding, observations } = yield* own.bind(ask, window);
      const reading = yield* binding.read(ask, false).pipe(
        // The picture of an application that hangs is still worth having.
        Effect.catchIf(
          ({ isGone }) => looking.mode === "image" && !isGone,
          () => Effect.succeed(toReading(binding.front, { elements: [], isComplete: false })),
        ),
        Effect.mapError(({ reason }) => refuse(reason)),
      );
      return report([], yield* observations.show(windowSurface(ask, binding), reading, looking));
    }),
  });

export const launchTool = ({ ask, stopFile, env }: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "launch",
    displayName: "Open an application",
    description:
      "Opens an application, folder, document or settings page, by name or path. It takes no arguments.",
    annotations: { ...ACTS, destructiveHint: false },
    input: Schema.Struct({ app: Schema.NonEmptyString }),
    handler: Effect.fnUntraced(function* ({ app }, { use, cwd }) {
      yield* unlessStopped(stopFile);
      const own = yield* use(desktopSession);
      own.bindTo(undefined);
      const { windows, foreground } = yield* Effect.mapError(
        ask("launch", { app, cwd, env }),
        asEnding,
      );
      const proven = windows.find(({ proof }) => proof !== "candidate");
      if (proven !== undefined)
        own.bindTo(
          new Binding(
            windows.map(({ window }) => window),
            proven.window,
          ),
        );
      const verdict: Verdict =
        proven === undefined
          ? {
              status: "sent-unconfirmed",
              note: "It was started, and no new window is known to be its own",
            }
          : { status: "opened" };
      return report(
        [{ kind: "launch", foreground, ...verdict }],
        ...windows.map(
          ({ window, proof }) =>
            `${nameWindow(window)}, pid ${window.pid}, ${proof === "candidate" ? "only a candidate" : `proof: ${proof}`}`,
        ),
      );
    }),
  });

const judgeClosing = (
  window: Window,
  before: ReadonlyArray<Window>,
  now: ReadonlyArray<Window>,
): Verdict => {
  const family = familyOf(now, window.id);
  const prompt = now.find(
    (each) =>
      !before.some(({ id }) => id === each.id) &&
      (family.includes(each) || each.pid === window.pid),
  );
  if (prompt !== undefined)
    return { status: "prompted", note: `It asks something in ${nameWindow(prompt)}. Look at that` };
  return family.length === 0
    ? { status: "completed" }
    : { status: "sent-unconfirmed", note: "It is still open" };
};

export const windowTool = ({ ask, stopFile }: DesktopContext): ToolDefinition =>
  verifiedTool({
    name: "window",
    displayName: "Close a window",
    description: "Asks a window to close, once. If it asks about saving, its dialog is left open.",
    annotations: ACTS,
    input: Schema.Struct({ action: Schema.Literal("close"), window: WindowName }),
    kind: ({ action }) => action,
    handler: Effect.fnUntraced(function* ({ window: name }, { use }) {
      yield* unlessStopped(stopFile);
      const own = yield* use(desktopSession);
      const { binding } = yield* own.bind(ask, name);
      own.discard();
      if (name === undefined)
        yield* Effect.mapError(binding.locate(ask), ({ reason }) => refuse(reason));
      const window = binding.front;
      const { windows: before } = yield* Effect.mapError(ask("windows", {}), asRefusal);
      const acted = yield* Effect.mapError(ask("close", { window: identityOf(window) }), asEnding);
      const readBack = Effect.match(ask("windows", {}), {
        onSuccess: ({ windows }) => judgeClosing(window, before, windows),
        onFailure: (error): Verdict => ({ status: "sent-unconfirmed", note: describeError(error) }),
      });
      const waitMs = Duration.toMillis((yield* DesktopTiming).closeWindow);
      const verdict = yield* poll(readBack, ({ status }) => status !== "sent-unconfirmed", waitMs);
      return report(
        [{ kind: "close", ...verdict, foreground: yield* settleFocus(ask, window.pid, acted) }],
        verdict.status === "completed" ? `Closed ${nameWindow(window)}.` : undefined,
      );
    }),
  });
