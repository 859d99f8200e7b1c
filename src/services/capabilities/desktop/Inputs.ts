import type { Point } from "../../../protocol/Elements.ts";
import type { Button, Input } from "../../../protocol/Worker.ts";
import type { Chord } from "../steps/Chord.ts";

export type Inputs = ReadonlyArray<Input>;

/** The moves per drag segment. Toolkits begin a drag only after several. */
const MOTIONS = 8;

export const moveTo = (to: Point | undefined): Inputs =>
  to === undefined ? [] : [{ _tag: "Move", to }];

export const holdingKeys = (keys: Chord, during: Inputs = []): Inputs => [
  ...keys.map((key) => ({ _tag: "Key", key, isDown: true }) as const),
  ...during,
  ...keys.toReversed().map((key) => ({ _tag: "Key", key, isDown: false }) as const),
];

const holdingButton = (button: Button, during: Inputs = []): Inputs => [
  { _tag: "Button", button, isDown: true },
  ...during,
  { _tag: "Button", button, isDown: false },
];

export const clicking = (button: Button, count: number): Inputs =>
  Array.from({ length: count }, () => holdingButton(button)).flat();

export const dragging = (button: Button, path: ReadonlyArray<Point>): Inputs => {
  const motions = path.slice(1).flatMap((to, index) => {
    const from = path[index] ?? to;
    const count = path.length > 2 ? 1 : MOTIONS;
    return Array.from({ length: count }, (_, motion): Inputs => {
      const along = (start: number, end: number): number =>
        Math.round(start + ((end - start) * (motion + 1)) / count);
      return [
        { _tag: "Wait", ms: 15 },
        ...moveTo({ x: along(from.x, to.x), y: along(from.y, to.y) }),
      ];
    }).flat();
  });
  return [...moveTo(path[0]), ...holdingButton(button, [...motions, { _tag: "Wait", ms: 50 }])];
};
