import type { Delivery } from "../../../protocol/Errors.ts";
import { clip } from "../../../internal/Format.ts";

const LONGEST_ARGUMENTS = 100;
const MOST_LINES = 20;

interface Entry {
  readonly tool: string;
  readonly args: string;
  /** `unknown` until more is known. */
  outcome: Delivery | "failed";
}

const HEADINGS = {
  unknown: "Unknown, so check before repeating them",
  completed: "Completed",
  failed: "Completed with an error",
  "not-sent": "Not sent",
};

/** Every call of a script, so that one that fails is not simply run again. */
export class Ledger {
  readonly #entries: Array<Entry> = [];

  get size(): number {
    return this.#entries.length;
  }

  get hasUnknown(): boolean {
    return this.#entries.some(({ outcome }) => outcome === "unknown");
  }

  get delivery(): Delivery {
    if (this.hasUnknown) return "unknown";
    return this.#entries.every(({ outcome }) => outcome === "not-sent") ? "not-sent" : "completed";
  }

  /** Gives the function that records its outcome. */
  add(tool: string, args: string): (outcome: Entry["outcome"]) => void {
    // A slice of a string would keep all of it in memory.
    const entry: Entry = {
      tool,
      args: Buffer.from(clip(args, LONGEST_ARGUMENTS)).toString(),
      outcome: "unknown",
    };
    this.#entries.push(entry);
    return (outcome) => (entry.outcome = outcome);
  }

  /** Calls are numbered in the order in which they were made. Of many, the latest are named. */
  describe(): string {
    const sections = Object.entries(HEADINGS).flatMap(([outcome, heading]) => {
      const calls = [...this.#entries.entries()].filter(([, entry]) => entry.outcome === outcome);
      const earlier = calls.slice(0, outcome === "unknown" ? 0 : -MOST_LINES).map(([at]) => at + 1);
      const lines = calls
        .slice(earlier.length)
        .map(([at, { tool, args }]) => `${at + 1}. ${tool}(${args})`);
      return calls.length === 0
        ? []
        : [`${heading}:`, ...(earlier.length > 0 ? [`Calls ${asRanges(earlier)}`] : []), ...lines];
    });
    return sections.length === 0 ? "It made no calls." : sections.join("\n");
  }
}

/** `1-3, 7`. */
const asRanges = (numbers: ReadonlyArray<number>): string =>
  numbers
    .map((number, at) => {
      const [follows, isFollowed] = [
        numbers[at - 1] === number - 1,
        numbers[at + 1] === number + 1,
      ];
      return follows ? (isFollowed ? "" : `-${number}`) : `, ${number}`;
    })
    .join("")
    .slice(2);
