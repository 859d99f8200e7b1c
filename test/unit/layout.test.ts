import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path/posix";
import { expect, test } from "vitest";
import { IMPLEMENTATION } from "../../src/protocol/Mcp.ts";
import { inProject } from "../support/Workspace.ts";

// Each may import from itself and from those after it.
const LEVELS = [
  ["index.ts", "cursor.ts", "server.ts"],
  ["launch.ts"],
  ["cli.ts", "worker.ts"],
  ["commands/"],
  ["layers/"],
  ["services/doctor/", "services/dashboard/"],
  ["services/daemon/", "services/http/"],
  ["services/control/", "services/lend/", "services/cursor/"],
  ["services/gateway/", "services/configured/"],
  ["services/journal/", "services/telemetry/", "services/pins/"],
  ["services/desktop/", "services/browser/"],
  ["services/verify/"],
  ["services/mcp/", "services/code/"],
  ["services/remote/"],
  ["services/config/", "services/rpc/"],
  ["services/runtime/"],
  ["native/"],
  ["actor/"],
  ["protocol/"],
];

const sources = readdirSync(inProject("src"), { recursive: true })
  .filter((path) => path.endsWith(".ts"))
  .map((path) => {
    const text = readFileSync(inProject(`src/${path}`), "utf8");
    return {
      path,
      text,
      imports: Array.from(text.matchAll(/(?:from |import\()"([^"]+)"/g), (match) => match[1]),
    };
  });

const partOf = (path) => LEVELS.flat().find((part) => path.startsWith(part));
const levelOf = (path) => LEVELS.findIndex((parts) => parts.includes(partOf(path)));
const filesThat = (predicate) => sources.filter(predicate).map(({ path }) => path);
const importing =
  (pattern) =>
  ({ imports }) =>
    imports.some((name) => pattern.test(name));

test("imports run downward", () => {
  expect(filesThat(({ path }) => partOf(path) === undefined)).toEqual([]);
  const upward = sources.flatMap(({ path, imports }) =>
    imports
      .filter((name) => name.startsWith("."))
      .map((name) => join(dirname(path), name))
      .filter((target) => partOf(target) !== partOf(path) && levelOf(target) <= levelOf(path))
      .map((target) => `${path} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test("only native/ starts processes, and protocol/ does no I/O", () => {
  expect(
    new Set(filesThat(importing(/child_process|cross-spawn|effect\/process/)).map(partOf)),
  ).toEqual(new Set(["native/"]));
  expect(filesThat(importing(/^node:(?!crypto$)/)).map(partOf)).not.toContain("protocol/");
});

test("only the entry points run effects, handle signals and exit", () => {
  expect(filesThat(({ text }) => /Effect\.run[A-Z]|process\.(on|once|exit)\(/.test(text))).toEqual([
    "cli.ts",
    "worker.ts",
  ]);
});

test("Effect is imported module by module, because its index loads all of it", () => {
  expect(filesThat(importing(/^(effect|effect\/cli)$/))).toEqual([]);
});

test("belay gives the package's version", () => {
  expect(IMPLEMENTATION.version).toBe(
    JSON.parse(readFileSync(inProject("package.json"), "utf8")).version,
  );
});
