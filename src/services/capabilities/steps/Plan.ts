import * as Result from "effect/Result";
import type { Point } from "../../../protocol/Elements.ts";
import { aimAt, planMenu, type Planned, planSelect, type Setting } from "./Choosing.ts";
import { parseChord } from "./Chord.ts";
import { findTarget } from "./Matching.ts";
import type { Node } from "./Node.ts";
import { nameNode, quote, word } from "./Quoting.ts";
import { isPoint, menuPath, type Selector, type Step } from "./Step.ts";
import { type Aim, Gesture } from "./Surface.ts";

/** Resolves a step, whose fields have been checked against its kind, on a fresh reading. */
export const plan = (step: Step, setting: Setting): Planned => {
  if (step.kind === "menu") return planMenu(menuPath(step.path ?? ""), setting);
  if (step.kind !== "select")
    return Result.map(gestureOf(step, setting), (gesture) => ({ gesture }));
  const list = findTarget(setting.reading.front, step.selector ?? {}, setting.refs);
  return Result.flatMap(list, (node) => planSelect(node, step.option ?? "", setting));
};

const gestureOf = (step: Step, setting: Setting): Result.Result<Gesture, string> =>
  Result.gen(function* () {
    const target = (selector: Selector = {}): Result.Result<Node, string> =>
      findTarget(setting.reading.front, selector, setting.refs);
    const aim = (
      place: Point | Selector | undefined = step.point ?? step.selector,
    ): Result.Result<Aim, string> =>
      isPoint(place)
        ? Result.map(setting.locate(step.screenshotId ?? "", place), (point) => ({ point }))
        : Result.flatMap(target(place), (node) => aimAt(node, setting.method));
    const { button = "left", count = 1, scrollX: x = 0, scrollY: y = 0 } = step;

    switch (step.kind) {
      case "click":
        return Gesture.Click({ ...(yield* aim()), button, count });
      case "setValue":
        return Gesture.SetValue({ node: yield* target(step.selector), value: step.value ?? "" });
      case "typeText":
        return Gesture.Type({ node: yield* target(step.focus), text: step.text ?? "" });
      case "key":
        return Gesture.Key({ chord: yield* parseChord(step.key ?? "") });
      case "scroll":
        return Gesture.Scroll({ ...(yield* aim()), x, y });
      case "hover":
        return Gesture.Hover(yield* aim());
      case "upload":
        return Gesture.Upload({ node: yield* target(step.selector), files: step.files ?? [] });
      case "dialog":
        return Gesture.Answer({ accepts: step.accept === true, text: step.text });
      case "back":
        return Gesture.Back();
      case "drag":
        return Gesture.Drag({ from: yield* aim(step.from), to: yield* aim(step.to) });
      case "secondary": {
        const [node, action] = [yield* target(step.selector), step.action ?? ""];
        if (node.actions.includes(action)) return Gesture.Secondary({ node, action });
        const listed = node.actions.map(word).join(", ") || "none";
        return yield* Result.fail(
          `The ${nameNode(node)} has no action ${quote(action)}. It has ${listed}`,
        );
      }
      default:
        return yield* Result.fail(`A ${step.kind} has no gesture`);
    }
  });
