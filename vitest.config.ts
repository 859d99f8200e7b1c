import { defineConfig } from "vitest/config";

// With this set, each of the thousands of Nodes that the tests start would first load every root certificate.
delete process.env.NODE_EXTRA_CA_CERTS;

// No test may write to the keychain of whoever runs it.
process.env.BELAY_KEYCHAIN = "off";

/** The suites that need no tool of Linux's. */
const PORTABLE = [
  "test/e2e/{cli,control,daemon,editing,edits,leaks,lost-state,streams,profiles}.test.ts",
  "test/services/observers/journal/*.test.ts",
  "test/{protocol,windows}/*.test.ts",
];

export default defineConfig({
  test: {
    include: process.platform === "linux" ? ["test/**/*.test.ts"] : PORTABLE,
    // They install their servers first, and run as `npm run test:real`.
    exclude: ["test/real/**"],
    globalSetup: "test/support/packages.mjs",
    // A raised run count takes as long as it takes.
    testTimeout: process.env.BELAY_TEST_RUNS ? 0 : 180_000,
    // Most tests wait for real processes. More files at once would make them miss belay's own deadlines.
    maxWorkers: 2,
    expect: { poll: { timeout: 15_000, interval: 25 } },
  },
});
