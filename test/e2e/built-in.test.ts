import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { inProject, Workspace } from "../support/Workspace.ts";

const GREETER = `
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { defineCapability } from "../code/CodeCapability.ts";
import { defineTool } from "../code/Tool.ts";
import { type BuiltIn, commonFields } from "../../config/BuiltIn.ts";

const settings = Schema.Struct({
  ...commonFields("greeter", "True lets agents greet."),
  greeting: Schema.String,
});

export const descriptor: BuiltIn<typeof settings.Type> = {
  name: "greeter",
  settings,
  make: ({ greeting, ...exposure }) =>
    defineCapability({
      ...exposure,
      name: "greeter",
      tools: [
        defineTool({
          name: "greet",
          description: "Greets",
          input: Schema.Struct({ name: Schema.String }),
          handler: ({ name }) => Effect.succeed(greeting + ", " + name),
        }),
      ],
    }),
  check: ({ greeting }, { ok, fault }) =>
    Effect.succeed([greeting ? ok("It has a greeting") : fault("It says nothing", "Set a greeting.")]),
};`;

const LOUD = `
import type { BuiltInMode } from "../../runtime/ToolMode.ts";

export const descriptor: BuiltInMode = {
  toolMode: "loud",
  summary: "they are called loudly",
  tool: { name: "shout", inputSchema: { type: "object" } },
  shows: "names",
  describe: ({ definition }) => definition.name.toUpperCase(),
  call: (view, { name }, options) => view.call({ tool: "greeter__greet", arguments: { name: String(name).toUpperCase() }, ...options }),
};`;

test("a built-in capability or a tool mode comes and goes with one folder and one line", async () => {
  const workspace = new Workspace();
  const copy = workspace.path("copy");
  for (const name of ["src", "scripts", "package.json", "tsconfig.json", "tsconfig.build.json"])
    cpSync(inProject(name), `${copy}/${name}`, { recursive: true });
  symlinkSync(inProject("node_modules"), `${copy}/node_modules`);

  const capabilities = `${copy}/src/services/capabilities`;
  mkdirSync(`${capabilities}/greeter`);
  writeFileSync(`${capabilities}/greeter/Greeter.ts`, GREETER);
  mkdirSync(`${capabilities}/loud`);
  writeFileSync(`${capabilities}/loud/Loud.ts`, LOUD);
  rmSync(`${capabilities}/scripts`, { recursive: true });
  const registry = `${capabilities}/BuiltIns.ts`;
  writeFileSync(
    registry,
    `${readFileSync(registry, "utf8").replace(/.*scripts.*/, "")}
export { descriptor as greeter } from "./greeter/Greeter.ts";
export { descriptor as loud } from "./loud/Loud.ts";`,
  );
  // The build checks its types too.
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: copy });

  const command = [process.execPath, `${copy}/dist/cli.cjs`];
  const belay = async (...args) => {
    const { stdout, stderr } = await workspace.run(args, { command });
    return stdout + stderr;
  };
  const greet = () => belay("call", "greeter.greet", "name=Ann", "--standalone");
  workspace.configure({ greeter: { greeting: "Hello", greting: "" } });
  await belay("enable", "greeter");
  expect(await greet()).toMatch(/^Hello, Ann\n.*greting/s);
  expect(await belay("doctor")).toMatch(/greeter.*It has a greeting/);

  workspace.configure({ greeter: { enabled: true, greeting: "" } });
  expect(await belay("doctor")).toMatch(/It says nothing.*Set a greeting/s);
  workspace.configure({ greeter: { enabled: true, greeting: 7 } });
  expect(await greet()).toMatch(/greeter\.greeting.*string/s);

  const greeter = { enabled: true, greeting: "Hello" };
  workspace.configure({ greeter, toolMode: "code" });
  expect(await greet()).toMatch(/toolMode.*"loud"/s);
  workspace.configure({ greeter, toolMode: "loud" });
  const client = await workspace.serve({ command, flags: ["--standalone"] });
  expect(await client.toolNames()).toEqual(["search_tools", "shout"]);
  expect((await client.call("search_tools", { query: "greet" })).text).toContain("GREETER__GREET");
  expect((await client.call("shout", { name: "Ann" })).text).toBe("Hello, ANN");
});
