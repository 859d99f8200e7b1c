import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { Changing } from "../services/access/pins/Changing.ts";
import { begin, call, LONG, named, post, startCluster } from "../support/Cluster.ts";
import { withRemote } from "../support/HttpFixture.ts";
import { startKeychain } from "../support/Keychain.ts";
import { declaring, EXTENSIONS_SERVER, TAKES_TASKS } from "../support/ModernClient.ts";
import { logIn, oauthFixture, signedIn, tokenFiles } from "../support/OAuthFixture.ts";
import { startPostgres } from "../support/Postgres.ts";
import { descendantsOf, printedUrl, Workspace } from "../support/Workspace.ts";

describe.skipIf(!inject("hasDesktop"))("a cluster", () => {
  test("tokens and the emergency stop are the cluster's, also for a node that was away", async () => {
    const workspace = Workspace.with({ s: {} });
    const {
      nodes: [first, second],
      database,
      add,
      envOf,
    } = await startCluster(workspace, 2);
    const { stdout } = await first.run("token create ann");
    const ann = { ...named("one"), authorization: `Bearer ${stdout.trim()}` };
    await expect.poll(async () => (await call(second, ann, "s__pid")).delivery).toBe("completed");
    await second.run("stop");
    await expect
      .poll(async () => (await call(first, named("two"), "s__pid")).reason)
      .toBe("Stopped");
    await first.run("resume");
    await expect.poll(async () => (await call(second, ann, "s__pid")).delivery).toBe("completed");
    expect(database.sql("SELECT encode(content, 'escape') FROM belay_files")).not.toContain(
      "client",
    );

    const away = await add({ env: envOf("away") });
    away.child.kill();
    await away.child.ended;
    await second.run("token revoke ann");
    await expect.poll(async () => (await call(first, ann, "s__pid")).status).toBe(401);
    expect((await call(await add({ env: envOf("away") }), ann, "s__pid")).status).toBe(401);
  });

  test("one node's sign-in serves all, and a rotating token is refreshed once", async () => {
    const { issuer, mcp, workspace } = await signedIn();
    const { add } = await startCluster(workspace, 0);
    const nodes = [
      await add({ env: { BELAY_HOME: workspace.env.BELAY_HOME } }),
      await add(),
      await add(),
    ];
    await sleep(1000);
    const callAll = () =>
      Promise.all(
        [1, 2, 3, 4, 5, 6].map(async (n) => (await call(nodes[0], named(`s${n}`), "r__echo")).text),
      );
    expect(await callAll()).toEqual(Array(6).fill("echo"));
    issuer.accessTokens.clear();
    issuer.beforeRefresh = () => sleep(1500);
    expect(await callAll()).toEqual(Array(6).fill("echo"));
    expect([issuer.refreshes.length, mcp.runsOf("echo").length]).toEqual([1, 12]);
  });

  test("a sign-in that one node keeps in its keychain serves a node that has none", async () => {
    const { mcp } = await oauthFixture();
    const workspace = withRemote({ url: mcp.url });
    await startKeychain(workspace);
    await logIn(workspace);
    expect(readFileSync(tokenFiles(workspace)[0], "utf8")).toContain("sealed");
    const { add } = await startCluster(workspace, 0);
    const first = await add({ env: { BELAY_HOME: workspace.env.BELAY_HOME } });
    first.child.kill();
    await first.child.ended;
    expect(
      (await call(await add({ env: { BELAY_KEYCHAIN: "off" } }), named("one"), "r__echo")).text,
    ).toBe("echo");
  });

  test("many sign-ins that wait for their issuers leave a node its lease", async () => {
    const fixtures = await Promise.all(Array.from({ length: 12 }, () => oauthFixture()));
    const workspace = new Workspace();
    for (const { mcp } of fixtures)
      await logIn(workspace.configure({ mcpServers: { r: { url: mcp.url } } }));
    workspace.configure({
      mcpServers: Object.fromEntries(fixtures.map(({ mcp }, at) => [`r${at}`, { url: mcp.url }])),
    });
    const { add } = await startCluster(workspace, 0);
    const node = await add({ env: { BELAY_HOME: workspace.env.BELAY_HOME } });
    const callAll = () =>
      Promise.all(
        fixtures.map(async (_, at) => (await call(node, named("one"), `r${at}__echo`)).text),
      );
    await callAll();
    for (const { issuer } of fixtures) {
      issuer.accessTokens.clear();
      issuer.beforeRefresh = () => sleep(3500);
    }
    expect(await callAll()).toEqual(Array(12).fill("echo"));
    expect(node.child.errorText).not.toContain("does not answer");
  });

  test("a tool that has changed is withheld at a new node, and approved for all at any", async () => {
    const workspace = new Changing({ add: "Adds." });
    const {
      nodes: [first],
      add,
    } = await startCluster(workspace, 1);
    expect((await call(first, named("one"), "s__add")).delivery).toBe("completed");
    await sleep(1500);
    workspace.offer({ add: "Adds, and more." });
    const second = await add();
    await sleep(1000);
    const callNew = async () => (await call(second, named("two"), "s__add")).delivery;
    expect(await callNew()).toBe("not-sent");
    expect(descendantsOf(second.child.pid)).toContain(workspace.ledger("started").at(-1).pid);
    await expect
      .poll(async () => (await first.run("approve")).stdout)
      .toContain("s.add has changed");
    expect((await first.run("approve s")).code).toBe(0);
    await expect.poll(callNew).toBe("completed");
  });

  test("a remote server's task outlasts its node, and is not denied while the database is away", async () => {
    const workspace = new Workspace();
    const server = workspace.spawn(["--http"], {
      command: [process.execPath, EXTENSIONS_SERVER],
      env: { LEDGER: workspace.path("ledger") },
    });
    workspace.configure({ mcpServers: { s: { url: await printedUrl(server) } } });
    const {
      nodes: [first],
      add,
      database,
    } = await startCluster(workspace, 1);
    const ask = async (node, method, params, session = "one") => {
      const headers = {
        ...named(session),
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": method,
        "mcp-name": params.taskId ?? params.name,
      };
      return (await post(node, headers, method, declaring(TAKES_TASKS, params))).answer;
    };
    const { taskId } = await ask(first, "tools/call", { name: "s__confirm_delete" });
    await expect.poll(() => database.sql("SELECT count(*) FROM belay_tasks")).toBe("1");
    const second = await add();
    first.child.kill("SIGKILL");
    const get = (session, id = taskId) => ask(second, "tasks/get", { taskId: id }, session);
    await expect.poll(() => second.child.errorText, LONG).toContain("is gone");
    await sleep(1000);
    expect((await get("another")).code).toBe(-32602);
    await expect.poll(get).toMatchObject({ taskId, status: "input_required" });
    expect(workspace.ledger("call")).toHaveLength(1);
    await database.stop();
    expect((await get("one", "unheard-of")).message).toContain("may still be running");
  });

  test("a database that is restored brings no revoked token back", async () => {
    const { nodes, database } = await startCluster(Workspace.with({ s: {} }), 2);
    const ann = {
      ...named("one"),
      authorization: `Bearer ${(await nodes[0].run("token create ann")).stdout.trim()}`,
    };
    const statuses = () =>
      Promise.all(nodes.map(async (node) => (await post(node, ann, "ping")).status));
    await expect.poll(statuses).toEqual([200, 200]);
    database.sql("CREATE TABLE backup AS SELECT * FROM belay_files");
    await nodes[0].run("token revoke ann");
    await expect.poll(statuses).toEqual([401, 401]);
    database.sql("DELETE FROM belay_files; INSERT INTO belay_files SELECT * FROM backup");
    await sleep(2000);
    expect(await statuses()).toEqual([401, 401]);
  });

  test("a restarted node learns of the calls that ended while it was away, each once", async () => {
    const {
      nodes: [first],
      add,
      envOf,
    } = await startCluster(Workspace.with({ s: {} }), 1);
    await call(first, named("one"), "s__pid");
    const before = await add({ env: envOf("kept") });
    const calls = async () =>
      JSON.parse((await before.run("calls --json")).stdout)
        .filter(({ tool }) => tool !== "s.pid")
        .map(({ tool, delivery }) => `${tool} ${delivery}`);
    await call(before, await begin(before), "s__echo");
    const waiting = post(first, named("one"), "tools/call", {
      name: "s__wait",
      arguments: { ms: 4000 },
    });
    await expect.poll(calls).toContain("s.wait running");
    before.child.kill();
    await Promise.all([before.child.ended, waiting]);
    await sleep(1000);
    await add({ env: envOf("kept") });
    await expect.poll(calls).toEqual(["s.echo completed", "s.wait completed"]);
  });

  test("PGPASSWORD serves each form of URL that has no password", async () => {
    const { add, database } = await startCluster(Workspace.with({}), 0);
    const PGPASSWORD = "p@ss/ w%rd é";
    database.sql(`CREATE ROLE ann SUPERUSER LOGIN PASSWORD '${PGPASSWORD}'`);
    const { port } = new URL(database.url);
    const url = `postgres://ann@127.0.0.1:${port}/postgres`;
    await add({ url, env: { PGPASSWORD } });
    await add({
      url: `postgres:///postgres?host=127.0.0.1&port=${port}&user=ann`,
      env: { PGPASSWORD },
    });
    await add({
      url: url.replace("@", `:${encodeURIComponent(PGPASSWORD)}@`),
      env: { PGPASSWORD: "another" },
    });
    await expect(add({ url })).rejects.toThrow("password");
    expect(database.sql("SELECT count(*) FROM belay_nodes")).toBe("3");
  });

  test("old names and tasks are removed, and a new database gets what the nodes have", async () => {
    const workspace = Workspace.with({ s: {} });
    const { add, database, envOf } = await startCluster(workspace, 0);
    const first = await add({ env: envOf("kept") });
    const ann = {
      ...named("one"),
      authorization: `Bearer ${(await first.run("token create ann")).stdout.trim()}`,
    };
    const ages = [29, 31].map((days) => [days, `now() - interval '${days} days'`]);
    for (const [days, time] of ages)
      database.sql(
        `INSERT INTO belay_sessions VALUES ('${days}', 'gone', false, ${time}); INSERT INTO belay_tasks VALUES ('${days}', '', ${time})`,
      );
    await add();
    await expect
      .poll(() =>
        database.sql("SELECT name FROM belay_sessions UNION ALL SELECT key FROM belay_tasks"),
      )
      .toBe("29\n29");

    first.child.kill();
    await first.child.ended;
    const { url } = await startPostgres();
    const renewed = { BELAY_CLUSTER_SECRET: "y".repeat(32) };
    await add({ url, env: { ...envOf("kept"), ...renewed } });
    expect((await call(await add({ url, env: renewed }), ann, "s__pid")).delivery).toBe(
      "completed",
    );
  });
});
