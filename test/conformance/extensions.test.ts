import { expect, test } from "vitest";
import { inProject, printedUrl, Workspace } from "../support/Workspace.ts";
import { documentedRows } from "./Documented.ts";
import { MODERN, runSuite } from "./Suite.ts";

const TOKEN = "a-token-for-the-suite";

// The suite skips tasks-status-notifications for every server.
const SCENARIOS = {
  Tasks: [
    "lifecycle",
    "capability-negotiation",
    "wire-fields",
    "request-state-removal",
    "mrtr-input",
    "request-headers",
    "dispatch-and-envelope",
    "required-task-error",
    "mrtr-composition",
  ].map((name) => `tasks-${name}`),
  Skills: ["enumeration", "manifest", "directory"].map((name) => `sep-2640-skills-${name}`),
};

test.each(Object.keys(SCENARIOS))(
  "what passes of %s directly passes through belay",
  async (extension) => {
    const workspace = new Workspace();
    const command = [process.execPath, inProject("test/fixtures/extensions.mjs")];
    const url = await printedUrl(workspace.spawn(["--http"], { command }));
    workspace.configure({ mcpServers: { fixture: { url, toolPrefix: "" } } });
    workspace.env.BELAY_TOKEN = TOKEN;
    const served = await printedUrl(workspace.spawn(["serve", "--http", "--port", "0", "--json"]));
    const runAll = async (target) => {
      const all = { passed: [], faults: [] };
      for (const scenario of SCENARIOS[extension]) {
        const { passed, faults } = await runSuite(
          workspace,
          "server",
          MODERN,
          ["--url", target],
          { SUITE_BEARER_TOKEN: TOKEN },
          scenario,
        );
        all.passed.push(...passed);
        all.faults.push(...faults);
      }
      return all;
    };
    const [direct, proxied] = await Promise.all([runAll(url), runAll(served)]);
    expect.soft(direct.faults).toEqual([]);
    expect.soft(proxied).toEqual(direct);
    expect(documentedRows("Extensions")).toContainEqual(
      [extension, SCENARIOS[extension].length, direct.passed.length, proxied.passed.length].map(
        String,
      ),
    );
  },
  120_000,
);
