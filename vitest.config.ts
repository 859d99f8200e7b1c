import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // A raised run count takes as long as it takes.
    testTimeout: process.env.BELAY_TEST_RUNS ? 0 : 90_000,
    // Several tests measure time, so they get the machine to themselves.
    fileParallelism: false,
    expect: { poll: { timeout: 15_000, interval: 25 } },
  },
});
