import { expect, test } from "vitest";
import { inProject, Workspace } from "../support/Workspace.ts";

const node = (...args) =>
  new Workspace().run(args, { command: [process.execPath], cwd: inProject("") });

test("the embedding example runs on the built package, and ends by itself", async () => {
  const { code, stdout, stderr } = await node("examples/embedding.mjs");
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout.trim().split("\n")).toEqual([
    "The sum of 2 and 3 is 5.",
    '{"lines":1}',
    "InvalidArguments (not-sent)",
    "NotAccepted (not-sent)",
    "DeadlineExceeded (unknown)",
    "agent's notebook had 1 line(s)",
    "get-sum completed, jot completed, jot not-sent, jot not-sent, trigger-long-running-operation unknown",
  ]);
});

test("importing the library installs no handler and starts nothing, and it exports only these", async () => {
  const script = `
    const state = () => JSON.stringify([process.eventNames(), process.getActiveResourcesInfo().filter((kind) => !/Req/.test(kind))]);
    process.stderr; // Node 24 opens it when some of its own modules are imported.
    const before = state();
    const names = Object.keys(await import("belay-runtime"));
    console.log(JSON.stringify({ before, after: state(), names }));`;
  const { before, after, names } = JSON.parse(
    (await node("--input-type=module", "-e", script)).stdout,
  );
  expect(after).toBe(before);
  expect(names.join(" ")).toBe(
    "Approver Belay Browser CatalogCache ConfigError ConnectionLost DeadlineExceeded Denied Desktop Gateway InputFailed Interrupted InvalidArguments InvalidDefinition " +
      "InvalidResult Journal JsonNumber LendFailed LimitExceeded Limits LoginFailed NotAccepted NotApproved NotFound Output ReleaseFailed RuntimeClosed ServerError " +
      "SignInPage StateLost Stopped Telemetry Timing ToolCrashed Unavailable UnsupportedOutput browser defineCapability defineTool desktop fromToolkit lend login logout mcpServer sessionResource",
  );
});

test("the published types track a handler's input and services", async () => {
  const flags =
    "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node".split(" ");
  expect(
    await node("node_modules/typescript/bin/tsc", ...flags, "test/fixtures/consumer.ts"),
  ).toMatchObject({ code: 0, stdout: "" });
});

test("the benchmark prints belay beside a direct connection and a bare relay", async () => {
  const { code, stdout } = await node("bench/main.mjs", "--quick");
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /direct .*\n +bare relay( +[\d.,]+){5}\n +own server( +[\d.,]+ \([\d.]+×\)){5}\n/,
  );
  expect(stdout.match(/^\S+( \S+)*(?= {2})/gm)).toEqual([
    "Calls",
    "Scale",
    "Starts",
    "Idle memory",
    "Ten slow servers",
    "Width",
    "Targets",
  ]);
});
