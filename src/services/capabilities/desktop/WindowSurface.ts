import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { isMac } from "../../../native/Platform.ts";
import type { Foreground, ResultOf, Technique } from "../../../protocol/Worker.ts";
import { is, type Node } from "../steps/Node.ts";
import { nameNode } from "../steps/Quoting.ts";
import { orRefuse, StepEnded } from "../steps/Report.ts";
import { Gesture, type Surface, targetOf } from "../steps/Surface.ts";
import type { Binding } from "./Binding.ts";
import { asEnding, describeError } from "./Failures.ts";
import { clicking, dragging, holdingKeys, type Inputs, moveTo } from "./Inputs.ts";
import { refusePassword } from "./Passwords.ts";
import { identityOf } from "./Windows.ts";
import type { Ask } from "./Worker.ts";

type Possible<A> = Result.Result<A, string>;

const none = (): undefined => undefined;

const impossible = (): Possible<Inputs> => Result.fail("The application does not let this be done");

const ofPages = <A>(answer: A): Record<"Hover" | "Upload" | "Answer" | "Back", A> => ({
  Hover: answer,
  Upload: answer,
  Answer: answer,
  Back: answer,
});

const inBackground = (gesture: Gesture): Technique | undefined =>
  Gesture.$match(gesture, {
    Click: (): Technique => ({ _tag: "Press" }),
    SetValue: ({ value }): Technique => ({ _tag: "SetValue", value }),
    Type: ({ text }): Technique => ({ _tag: "InsertText", text }),
    Select: ({ option }): Technique => ({ _tag: "Select", option: option.handle }),
    Secondary: ({ action }): Technique => ({ _tag: "Action", action }),
    Scroll: ({ x, y }): Technique => ({ _tag: "Scroll", x, y }),
    Key: none,
    Drag: none,
    ...ofPages(none),
  });

/** The keys that replace a cell's content. Delete removes the sheet's autocompletion. */
const entering = (text: string): Possible<Inputs> => {
  if (/[\t\r\n]/.test(text))
    return Result.fail("A cell takes one line. To fill several, use typeText");
  // Outside an entry Calc runs Delete later, so after a Return it would empty the next cell.
  if (text === "") return Result.succeed(holdingKeys(["Delete"]));
  return Result.succeed([
    { _tag: "Text", text },
    ...holdingKeys(["Delete"]),
    ...holdingKeys(["Return"]),
  ]);
};

const retyping = (node: Node, text: string): Possible<Inputs> => {
  if (!is(node, "editable")) return Result.fail(`The ${nameNode(node)} takes no value`);
  if (node.role === "cell") return entering(text);
  const selectAll = holdingKeys([isMac ? "Super_L" : "Control_L", "a"]);
  return Result.succeed([
    ...selectAll,
    ...(text === "" ? holdingKeys(["BackSpace"]) : [{ _tag: "Text", text } as const]),
  ]);
};

const withDevices = (gesture: Gesture): Possible<Inputs> =>
  Gesture.$match(gesture, {
    Click: ({ point, button, count }): Possible<Inputs> =>
      Result.succeed([...moveTo(point), ...clicking(button, count)]),
    SetValue: ({ node, value }) => retyping(node, value),
    Type: ({ node, text }): Possible<Inputs> =>
      node?.role === "textbox" && !is(node, "editable")
        ? Result.fail(`The ${nameNode(node)} is read-only`)
        : Result.succeed([{ _tag: "Text", text }]),
    Key: ({ chord }) => Result.succeed(holdingKeys(chord)),
    Scroll: ({ point, x, y }): Possible<Inputs> =>
      Result.succeed([...moveTo(point), { _tag: "Wheel", x, y }]),
    Drag: ({ from, to }) =>
      from.point && to.point
        ? Result.succeed(dragging("left", [from.point, to.point]))
        : impossible(),
    Select: impossible,
    Secondary: impossible,
    ...ofPages(impossible),
  });

/** Gives the focus back once more, since an application may take it late, as when it opens a dialog. */
export const settleFocus = (
  ask: Ask,
  pid: number,
  { foreground, userWindowId }: Partial<ResultOf<"perform">>,
): Effect.Effect<Foreground | undefined> =>
  userWindowId === undefined || foreground === "kept-by-user"
    ? Effect.succeed(foreground)
    : Effect.match(ask("restore", { pid, userWindowId }), {
        onSuccess: (later) => (later.foreground === "not-taken" ? foreground : later.foreground),
        onFailure: () => foreground,
      });

/** A bound window, for one call. */
export const windowSurface = (ask: Ask, binding: Binding): Surface => {
  let acted: Partial<ResultOf<"perform">> = {};

  const send: Surface["send"] = Effect.fnUntraced(function* (gesture, method, reading) {
    yield* refusePassword(gesture, method, reading);
    const window = identityOf(binding.front);
    const target = targetOf(gesture);
    // The window itself takes only real input, which goes where its focus is.
    const handle = target?.parent === undefined ? undefined : target.handle;
    const technique = method === "background" ? inBackground(gesture) : undefined;
    if (technique !== undefined && handle !== undefined) {
      acted = yield* Effect.mapError(ask("perform", { window, handle, technique }), asEnding);
      return;
    }
    if (method === "background")
      return yield* new StepEnded({ status: "refused", isNotApplicable: true });
    const inputs = yield* orRefuse(withDevices(gesture));
    const focus = gesture._tag === "Type" || gesture._tag === "SetValue" ? handle : undefined;
    acted = yield* Effect.mapError(ask("input", { window, focus, inputs }), (error) =>
      asEnding(error, inputs),
    );
  });

  const settle = Effect.suspend(() => {
    const last = acted;
    acted = {};
    return settleFocus(ask, binding.front.pid, last);
  });

  return {
    read: (withBounds) => binding.read(ask, withBounds),
    capture: Effect.mapError(
      Effect.suspend(() => ask("capture", { window: identityOf(binding.front) })),
      (error) => ({ reason: describeError(error) }),
    ),
    geometry: () =>
      [binding.front.id, binding.front.bounds.width, binding.front.bounds.height].join(),
    send,
    settle,
    hasBackground: ({ kind, point, button = "left", count = 1 }) =>
      kind !== "key" && kind !== "drag" && point === undefined && button === "left" && count === 1,
  };
};
