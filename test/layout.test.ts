import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path/posix";
import { expect, test } from "vitest";
import { IMPLEMENTATION } from "../src/protocol/Mcp.ts";
import { inProject } from "./support/Workspace.ts";

const REGISTRY = "services/capabilities/BuiltIns.ts";
// Any other folder there.
const BUILT_IN = "services/capabilities/";

// Each may import from itself and from those after it.
const LEVELS = [
  ["index.ts", "cursor.ts", "server.ts"],
  ["launch.ts"],
  ["cli.ts", "worker.ts"],
  ["cli/"],
  ["layers/"],
  ["services/operations/doctor/", "services/operations/dashboard/"],
  ["services/gateway/cluster/"],
  ["services/gateway/daemon/", "services/gateway/http/"],
  [
    "services/operations/control/",
    "services/integrations/lending/",
    "services/integrations/cursor/",
  ],
  ["services/gateway/", "services/views/"],
  ["services/observers/", "services/access/"],
  [REGISTRY],
  [BUILT_IN],
  ["services/capabilities/steps/"],
  ["services/capabilities/mcp/", "services/capabilities/code/"],
  ["services/config/", "services/rpc/"],
  ["services/runtime/"],
  ["native/"],
  ["actor/"],
  ["protocol/"],
  ["internal/"],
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

const PARTS = LEVELS.flat().toSorted((one, other) => other.length - one.length);
const partOf = (path) => PARTS.find((part) => path.startsWith(part));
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
  expect(upward).toEqual([`services/config/Registry.ts imports ${REGISTRY}`]);
});

test("the core names no built-in capability", () => {
  const isOwn = (path, target) => path.split("/", 3).join() === target.split("/", 3).join();
  const namesOne = ({ path, imports }) =>
    imports
      .map((name) => join(dirname(path), name))
      .some(
        (target) => partOf(target) === BUILT_IN && target.endsWith(".ts") && !isOwn(path, target),
      );
  expect(filesThat(namesOne)).toEqual([
    "index.ts",
    "layers/Timing.ts",
    REGISTRY,
    // Cursor's protocol has the desktop's actions in it.
    "services/integrations/cursor/DesktopExecs.ts",
  ]);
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
    // It has the text of a program that runs in the sandbox.
    "native/sandbox/Bubblewrap.ts",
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
