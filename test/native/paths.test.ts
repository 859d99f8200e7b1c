import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { lastingPath } from "../../src/native/files/Links.ts";
import { CLI, Workspace } from "../support/Workspace.ts";

test("Homebrew's path to one version gives way to its link, if that leads there", () => {
  const workspace = new Workspace();
  const [current, old] = ["22.2.0", "22.1.0"].map((version) =>
    workspace.path(`Cellar/node@22/${version}/bin/node`),
  );
  for (const path of [current, old]) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
  }
  mkdirSync(workspace.path("opt"));
  symlinkSync("../Cellar/node@22/22.2.0", workspace.path("opt/node@22"));
  expect([current, old].map(lastingPath)).toEqual([workspace.path("opt/node@22/bin/node"), old]);
});

test("with a desktop application's short PATH, a command beside belay's Node is found, and finds Node", async () => {
  const workspace = new Workspace();
  const [script] = workspace.fixture("s").args;
  cpSync(process.execPath, workspace.path("bin/node"));
  writeFileSync(
    workspace.path("bin/beside"),
    `#!/usr/bin/env node\nimport(${JSON.stringify(script)})`,
    { mode: 0o755 },
  );
  workspace.configure({ mcpServers: { s: { command: "beside" } } });
  const options = {
    command: [workspace.path("bin/node"), CLI],
    env: { ...workspace.env, PATH: "/nowhere" },
  };
  expect(await workspace.run("call s.echo", options)).toEqual({
    code: 0,
    stdout: "{}\n",
    stderr: "",
  });
});
