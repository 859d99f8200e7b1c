import { connect } from "node:net";
import { Effect, Fiber, Schedule, Schema } from "effect";
import { TestClock } from "effect/testing";
import { expect, test } from "vitest";
import {
  Belay,
  defineCapability,
  defineTool,
  lend,
  sessionResource,
  SignInPage,
  Timing,
} from "../../../../src/index.ts";
import { LinkClosed } from "../../../../src/protocol/Transport.ts";
import { listen } from "../../../../src/services/gateway/http/HttpServer.ts";
import { Tokens } from "../../../../src/services/access/Tokens.ts";
import { parseAddress } from "../../../../src/services/integrations/lending/provider/Address.ts";
import { Runtime } from "../../../../src/services/runtime/Runtime.ts";
import { Workspace } from "../../../support/Workspace.ts";
import { embed, embeddedHost } from "./support/Embedded.ts";
import { offerOf, scriptedLender } from "./support/Hosting.ts";
import { strictHost } from "./support/StrictHost.ts";

/** An app whose tool counts the calls of each session, and gives its folder. */
const counter = async (timing) => {
  const freed = [];
  const tally = sessionResource("tally", (id) =>
    Effect.acquireRelease(Effect.succeed({ calls: 0 }), () => Effect.sync(() => freed.push(id))),
  );
  const count = defineTool({
    name: "count",
    description: "Counts",
    input: Schema.Struct({ by: Schema.optionalKey(Schema.Int) }),
    handler: (_, { use, cwd }) => Effect.map(use(tally), (own) => ({ calls: ++own.calls, cwd })),
  });
  const layer = Belay.layer({ capabilities: [defineCapability({ name: "c", tools: [count] })] });
  const app = await embed(layer, timing);
  const start = (options, layerOfPages = SignInPage.layerPrinted) =>
    app.run(Effect.forkScoped(Effect.provide(lend(options), layerOfPages)));
  return { ...app, freed, start };
};

const counted = async (host, more) =>
  (await host.call("c.count", {}, more).ended).result.structuredContent;

test("a host's sessions are never local ones, and end with the link unless the app keeps them", async () => {
  for (const keepSessions of [false, true]) {
    const host = await strictHost(new Workspace().path("host"));
    const app = await counter();
    await app.run(Belay.use((belay) => belay.call({ sessionId: "one", tool: "c__count" })));
    const lending = await app.start({ to: host.address, maka: true, keepSessions });
    await host.registered();
    expect(await counted(host)).toEqual({ calls: 1, cwd: process.cwd() });
    expect((await host.call("c.count", { by: "x" }).ended).rejected).toContain("Invalid arguments");

    host.links[0].close();
    await host.registered(2);
    expect((await counted(host)).calls).toBe(keepSessions ? 2 : 1);
    host.hostEpoch = "restarted";
    host.links[1].close();
    await host.registered(3);
    expect((await counted(host)).calls).toBe(1);
    await app.run(Fiber.interrupt(lending));
    expect(app.freed).toEqual(
      Array(keepSessions ? 2 : 3).fill(expect.stringMatching(/^lent:.+:one$/)),
    );
  }
});

test("an app can take the host's folder and show its pages", async () => {
  const host = await strictHost(new Workspace().path("host"));
  const shown = [];
  const pages = SignInPage.layer(({ url }) => Effect.sync(() => shown.push(url.href)));
  const app = await counter();
  await app.start({ to: host.address, maka: true, useHostFolder: true }, pages);
  await host.registered();
  expect(await counted(host, { cwd: "/there" })).toEqual({ calls: 1, cwd: "/there" });
  expect(await host.present("open_external", { url: "https://example.com/in" }).ended).toEqual({
    result: { content: [], structuredContent: { kind: "presented" } },
  });
  expect(shown).toEqual(["https://example.com/in"]);
});

test("in belay's own dialect, what epoch 39 can say is said in its way", async () => {
  const host = await strictHost(new Workspace().path("host"), { compositionId: "belay" });
  await (await counter()).start({ to: host.address });
  await host.registered();
  expect(host.manifests[0].offers[0].tools).toMatchObject([{ description: "Counts" }]);
  expect((await counted(host)).calls).toBe(1);
});

test("a call that is admitted too late has failed, and the link goes on", async () => {
  const host = await strictHost(new Workspace().path("host"));
  const app = await counter({ accept: "20 millis" });
  await app.start({ to: host.address, maka: true });
  await host.registered();
  const late = host.call("c.count", {}, { isHeld: true });
  expect((await late.ended).failed).toContain("Nothing was sent");
  late.admit();
  expect(await host.call("c.other").ended).toHaveProperty("rejected");
  expect(host.links).toHaveLength(1);
});

test("a lender that keeps sessions learns of a release that it missed, and a turn keeps its lender", async () => {
  const { host, view, run } = await embeddedHost();
  const socketPath = new Workspace().path("lenders");
  await run(host.listenAt(socketPath));
  const app = await counter({ restart: Schedule.spaced("300 millis") });
  await app.start({ to: socketPath, keepSessions: true });
  const call = (tool, more) =>
    run(
      Effect.match(view.call({ sessionId: "s", tool, ...more }), {
        onSuccess: ({ content }) => content[0].text,
        onFailure: ({ message }) => message,
      }),
    );
  await expect.poll(() => call("c__count")).toContain('"calls":1');
  host.lenders()[0].link.end(new LinkClosed({ reason: "cut" }));
  await run(Runtime.use((runtime) => runtime.releaseSession("s")));
  expect(app.freed).toEqual([]);
  await expect.poll(() => app.freed).toHaveLength(1);

  const offers = [offerOf("t", "turn")];
  const first = await scriptedLender({ socketPath }, "first", { offers });
  expect(await call("t__who", { turnId: "1" })).toBe("first");
  await scriptedLender({ socketPath }, "second", { offers });
  expect(await call("t__who", { turnId: "1" })).toBe("first");
  expect(await call("t__who", { turnId: "2" })).toContain("2 lenders");
  first.close();
  await expect.poll(() => call("t__who", { turnId: "2" })).toBe("second");
  expect(await call("t__who", { turnId: "1" })).toContain("begin a new turn");
});

test("each end notices that the other has gone silent, and a host that a token was revoked", async () => {
  const timing = { keepAlive: "100 millis", lenderHello: "1 second" };
  const workspace = new Workspace();
  const { host, view, run, logs } = await embeddedHost(timing);
  const socketPath = workspace.path("lenders");
  await run(host.listenAt(socketPath));
  connect(socketPath).resume();
  const hello = { compositionId: "belay" };
  const mute = await scriptedLender({ socketPath }, "mute", { hello });

  const deaf = await strictHost();
  const app = await counter(timing);
  await app.start({ to: deaf.address, token: "key", maka: true });
  await deaf.registered();
  deaf.links[0].socket.pause();

  const tokens = new Tokens(workspace.folder);
  const lending = { host, stateFolder: workspace.folder };
  const { address } = await run(
    listen({ view, host: "127.0.0.1", port: 0, allowedHosts: [], tokens, lending }),
  );
  const token = tokens.create("laptop", "lender").success;
  const revoked = await app.start({ to: `ws://127.0.0.1:${address.port}`, token });
  await expect.poll(() => logs.join()).toContain('"laptop" has connected');
  tokens.revoke("laptop");
  expect(await app.run(Effect.flip(Fiber.join(revoked)))).toMatchObject({ why: "refused" });

  await deaf.registered(2);
  expect(app.logs.join()).toContain("it has stopped answering");
  await expect.poll(() => mute.isClosed).toBe(true);
  for (const reason of ["it has stopped answering", "has been revoked", "it sent no hello"])
    await expect.poll(() => logs.join()).toContain(reason);
});

test("a host outwaits an approval on its lender, and then gives up with nothing sent", async () => {
  const { host, view, run } = await embeddedHost();
  const socketPath = new Workspace().path("lenders");
  await run(host.listenAt(socketPath));
  const offers = [offerOf("slow")];
  const lender = await scriptedLender({ socketPath }, "slow", { offers, isManual: true });
  const failure = await Effect.gen(function* () {
    const call = yield* Effect.forkChild(view.call({ sessionId: "s", tool: "slow__who" }));
    yield* Effect.promise(() => lender.next("call"));
    yield* TestClock.adjust((yield* Timing).approval);
    expect(call.pollUnsafe()).toBeUndefined();
    yield* TestClock.adjust("30 seconds");
    return yield* Effect.flip(Fiber.join(call));
  }).pipe(Effect.provide(TestClock.layer()), run);
  expect(failure).toMatchObject({ _tag: "DeadlineExceeded", delivery: "not-sent" });
  await lender.next("cancel");
});

// Parsing alone: nothing is dialled.
test.each([
  ["ws://127.0.0.1:1", {}, "ws://127.0.0.1:1/runtime-host"],
  ["http://localhost:1/mcp", {}, "ws://localhost:1/runtime-host"],
  ["ws://[::1]:1/own", {}, "ws://[::1]:1/own"],
  ["https://example.com/belay/mcp", {}, "wss://example.com/belay/runtime-host"],
  ["ws://example.com", {}, "in clear"],
  ["HTTP://example.com", {}, "in clear"],
  ["ws://127.0.0.1.example.com", {}, "in clear"],
  ["ws://example.com", { allowCleartext: true }, "ws://example.com/runtime-host"],
  ["wss://me:key@example.com", {}, "a user or a password"],
  ["wss://example.com", { token: "" }, "a lender token is needed"],
  ["wss://example.com", { token: "a\nb" }, "a header cannot carry"],
  ["ftp://example.com", {}, "no address"],
  ["example.com:7411", {}, "no address"],
  ["", {}, "no address"],
  [`/${"x".repeat(100)}`, {}, "at most 100 bytes"],
])("the address %j with %j gives %j", (to, options, expected) => {
  const parsed = parseAddress({ to, token: "key", ...options });
  expect(parsed.success?.url.href ?? parsed.failure.message).toContain(expected);
});
