import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Workspace } from "../../../support/Workspace.ts";
import { startLender } from "./support/Hosting.ts";
import { strictHost } from "./support/StrictHost.ts";

const MAKA = { flags: ["--maka"] };
const textOf = async ({ ended }) => (await ended).result.content[0].text;
const executed = (workspace) => workspace.ledger("call").map(({ tool }) => tool);

test("a strict host gets each step in its order, every kind of result, and one of 20 MB", async () => {
  const workspace = Workspace.with(
    { s: {} },
    { limits: { resultBytes: 30e6 }, policy: [{ tools: "s.env", action: "deny" }] },
  );
  const host = await strictHost(workspace.path("host"));
  const lender = await startLender(workspace, host.address, MAKA);
  await expect
    .poll(() => host.manifests.at(-1))
    .toMatchObject({
      offers: [{ offerId: "s", version: "0", affinity: "session", hostPathAccess: "none" }],
      services: [{ serviceId: "oauth_presentation", version: "1" }],
    });

  const [held, dropped] = ["s.pid", "s.crash"].map((name) => host.call(name, {}, { isHeld: true }));
  await expect.poll(() => [...held.frames, ...dropped.frames]).toEqual(["accepted", "accepted"]);
  dropped.cancel();
  expect(await textOf(host.call("s.echo", { a: "é" }))).toBe('{"a":"é"}');
  expect(executed(workspace)).toEqual(["echo"]);
  held.admit();
  await held.ended;
  expect(executed(workspace)).toEqual(["echo", "pid"]);

  const refused = [
    [host.call("s.env"), "denies s.env"],
    [host.call("s.nothing"), "not offered"],
    [host.call("s.echo", {}, { registrationId: "other" }), "not offered"],
    [host.call("s.echo", {}, { cwd: "/" }), "no folder"],
    [host.present("open_external", { url: "http://127.0.0.1/" }), "https://"],
    [host.present("open_external", { url: "https://a:b@example.com/" }), "no user"],
    [host.present("open_external", { url: "https://example.com/", more: 1 }), "invalid"],
    [host.present("open_external", { url: "https://example.com/" }, { version: "2" }), "offered"],
    [host.present("listen", { port: 0 }), "no method"],
  ];
  for (const [{ ended }, why] of refused) expect((await ended).rejected).toContain(why);

  const give = (result) => host.call("s.give", { result }).ended;
  expect(await give({ content: [{ type: "text", text: "no" }], isError: true })).toEqual({
    failed: "no",
  });
  const content = [
    { type: "text", text: "", annotations: { priority: 1 } },
    { type: "image", data: "YQ", mimeType: "image/PNG; x=1" },
    { type: "resource", resource: { uri: "a:b", text: "t", _meta: {} } },
    { type: "resource_link", uri: "a:b", name: "", size: 1 },
    { type: "hologram" },
  ];
  expect((await give({ content, structuredContent: { a: 1 }, _meta: { b: 1 } })).result).toEqual({
    content: [
      { type: "text", text: "" },
      { type: "image", data: "YQ==", mimeType: "image/png" },
      { type: "resource", uri: "a:b", text: "t" },
      { type: "resource_link", uri: "a:b" },
      { type: "unknown", value: { type: "hologram" } },
    ],
    structuredContent: { a: 1 },
  });
  expect((await give({ content: Array(257).fill(content[0]) })).failed).toContain("256 blocks");
  const reporting = host.call("s.progress", { label: "x" });
  await reporting.ended;
  expect(reporting.progress).toEqual([1, 2].map((current) => ({ current, total: 2 })));

  const hanging = host.call("s.hang");
  await expect.poll(() => executed(workspace)).toContain("hang");
  hanging.cancel();
  await expect.poll(() => workspace.ledger("cancelled")).toHaveLength(1);

  expect((await textOf(host.call("s.fill", { bytes: 20e6 }))) === "x".repeat(20e6)).toBe(true);

  // A host that stops reading holds the rest back, and after a cancel never gets it.
  const stalled = host.call("s.fill", { bytes: 8e6 });
  const { socket } = host.links[0];
  const stall = () => stalled.pieces.length > 0 && socket.pause().off("data", stall);
  socket.on("data", stall);
  await expect.poll(() => socket.isPaused()).toBe(true);
  await sleep(100);
  stalled.cancel();
  const after = host.call("s.echo");
  socket.resume();
  await after.ended;
  expect(stalled.frames.length).toBeLessThan(stalled.start.chunkCount / 2);
  expect([hanging.frames, dropped.frames]).toEqual([["accepted"], ["accepted"]]);

  await host.call("s.grow").ended;
  await expect.poll(() => JSON.stringify(host.manifests.at(-1))).toContain("grown");
  expect(await textOf(host.call("s.grown"))).toBe("s grown {}");
  workspace.configure({ mcpServers: { t: workspace.fixture("t") } });
  await expect.poll(() => host.manifests.at(-1).offers.map((o) => o.offerId)).toEqual(["t"]);

  const { length } = host.manifests;
  host.send("admitted", { invocationId: "nobody" });
  await host.registered(length + 1);
  expect(host.links).toHaveLength(2);
  expect(lender.errorText).toContain("it broke the protocol: it admitted a call unasked");
  lender.kill("SIGTERM");
  expect(await lender.ended).toBe(0);
  expect(workspace.survivors()).toEqual([]);
});

test("what epoch 39 does not take is cleaned, split or withheld, and the user is told", async () => {
  const toolOf = (name, properties = {}, more = {}) => ({
    name,
    inputSchema: { type: "object", properties },
    ...more,
  });
  const many = (count) => Array.from({ length: count }, (_, index) => toolOf(`t${index}`));
  const odd = [
    toolOf(
      "odd",
      {
        not: { type: ["string", "string"], not: { const: "x" }, pattern: "(" },
        pair: { type: "array", prefixItems: [{ type: "string" }], items: false },
        map: { patternProperties: { a: {} }, additionalProperties: false, enum: [] },
      },
      { description: "d".repeat(9000), title: "Odd", annotations: { readOnlyHint: true, x: 1 } },
    ),
    toolOf("huge", { a: { description: "x".repeat(40_000) } }),
    toolOf("a b"),
    toolOf("a_b"),
  ];
  const workspace = Workspace.with({
    "my odd": { lists: { tools: odd } },
    many: { lists: { tools: many(300) } },
  });
  const host = await strictHost();
  const lender = await startLender(workspace, host.address, { ...MAKA, token: "key" });
  await expect.poll(() => lender.errorText).toMatch(/Lending 256 tools .*: my_odd, many/);
  const { url, headers } = host.links[0].request;
  expect([url, headers.authorization]).toEqual(["/runtime-host", "Bearer key"]);
  const { offers, services } = host.manifests.at(-1);
  expect(services).toBeUndefined();
  expect(offers.map(({ offerId, tools }) => `${offerId} ${tools.length}`).join()).toBe(
    "my_odd 2,many 64,many_2 64,many_3 64,many_4 62",
  );
  expect(offers[0].tools[1].annotations).toEqual({ title: "Odd", readOnlyHint: true });
  expect(offers[0].tools[1].inputSchema.properties).toEqual({
    not: { type: ["string"] },
    pair: { type: "array", items: [{ type: "string" }] },
    map: {},
  });
  for (const said of ["without not, pattern", "withheld: huge", "withheld: a_b", "split into 4"])
    expect(lender.errorText).toContain(said);
  expect(lender.errorText).toContain("only 256 tools");
  const { name } = offers[4].tools[0];
  expect(await textOf(host.call(`many.${name}`, {}, { offerId: "many_4" }))).toContain(name);
});

test("the browser and the desktop are offered whole, under the ids that Maka knows", async () => {
  const builtIns = { browser: { enabled: true }, desktop: { enabled: true } };
  const workspace = new Workspace().configure(builtIns);
  const host = await strictHost(workspace.path("host"));
  const lender = await startLender(workspace, host.address, { flags: ["--maka", "--no-sign-in"] });
  const { offers, services } = host.manifests[0];
  expect(offers.map(({ offerId }) => offerId)).toEqual(["desktop_browser", "desktop_computer_use"]);
  expect(services).toBeUndefined();
  expect(lender.errorText).not.toContain("withheld");
});

test.each([24, 25, 38, 40, 85, 86, 107])(
  "a host of epoch %i is spoken to in its own",
  async (epoch) => {
    const workspace = Workspace.with({ s: {} });
    const host = await strictHost(workspace.path("host"), { epoch });
    await startLender(workspace, host.address, MAKA);
    await expect.poll(() => host.manifests.at(-1)?.offers).toHaveLength(1);
    const call = host.call("s.progress", { label: "done" });
    expect([await textOf(call), call.progress.length]).toEqual(["done", epoch < 39 ? 0 : 2]);
  },
);

test("a host of another kind or epoch ends the command with the cause", async () => {
  const workspace = Workspace.with({ s: {} });
  const hosts = [
    await strictHost(workspace.path("a")),
    await strictHost(workspace.path("b"), { epoch: 195 }),
  ];
  const ran = await Promise.all([
    workspace.run(["lend", "--to", hosts[0].address]),
    workspace.run(["lend", "--to", hosts[1].address, "--maka"]),
  ]);
  expect(ran).toMatchObject([
    { code: 2, stderr: "belay: Cannot lend: the host is Maka. Pass --maka.\n" },
    { code: 2, stderr: expect.stringContaining("epoch 195, and belay 24 to 107") },
  ]);
});
