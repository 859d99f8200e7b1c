import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { inProject } from "../support/Workspace.ts";

const PACKAGE = inProject("node_modules/@modelcontextprotocol/conformance");
const PRELOAD = pathToFileURL(inProject("test/conformance/suite/preload.mjs")).href;

export const LEGACY = "2025-11-25";
export const MODERN = "2026-07-28";

/** The scenarios of a revision's requirement set for one role, with those of the extensions that belay has. */
export const scenariosOf = (role, revision) => {
  const file = readFileSync(join(PACKAGE, "requirements", `${revision}.yaml`), "utf8");
  const [, required] = new RegExp(`^${role}:\\n((?:  - .+\\n)+)`, "m").exec(file);
  const unscored = [...file.matchAll(/- scenario: (.+)\s+leg: (.+)\s+reason: (.+)/g)]
    .filter(
      ([, name, leg, reason]) =>
        leg === role && (reason !== "extension" || name.includes("client-credentials")),
    )
    .map(([, scenario]) => scenario);
  return [...required.match(/(?<=- ).+/g), ...unscored];
};

const readReports = (folder) =>
  new Map(
    readdirSync(folder, { recursive: true })
      .filter((path) => basename(path) === "checks.json")
      .map((path) => [
        dirname(path).replace(/-\d{4}-\d\d-\d\dT.*/, ""),
        JSON.parse(readFileSync(join(folder, path), "utf8")),
      ]),
  );

/**
 * Runs one requirement set, or `only` one scenario, and gives what became of each check, by
 * `scenario: id`. A check that is made several times has passed only if none of them went wrong.
 */
export const runSuite = async (workspace, role, revision, flags, env = {}, only = undefined) => {
  const folder = mkdtempSync(workspace.path("results-"));
  const choice = only ? ["--scenario", only] : ["--requirements", revision];
  const { stderr } = await workspace.run([role, ...choice, "--output-dir", folder, ...flags], {
    command: [process.execPath, "--import", PRELOAD, join(PACKAGE, "dist/index.js")],
    env: { ...workspace.env, ...env },
  });
  const reports = readReports(folder);
  const passed = new Set();
  const faults = new Map();
  for (const scenario of only ? [only] : scenariosOf(role, revision)) {
    const checks = reports.get(role === "server" ? `server-${scenario}` : scenario);
    expect(checks, `No report of ${scenario}. ${stderr.slice(-2000)}`).toBeDefined();
    for (const { id, status, errorMessage, description } of checks) {
      if (status === "SUCCESS") passed.add(`${scenario}: ${id}`);
      if (status === "FAILURE" || status === "WARNING")
        faults.set(`${scenario}: ${id}`, `${status}: ${errorMessage ?? description}`);
    }
  }
  return { passed: [...passed].filter((check) => !faults.has(check)), faults };
};
