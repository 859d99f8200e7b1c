import { describe, expect, test } from "vitest";
import { inProject, printedUrl, Workspace } from "../support/Workspace.ts";
import { documentedExceptions, documentedRows } from "./Documented.ts";
import { LEGACY, MODERN, runSuite } from "./Suite.ts";

const TOKEN = "a-token-for-the-suite";

const startFixture = (workspace) =>
  printedUrl(
    workspace.spawn(["--http"], {
      command: [process.execPath, inProject("test/conformance/fixture/main.mjs")],
    }),
  );

const runAgainst = (workspace, revision, url, env) =>
  runSuite(workspace, "server", revision, ["--url", url, "--timeout", "15000"], env);

const directly = async (revision) => {
  const workspace = new Workspace();
  return runAgainst(workspace, revision, await startFixture(workspace));
};

const throughBelay = async (revision, upstream) => {
  const workspace = new Workspace();
  const url = await startFixture(workspace);
  // For an older server belay asks the client for its roots first, and most scenarios give no answer.
  const roots = !(revision === MODERN && upstream === LEGACY);
  workspace.configure({
    mcpServers: { fixture: { url, revision: upstream, toolPrefix: "", roots } },
  });
  workspace.env.BELAY_TOKEN = TOKEN;
  const served = await printedUrl(workspace.spawn(["serve", "--http", "--port", "0", "--json"]));
  return runAgainst(workspace, revision, served, { SUITE_BEARER_TOKEN: TOKEN });
};

describe.each([LEGACY, MODERN])("the suite of %s", (suite) => {
  let baseline;
  const direct = () => (baseline ??= directly(suite));

  test("finds no fault with the fixture", async () => {
    expect(Object.fromEntries((await direct()).faults)).toEqual({});
  });

  test.each([LEGACY, MODERN])(
    "passes the same checks through belay, which speaks %s to the fixture",
    async (upstream) => {
      const { passed } = await direct();
      const proxied = await throughBelay(suite, upstream);
      const lost = new Set([
        ...passed.filter((check) => !proxied.passed.includes(check)),
        ...proxied.faults.keys(),
      ]);
      const excepted = documentedExceptions("Exceptions as a server", suite, upstream);

      const unexpected = [...lost]
        .filter((check) => !excepted.includes(check))
        .map((check) => `${check} (${proxied.faults.get(check) ?? "not reached"})`);
      expect.soft(unexpected).toEqual([]);
      const stale = excepted.filter((check) => !lost.has(check));
      expect.soft(stale, "exceptions that are no longer needed").toEqual([]);
      const kept = passed.filter((check) => !lost.has(check));
      expect(documentedRows("belay as a server")).toContainEqual(
        [suite, upstream, passed.length, kept.length].map(String),
      );
    },
  );
});
