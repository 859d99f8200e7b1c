import * as Effect from "effect/Effect";
import type { Attempt } from "../Backend.ts";
import type { Server } from "./Server.ts";

const PROPERTY = "_BELAY_INPUT";
const KINDS = ["key", "button", "borrowed"] as const;
const MODE = { replace: 0, append: 2 };
const CARDINAL = 6;

export type Kind = (typeof KINDS)[number];

/**
 * A record on the root window of the keys and buttons that belay presses. Any worker can then release what
 * a dead one left down, without touching what the user holds.
 */
export interface Traces {
  readonly note: (kind: Kind, code: number) => Attempt<void>;
  readonly read: (kind: Kind) => Attempt<Array<number>>;
  readonly clear: (kinds: ReadonlyArray<Kind>) => Attempt<void>;
}

export const make = ({ atom, client, numbers, root }: Server): Traces => {
  const noted = new Set<number>();
  const kindOf = (entry: number): Kind | undefined => KINDS[entry >> 8];
  const write = (mode: number, entries: Array<number>): Attempt<void> =>
    Effect.map(atom(PROPERTY), (name) =>
      client.ChangeProperty(mode, root, name, CARDINAL, 32, entries),
    );
  return {
    note: Effect.fnUntraced(function* (kind, code) {
      const entry = (KINDS.indexOf(kind) << 8) | code;
      if (!noted.has(entry)) yield* write(MODE.append, [entry]);
      noted.add(entry);
    }),
    read: (kind) =>
      Effect.map(numbers(root, PROPERTY), (entries) =>
        [...new Set(entries)].filter((entry) => kindOf(entry) === kind).map((entry) => entry & 255),
      ),
    clear: Effect.fnUntraced(function* (kinds) {
      noted.clear();
      const entries = yield* numbers(root, PROPERTY);
      const kept = entries.filter((entry) => !kinds.some((kind) => kind === kindOf(entry)));
      if (kept.length < entries.length) yield* write(MODE.replace, kept);
    }),
  };
};
