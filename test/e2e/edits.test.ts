import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { replaceFile } from "../../src/native/files/AtomicFile.ts";
import { isWindows, stillRunning, Workspace } from "../support/Workspace.ts";

const STATE_LOST = { delivery: "not-sent", reason: "StateLost" };

describe.each(["standalone", "through the daemon"])("%s", (mode) => {
  const setUp = async (servers) => {
    const workspace = Workspace.with(servers);
    workspace.usesDaemon = mode !== "standalone";
    // The daemon holds all that a named session has.
    const client = await workspace.serve({ flags: ["--session", "named"] });
    await client.toolNames();
    // As editors save: a new file takes the old one's place.
    const edit = (config) =>
      replaceFile(
        workspace.configPath,
        typeof config === "string" ? config : JSON.stringify(config),
      );
    const entries = (options) =>
      Object.fromEntries(
        Object.entries(options).map(([name, each]) => [name, workspace.fixture(name, each)]),
      );
    return { workspace, client, edit, entries };
  };

  test("an edit restarts only what changed, lets running calls finish, and tells the client", async () => {
    const shared = { entry: { isolation: "shared" } };
    const { workspace, client, edit, entries } = await setUp({
      same: {},
      shared,
      changed: {},
      removed: {},
    });
    const pidOf = async (name) => Number((await client.call(`${name}__pid`)).text);
    const [same, sharedPid, changed, removed] = await Promise.all(
      ["same", "shared", "changed", "removed"].map(pidOf),
    );
    const running = client.call("removed__wait", { ms: 3000 });
    await expect.poll(() => workspace.ledger("call")).toHaveLength(5);

    edit({
      mcpServers: entries({
        same: { entry: { callTimeoutMs: 9000 } },
        shared,
        changed: { entry: { env: { A: "1" } } },
        added: {},
      }),
      policy: [{ tools: "same.env", action: "deny" }],
    });
    await expect.poll(() => client.notifications("tools/list_changed")).not.toEqual([]);
    expect((await client.call("added__echo")).text).toBe("{}");
    expect((await client.call("removed__echo")).error.code).toBe(-32602);
    expect((await client.call("same__env")).outcome.reason).toBe("Denied");
    expect((await running).text).toBe("waited");
    await expect.poll(() => stillRunning([changed, removed])).toEqual([]);
    expect(await Promise.all(["same", "shared"].map(pidOf))).toEqual([same, sharedPid]);
    expect((await client.call("changed__env")).outcome).toEqual(STATE_LOST);
    expect(JSON.parse((await client.call("changed__env")).text).env.A).toBe("1");
  });

  test("no call overtakes an edit that has been saved, even while the old server is busy", async () => {
    const { workspace, client, edit, entries } = await setUp({ s: {} });
    void client.call("s__hang");
    await expect.poll(() => workspace.ledger("call")).toHaveLength(1);
    edit({ mcpServers: entries({ s: { entry: { env: { A: "1" } } } }) });
    expect((await client.call("s__env")).outcome).toEqual(STATE_LOST);
    expect(JSON.parse((await client.call("s__env")).text).env.A).toBe("1");
    expect(workspace.ledger("call")).toHaveLength(2);
  });

  test.skipIf(isWindows)(
    "a server whose folder was replaced is started in the new one",
    async () => {
      const { workspace, client, edit, entries } = await setUp({});
      mkdirSync(workspace.path("project"));
      const cwd = "project";
      edit({
        mcpServers: entries({
          own: { entry: { cwd } },
          shared: { entry: { cwd, isolation: "shared" } },
        }),
      });
      const folderOf = async (name) => JSON.parse((await client.call(`${name}__env`)).text).cwd;
      await Promise.all(["own", "shared"].map(folderOf));
      renameSync(workspace.path("project"), workspace.path("old"));
      expect((await client.call("own__echo")).text, "with no folder in its place it goes on").toBe(
        "{}",
      );
      mkdirSync(workspace.path("project"));
      expect((await client.call("own__env")).outcome).toEqual(STATE_LOST);
      expect(await Promise.all(["own", "shared"].map(folderOf))).toEqual(
        Array(2).fill(workspace.path("project")),
      );
      expect(workspace.ledger("started")).toHaveLength(4);
    },
  );

  test("a broken file or entry keeps the last good state, and says so", async () => {
    const { client, edit, entries } = await setUp({ s: {} });
    const { text } = await client.call("s__pid");
    edit('{"mcpServers": {');
    await expect
      .poll(() => client.child.errorText)
      .toMatch(/config.json:1: this is not valid JSON.*last good configuration stays/);
    edit({ mcpServers: entries({ s: { entry: { cwd: 1 } }, added: {} }) });
    await expect
      .poll(() => client.child.errorText)
      .toMatch(/"s" is wrongly configured.*last good entry stays/);
    await expect.poll(() => client.toolNames()).toContain("added__echo");
    expect((await client.call("s__pid")).text).toBe(text);
  });

  test("a changed server stops without waiting for others' calls, and a shorter idle timeout applies at once", async () => {
    const { workspace, client, edit, entries } = await setUp({
      busy: {},
      changed: {},
      idler: { entry: { idleTimeoutMs: 0 } },
    });
    const pids = await Promise.all(
      ["changed", "idler"].map(async (name) => Number((await client.call(`${name}__pid`)).text)),
    );
    void client.call("busy__hang");
    await expect.poll(() => workspace.ledger("call")).toHaveLength(3);
    edit({
      mcpServers: entries({
        busy: {},
        changed: { entry: { env: { A: "1" } } },
        idler: { entry: { idleTimeoutMs: 200 } },
      }),
    });
    await expect.poll(() => stillRunning(pids)).toEqual([]);
  });

  test("emptying the user's file, or touching a trusted project's, lifts nothing", async () => {
    const workspace = new Workspace();
    workspace.usesDaemon = mode !== "standalone";
    workspace.env.BELAY_CONFIG = "";
    const [own, project] = [workspace.path("home/belay.json"), workspace.path("belay.json")];
    writeFileSync(project, JSON.stringify({ policy: [{ tools: "s.env", action: "deny" }] }));
    await workspace.run("trust");
    writeFileSync(own, JSON.stringify({ mcpServers: { s: workspace.fixture("s") } }));
    const client = await workspace.serve();
    writeFileSync(project, "{}");
    await expect.poll(() => client.child.errorText).toContain("has changed since it was trusted");
    writeFileSync(own, "");
    await expect.poll(() => client.child.errorText).toContain("is empty");
    expect((await client.call("s__env")).outcome.reason).toBe("Denied");
  });

  test("an edit during a start leaves one process, which is ended", async () => {
    const { workspace, client, edit, entries } = await setUp({});
    const mute = { silent: true, entry: { connectTimeoutMs: 3000 } };
    edit({ mcpServers: entries({ mute }) });
    await expect.poll(() => client.notifications("tools/list_changed")).toHaveLength(1);
    const answer = client.call("mute__echo");
    await expect.poll(() => workspace.survivors()).toHaveLength(1);
    edit({ mcpServers: {} });
    expect((await answer).outcome.delivery).toBe("not-sent");
    await expect.poll(() => workspace.survivors()).toEqual([]);
    expect(workspace.ledger("started")).toHaveLength(1);
  });
});
