import { expect, test } from "vitest";
import { serveDashboard } from "../../../support/Dashboard.ts";
import { isWine, Workspace } from "../../../support/Workspace.ts";

test.skipIf(isWine)(
  "a password that is also a server's name leaves the dashboard and the metrics whole",
  async () => {
    const workspace = Workspace.with({ postgres: { entry: { env: { PGPASSWORD: "postgres" } } } });
    const { origin, token, ask } = await serveDashboard(workspace, [
      "serve",
      "--http",
      "--port",
      "0",
    ]);
    const json = async (...request) => (await ask(...request)).json();
    const [{ capability }] = (await json("tools")).tools;
    const { result } = await json("call", {
      capability,
      tool: "echo",
      arguments: { a: "postgres" },
    });
    expect(result.content[0].text).toBe('{"a":"[secret]"}');
    expect((await json("state")).branches[0].names).toEqual(["postgres"]);
    const metrics = await fetch(`${origin}/metrics`, {
      headers: { authorization: `Bearer ${token}` },
    });
    expect(await metrics.text()).toContain('belay_calls_total{tool="postgres.echo"');
  },
);

test.skipIf(isWine)(
  "the dashboard names a call whose server would not start as the journal does",
  async () => {
    const workspace = new Workspace().configure({ mcpServers: { s: { command: "false" } } });
    const { ask } = await serveDashboard(workspace, ["serve", "--http", "--port", "0"]);
    await ask("call", { capability: "s", tool: "x", arguments: {} });
    const expected = [{ tool: "s.x", reason: "Unavailable" }];
    expect((await (await ask("state")).json()).runtime.calls).toMatchObject(expected);
    expect(await workspace.json("calls")).toMatchObject(expected);
  },
);

test.skipIf(isWine)(
  "the dashboard names a read under its server as the journal does, and cuts a long name",
  async () => {
    const workspace = Workspace.with({ s: { resources: [{ uri: "note://a", name: "a" }] } });
    const { ask } = await serveDashboard(workspace.withDaemon());
    await workspace.run("read s note://a");
    await ask("call", { capability: "s", tool: "x".repeat(1000), arguments: {} });
    const { calls } = (await (await ask("state")).json()).runtime;
    expect(calls.map(({ tool }) => tool)).toEqual([
      `s.${"x".repeat(198)}… (802 more characters)`,
      "s.note://a",
    ]);
    expect(await workspace.json("calls")).toContainEqual(
      expect.objectContaining({ tool: "s.note://a" }),
    );
  },
);
