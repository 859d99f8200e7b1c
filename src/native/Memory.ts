import { execFile } from "node:child_process";
import * as Effect from "effect/Effect";

/** The resident bytes of each process group. Empty where there is no ps. */
export const memoryByGroup: Effect.Effect<ReadonlyMap<number, number>> = Effect.callback(
  (resume) => {
    execFile(
      "ps",
      ["-A", "-o", "pgid=,rss="],
      { timeout: 5000, maxBuffer: 2 ** 24 },
      (error, table) => {
        const bytes = new Map<number, number>();
        for (const [, group, kibibytes] of error ? [] : table.matchAll(/(\d+) +(\d+)/g)) {
          bytes.set(Number(group), (bytes.get(Number(group)) ?? 0) + Number(kibibytes) * 1024);
        }
        resume(Effect.succeed(bytes));
      },
    );
  },
);
