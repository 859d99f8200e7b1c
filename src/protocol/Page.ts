// What belay asks of the script that it runs in each frame. It imports nothing, since it runs in pages too.

export interface Spot {
  readonly x: number;
  readonly y: number;
}

/** An element, in few bytes: a long table has ten thousand. The id lasts as long as its document. */
export type PackedElement = [
  id: number,
  depth: number,
  role: string,
  name: string,
  rest?: {
    automationId?: string;
    description?: string;
    value?: string;
    states?: Array<string>;
    bounds?: Spot & { width: number; height: number };
  },
];

export interface PackedTree {
  readonly elements: ReadonlyArray<PackedElement>;
  readonly isComplete: boolean;
}

/** Why nothing was done. `isStale`: the element has gone or moved, and a new reading may find it. */
export interface Obstacle {
  readonly obstacle: string;
  readonly isStale?: boolean;
}

/** Stands in Markdown for the frame with the id that follows it. */
export const FRAME_MARK = "\u0000";

export interface PageAgent {
  /** A `PackedTree` as JSON, which crosses to belay several times faster than an object. */
  readonly read: (withBounds: boolean) => string;
  readonly markdown: (id: number) => string;
  readonly idOf: (element: unknown) => number;
  readonly element: (id: number) => unknown;
  /** Scrolls an element into view, and finds a point at which a click reaches it and nothing within it. */
  readonly aim: (id: number) => Spot | Obstacle;
  /** Where a point in one of this document's frames is in this document, unless something covers it. */
  readonly lift: (frame: { readonly id: number; readonly spot: Spot }) => Spot | Obstacle;
  /** Focuses a field, with all of its text selected or with the caret at its end. */
  readonly focus: (field: {
    readonly id: number;
    readonly replacement?: string;
  }) => "type" | "assign" | Obstacle;
  /** For what takes no keys: a date, a range, a colour, an option. */
  readonly assign: (field: { readonly id: number; readonly value?: string }) => true | Obstacle;
  readonly kindOf: (id: number) => "option" | "file" | "files" | "other" | Obstacle;
}
