import type { Bounds, Element, State } from "../../../protocol/Elements.ts";
import type { Technique } from "../../../protocol/Worker.ts";

type Arguments<Tag extends Technique["_tag"]> = Extract<Technique, { readonly _tag: Tag }>;

/** An element of a window, with the ways to act on it. Those throw, for `attempt`. */
export interface Part extends Pick<
  Element,
  "handle" | "role" | "name" | "value" | "automationId" | "description"
> {
  readonly states: Partial<Record<State, boolean>>;
  /** On the screen. */
  readonly bounds: Bounds | undefined;
  readonly children: () => Iterable<Part>;
  readonly press?: (() => void) | undefined;
  readonly setValue?: ((value: string) => void) | undefined;
  readonly insertText?: ((text: string) => void) | undefined;
  /** Makes it the chosen one of its list. */
  readonly select?: (() => void) | undefined;
  readonly scroll?: ((by: Arguments<"Scroll">) => void) | undefined;
  readonly focus?: (() => void) | undefined;
}

export const MAX_TEXT = 64 * 1024;
