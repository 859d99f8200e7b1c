import * as Result from "effect/Result";
import { contains, type Point } from "../../protocol/Elements.ts";
import type { Capture } from "../../protocol/Worker.ts";

export interface Screenshot extends Omit<Capture, "png"> {
  readonly id: string;
  /** The surface's when the picture was taken. */
  readonly geometry: string;
}

/** Where a point of the latest observation's picture is on the surface, as that is now. */
export const locate = (
  screenshot: Screenshot | undefined,
  geometry: string,
  screenshotId: string,
  { x, y }: Point,
): Result.Result<Point, string> => {
  if (screenshot?.id !== screenshotId)
    return Result.fail(
      'That screenshot is not the latest observation\'s. Look again with mode "image"',
    );
  const { width, height, scale } = screenshot;
  if (geometry !== screenshot.geometry)
    return Result.fail("That screenshot is out of date. Look again");
  return contains({ x: 0, y: 0, width, height }, { x, y })
    ? Result.succeed({ x: Math.floor(x * scale), y: Math.floor(y * scale) })
    : Result.fail(`The point is outside the screenshot, which is ${width} by ${height}`);
};
