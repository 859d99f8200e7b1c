import type { Bounds } from "../../protocol/Elements.ts";
import type { Picture } from "./Png.ts";

export const overlap = (one: Bounds, other: Bounds): Bounds | undefined => {
  const x = Math.max(one.x, other.x);
  const y = Math.max(one.y, other.y);
  const width = Math.min(one.x + one.width, other.x + other.width) - x;
  const height = Math.min(one.y + one.height, other.y + other.height) - y;
  return width > 0 && height > 0 ? { x, y, width, height } : undefined;
};

/** A picture, and where it is on the screen. */
export type Layer = Picture & Bounds;

/** Draws `layer` on `base`, or black if it has no picture. */
export const paint = (base: Layer, layer: Bounds & { readonly data?: Uint8Array }): void => {
  const part = overlap(base, layer);
  if (!part) return;
  const offset = (of: Bounds, y: number): number => ((y - of.y) * of.width + part.x - of.x) * 4;
  for (let y = part.y; y < part.y + part.height; y++) {
    const [from, to] = [offset(layer, y), offset(base, y)];
    if (layer.data) base.data.set(layer.data.subarray(from, from + part.width * 4), to);
    else base.data.fill(0, to, to + part.width * 4);
  }
};
