import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { contains, type Point } from "../../protocol/Elements.ts";
import type { Foreground, ResultOf, Technique } from "../../protocol/Worker.ts";
import { Gesture, targetOf } from "../verify/Gesture.ts";
import { is, type Node, type Reading } from "../verify/Node.ts";
import { nameNode } from "../verify/Quoting.ts";
import { refuse, StepEnded } from "../verify/Report.ts";
import type { Surface } from "../verify/Surface.ts";
import type { Binding } from "./Binding.ts";
import { asEnding } from "./Failures.ts";
import { clicking, dragging, holdingKeys, type Inputs, moveTo } from "./Inputs.ts";
import type { Screenshot } from "./Sight.ts";
import { identityOf } from "./Windows.ts";
import type { Ask } from "./Worker.ts";

type Possible<A> = Result.Result<A, string>;

const inBackground = (gesture: Gesture): Technique | undefined =>
  Gesture.$match(gesture, {
    Click: (): Technique => ({ _tag: "Press" }),
    SetValue: ({ value }): Technique => ({ _tag: "SetValue", value }),
    Type: ({ text }): Technique => ({ _tag: "InsertText", text }),
    Select: ({ option }): Technique => ({ _tag: "Select", option: option.handle }),
    Secondary: ({ action }): Technique => ({ _tag: "Action", action }),
    Scroll: ({ x, y }): Technique => ({ _tag: "Scroll", x, y }),
    Key: () => undefined,
    Drag: () => undefined,
  });

const retyping = (node: Node, text: string): Possible<Inputs> => {
  if (!is(node, "editable")) return Result.fail(`The ${nameNode(node)} takes no value`);
  const selectAll = holdingKeys([process.platform === "darwin" ? "Super_L" : "Control_L", "a"]);
  return Result.succeed([
    ...selectAll,
    ...(text === "" ? holdingKeys(["BackSpace"]) : [{ _tag: "Text", text } as const]),
  ]);
};

const withDevices = (gesture: Gesture): Possible<Inputs> => {
  const none = Result.fail("The application does not let this be done");
  return Gesture.$match(gesture, {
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
    Drag: ({ from, to }) => Result.succeed(dragging("left", [from, to])),
    Select: () => none,
    Secondary: () => none,
  });
};

/** A key may only leave a password field. */
export const refusePassword = (
  gesture: Gesture,
  { front }: Reading,
): Effect.Effect<void, StepEnded> => {
  const isTyped =
    (gesture._tag === "Key" && !/^(Tab|Escape)$/.test(gesture.chord.at(-1) ?? "")) ||
    (gesture._tag === "Type" && gesture.node === undefined);
  const reached = isTyped ? front.filter((node) => is(node, "focused")) : [targetOf(gesture)];
  return reached.some((node) => node !== undefined && is(node, "password"))
    ? Effect.fail(refuse("This is a password field. Ask the user to fill it in"))
    : Effect.void;
};

/** An application may take the focus well after an action, as when it opens a dialog. */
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

/** A bound window, for one call. `screenshot` is that of the observation which the call spends. */
export const windowSurface = (
  ask: Ask,
  binding: Binding,
  screenshot: Screenshot | undefined,
): Surface => {
  let acted: Partial<ResultOf<"perform">> = {};

  const locate = (screenshotId: string, { x, y }: Point): Possible<Point> => {
    if (screenshot?.id !== screenshotId)
      return Result.fail(
        'That screenshot is not the latest observation\'s. Look again with mode "image"',
      );
    const { window, width, height, scale } = screenshot;
    const { id, bounds } = binding.front;
    if (
      id !== window.id ||
      bounds.width !== window.bounds.width ||
      bounds.height !== window.bounds.height
    )
      return Result.fail("The window is no longer as in that screenshot. Look again");
    return contains({ x: 0, y: 0, width, height }, { x, y })
      ? Result.succeed({ x: Math.floor(x * scale), y: Math.floor(y * scale) })
      : Result.fail(`The point is outside the screenshot, which is ${width} by ${height}`);
  };

  const send: Surface["send"] = Effect.fnUntraced(function* (gesture, means, reading) {
    yield* refusePassword(gesture, reading);
    const window = identityOf(binding.front);
    const handle = targetOf(gesture)?.handle;
    const technique = means === "background" ? inBackground(gesture) : undefined;
    if (technique !== undefined && handle !== undefined) {
      acted = yield* Effect.mapError(ask("perform", { window, handle, technique }), asEnding);
      return;
    }
    if (means === "background")
      return yield* new StepEnded({ status: "refused", isNotApplicable: true });
    const inputs = yield* Effect.mapError(Effect.fromResult(withDevices(gesture)), refuse);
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
    locate,
    send,
    settle,
    hasBackground: ({ kind, point, button = "left", count = 1 }) =>
      kind !== "key" && kind !== "drag" && point === undefined && button === "left" && count === 1,
  };
};
