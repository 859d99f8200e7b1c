import { defineConfig } from "vitest/config";

// No test may write to the keychain of whoever runs it.
process.env.BELAY_KEYCHAIN = "off";

export default defineConfig({
  test: {
    include: ["test/real/**/*.test.ts"],
    globalSetup: "test/real/install.mjs",
    // A test starts each of its servers a dozen times, and some of those start a browser.
    testTimeout: 600_000,
    hookTimeout: 120_000,
    maxWorkers: 1,
    onConsoleLog: (log) => !log.includes("server does not advertise"),
    expect: { poll: { timeout: 20_000, interval: 50 } },
  },
});
