import { expect, test } from "vitest";
import { startHost, startLender } from "../services/integrations/lending/support/Hosting.ts";
import { Household } from "../support/Household.ts";
import { isWindows, Workspace } from "../support/Workspace.ts";

const PROFILES = { onlyA: { servers: ["a"] }, notA: { excludeServers: ["a"] } };
const X = { command: "x" };

const serversIn = (names) => [...new Set(names.map((name) => name.split("__")[0]))];
const reconfigure = (workspace, profiles) =>
  workspace.configure({
    mcpServers: Object.fromEntries(["a", "b", "c"].map((name) => [name, workspace.fixture(name)])),
    profiles,
  });

test("a client sees and calls only its profile's servers, and follows edits", async () => {
  const workspace = Workspace.with({ a: {}, b: {} }, { profiles: PROFILES });
  const client = await workspace.serve({ flags: ["--profile", "notA"] });
  expect(serversIn(await client.toolNames())).toEqual(["b"]);
  const refused = await client.request("tools/call", { name: "a__pid", arguments: {} });
  expect(refused.error.message).toContain("a__pid");
  expect(workspace.ledger("started").map(({ name }) => name)).toEqual(["b"]);

  reconfigure(workspace, PROFILES);
  await expect.poll(async () => serversIn(await client.toolNames())).toEqual(["b", "c"]);
  // Without its profile, the client keeps what it had, and gains nothing.
  reconfigure(workspace, {});
  await expect.poll(() => client.child.errorText).toContain('no profile "notA"');
  expect(serversIn(await client.toolNames())).toEqual(["b", "c"]);
});

test("commands with different profiles share a daemon, and nothing else", async () => {
  const workspace = Workspace.with({ a: {}, b: {} }, { profiles: PROFILES }).withDaemon();
  expect((await workspace.run("call a.pid")).code).toBe(0);
  expect((await workspace.run("call a.pid --profile onlyA")).code).toBe(0);
  for (const line of ["call a.pid", "call a__pid", "list a"])
    expect(await workspace.run(`${line} --profile notA`)).toMatchObject({ code: 2, stdout: "" });
  expect((await workspace.run("list --profile notA")).stdout).not.toMatch(/^a\b/m);
});

test.skipIf(isWindows)(
  "a token's profile holds for servers, for what is lent, and through edits",
  async () => {
    const profiles = { ...PROFILES, near: { excludeServers: ["far"] } };
    const workspace = Workspace.with({ a: {}, b: {} }, { profiles });
    const host = await startHost(workspace);
    const lender = Workspace.with(
      { far: {}, kept: {} },
      { profiles: { out: { servers: ["far"] } } },
    );
    await startLender(lender, host.socketPath, { flags: ["--profile", "out"] });

    const holderOf = async (profile) => {
      const { token } = await workspace.json(
        `token create ${profile.toLowerCase()} --profile ${profile}`,
      );
      const headers = {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        "belay-session": "s",
      };
      return (method, params) =>
        fetch(host.url, {
          method: "POST",
          headers,
          body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
        });
    };
    const seenBy = async (send) =>
      serversIn((await (await send("tools/list")).json()).result.tools.map(({ name }) => name));
    const [notA, near] = [await holderOf("notA"), await holderOf("near")];
    expect(serversIn(await host.toolNames())).toEqual(["a", "b", "far"]);
    expect([await seenBy(notA), await seenBy(near)]).toEqual([
      ["b", "far"],
      ["a", "b"],
    ]);
    expect(await (await notA("tools/call", { name: "a__pid" })).json()).toHaveProperty("error");

    reconfigure(workspace, { near: { servers: ["c"] } });
    await expect.poll(() => seenBy(near)).toEqual(["c"]);
    expect((await notA("tools/list")).status).toBe(403);
  },
);

test("a project can narrow a profile and cannot widen it, also once its trust has lapsed", async () => {
  const home = new Household({
    "home/belay.json": { mcpServers: { a: X, b: X, c: X }, profiles: PROFILES },
    "./belay.json": { profiles: { notA: { servers: ["a", "b"] } } },
  });
  const listed = async () =>
    (await home.belay("resources none --profile notA --standalone")).stderr;
  expect(await listed()).toContain("The servers are: b, c.");
  await home.belay("trust");
  expect(await listed()).toContain("The servers are: b.");
  home.write("./belay.json", {});
  expect(await listed()).toContain("The servers are: b.");
});

test.each([
  ["list --profile nota", PROFILES, 'no profile "nota". Did you mean "notA"?'],
  ["token create t --profile none", PROFILES, 'no profile "none"'],
  ["token create t --role admin --profile notA", PROFILES, "Only a token with the role client"],
  ["list", { p: { exclude: ["a"] } }, "would show more than was meant"],
  ["list", { p: { servers: "a" } }, "profiles.p.servers"],
])("%s is refused (%#)", async (line, profiles, message) => {
  const { code, stderr } = await Workspace.with({ a: {} }, { profiles }).run(line);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
