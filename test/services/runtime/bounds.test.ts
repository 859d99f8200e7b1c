import { Effect } from "effect";
import { it } from "@effect/vitest";
import { expect, test } from "vitest";
import { Belay, mcpServer } from "../../../src/index.ts";
import { nestsDeeperThan } from "../../../src/protocol/Json.ts";
import { hasTooManyAlternatives, matchesAnyOf } from "../../../src/internal/Globs.ts";
import { loadConfig } from "../../../src/services/config/Config.ts";
import { Workspace } from "../../support/Workspace.ts";

const DIGIT = "{0,1,2,3,4,5,6,7,8,9}";
const MOST = DIGIT.repeat(4);
const TOO_MANY = `s.{${MOST},x}`;

test.each([
  [MOST, "1234", false],
  [TOO_MANY, "s.x", true],
  [`{${MOST}{a,b}`, "{1234a", true],
  [`${MOST}\\{a,b\\}`, "1234{a,b}", false],
  [`${MOST}[{,}]`, "1234,", false],
  [MOST + "x".repeat(400), `1234${"x".repeat(400)}`, true],
  ["{a,".repeat(64) + "}".repeat(64), "a", false],
  ["{a,".repeat(65) + "}".repeat(65), "a", true],
])("a glob is refused just when it would miss its names (%#)", (glob, name, isRefused) => {
  expect(hasTooManyAlternatives(glob)).toBe(isRefused);
  expect(matchesAnyOf([glob])(name)).toBe(!isRefused);
});

test("such a glob is a fault of the configuration, wherever it stands", () => {
  const load = (content) => {
    const { configPath, folder } = new Workspace().configure(content);
    const folders = { config: folder, state: folder };
    return loadConfig({ named: configPath, folders, cwd: folder, environment: {} });
  };
  expect(load({ policy: [{ tools: TOO_MANY, action: "deny" }] }).failure.message).toMatch(
    /config.json:4: policy\[0\].tools: has too many alternatives/,
  );
  const { servers } = load({
    mcpServers: { s: { command: "x", excludeTools: [TOO_MANY] } },
    browser: { enabled: true, includeTools: [TOO_MANY] },
  }).success;
  expect(servers.get("s").failure).toMatch(/excludeTools\[0\]: has too many alternatives/);
  expect(servers.get("browser").failure).toMatch(/includeTools\[0\]: has too many alternatives/);
});

it.live.each([
  { capabilities: [], policy: [{ tools: TOO_MANY, action: "deny" }] },
  { capabilities: [mcpServer({ name: "s", command: "x", excludeTools: [TOO_MANY] })] },
])("such a glob keeps an app's layer from being built (%#)", (options) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(Effect.provide(Effect.void, Belay.layer(options)));
    expect(error._tag).toBe("InvalidDefinition");
    expect(error.message).toContain("has too many alternatives");
  }),
);

test("nesting is measured on every branch, at any depth, and in a value that holds itself", () => {
  const value = { shallow: [], deep: [1, { inner: [null] }], last: {} };
  expect([3, 4].map((depth) => nestsDeeperThan(value, depth))).toEqual([true, false]);
  expect(nestsDeeperThan("text", 0)).toBe(false);
  expect(nestsDeeperThan(JSON.parse("[".repeat(1e5) + "]".repeat(1e5)), 1e5)).toBe(false);
  const loop = [];
  loop.push(loop, loop);
  expect(nestsDeeperThan(loop, 256)).toBe(true);
});
