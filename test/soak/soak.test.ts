import { expect, test } from "vitest";
import { soak } from "./Soak.mjs";

test("a short soak keeps every guarantee", { timeout: 480_000 }, async () => {
  const seed = process.env.BELAY_TEST_SEED ?? "belay";
  const { verdicts } = await soak({ seed, calls: 3000, seconds: 300, sessions: 6, stretches: 2 });
  expect(Object.entries(verdicts).filter(([, against]) => against.length > 0)).toEqual([]);
});
