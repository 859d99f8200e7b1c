import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { pipeTransport } from "../../../../src/services/capabilities/browser/chromium/Pipe.ts";
import { switchesFor } from "../../../../src/services/capabilities/browser/chromium/Switches.ts";
import { Browsers, ledgerSite } from "../../../support/Browsers.ts";
import { inProject, processTable, Workspace } from "../../../support/Workspace.ts";

const setUp = async () => {
  const workspace = new Workspace();
  const [browsers, site] = [new Browsers(), await ledgerSite()];
  onTestFinished(() => browsers.close().then(site.close));
  // Each process of a browser, its crash handlers too, has a folder of the workspace among its arguments.
  const processes = () =>
    processTable().filter(({ args }) => args.includes(workspace.folder) && args.includes("chrom"));
  return {
    workspace,
    browsers,
    site,
    processes,
    leaders: () =>
      processes().filter(
        ({ args }) => /--remote-debugging-pipe/.test(args) && !/--type=/.test(args),
      ),
    leftovers: () =>
      readdirSync(workspace.folder).filter((name) => /^belay-|chromium|playwright/.test(name)),
    view: (options) =>
      browsers.view({ stateFolder: workspace.path("home/state"), ...options }, workspace.env),
    visit: async (context, path) => {
      await (await context.newPage()).goto(site.origin + path);
      return site.cookies.at(-1);
    },
  };
};

test("the browser is off by default, and a wrong entry says where it is wrong", async () => {
  const workspace = new Workspace().configure({ browser: { headles: true } });
  const off = await workspace.run("list");
  expect(off.stdout).not.toContain("open");
  expect(off.stderr).toMatch(/headles.*headless/);
  workspace.configure({ browser: { enabled: true, blockedOrigins: ["example.com"] } });
  const wrong = await workspace.run("list browser");
  expect(wrong.stdout + wrong.stderr).toMatch(/config\.json:5.*is not an origin such as/);
});

test("a browser that is missing or does not start is explained", async () => {
  const { workspace, view, leftovers } = await setUp();
  const executablePath = workspace.path("broken");
  expect(await (await view({ executablePath })).failure("a")).toMatch(
    /not a program\. Install Chromium/,
  );
  writeFileSync(`${executablePath}-too`, "#!/bin/sh\necho No usable sandbox! >&2; exit 3", {
    mode: 0o755,
  });
  expect(await (await view({ executablePath: `${executablePath}-too` })).failure("a")).toMatch(
    /exited with code 3\..*user namespaces\.\nNo usable sandbox!/,
  );
  expect(await (await view({ profile: "../up" })).failure("a")).toMatch(/browser.profile must be/);
  await expect.poll(leftovers).toEqual([]);
});

test("the sandbox is off for root alone", () => {
  const getuid = vi.spyOn(process, "getuid");
  onTestFinished(() => getuid.mockRestore());
  const isOff = (uid) => {
    getuid.mockReturnValue(uid);
    return switchesFor({ headless: true, dataFolder: "data" }).includes("--no-sandbox");
  };
  expect([0, 1000].map(isOff)).toEqual([true, false]);
});

test("an oversized reply from the browser fails its request alone", async () => {
  const [output, messages] = [new PassThrough(), []];
  pipeTransport(new PassThrough(), output).onmessage = (message) => messages.push(message);
  output.write('{"id":7,"result":"');
  for (let count = 0; count < 65; count++) output.write(Buffer.alloc(2 ** 20, "x"));
  for (const part of ['","session', 'Id":"AB"}', '\0{"id"', ":8}\0"]) output.write(part);
  await expect
    .poll(() => messages)
    .toMatchObject([{ id: 7, sessionId: "AB", error: {} }, { id: 8 }]);
});

describe.skipIf(!inject("hasDesktop"))("with Chromium", () => {
  test("views share one browser, sessions no cookies, and a crash costs one restart", async () => {
    const { browsers, view, visit, leaders, processes, leftovers } = await setUp();
    const [first, second] = [await view(), await view({ hangTimeoutMs: 1 })];
    expect([processes(), leftovers()]).toEqual([[], []]);
    const [ann, same, bob] = await Promise.all([
      first.context("ann"),
      second.context("ann"),
      second.context("bob"),
    ]);
    expect(same).toBe(ann);
    expect(leaders()).toHaveLength(1);
    await visit(ann, "/?set=who=ann");
    expect([await visit(ann, "/"), await visit(bob, "/")]).toEqual(["who=ann", undefined]);
    expect(await ann.pages()[0].evaluate("[innerWidth, innerHeight]")).toEqual([1280, 800]);

    await first.close();
    await browsers.release("bob");
    expect(ann.browser().contexts()).not.toContain(bob);
    expect(await second.context("ann")).toBe(ann);

    process.kill(leaders()[0].pid, "SIGKILL");
    await expect.poll(() => ann.browser().isConnected()).toBe(false);
    expect(await visit(await second.context("ann"), "/")).toBeUndefined();
    expect([leaders().length, leftovers().length]).toEqual([1, 1]);
    await second.close();
    expect(leftovers()).toEqual([]);
    await expect.poll(processes).toEqual([]);
  });

  test("it stops when idle but not during a call, and asks for nothing by itself", async () => {
    const { workspace, view, visit, processes, leftovers } = await setUp();
    // Whatever is not for loopback ends at this server.
    const outside = await ledgerSite();
    onTestFinished(outside.close);
    const executablePath = workspace.path("wrapper");
    writeFileSync(
      executablePath,
      `#!/bin/sh\nexec chromium --proxy-server=${outside.origin} "$@"`,
      { mode: 0o755 },
    );
    const handlers = () =>
      ["SIGINT", "SIGTERM", "SIGHUP"].map((name) => process.listenerCount(name));
    const before = handlers();
    await (
      await view({ executablePath, idleTimeoutMs: 50 })
    ).during("a", async (context) => {
      await visit(
        context,
        "/?body=<form><input name=email><input name=city><input type=password></form>",
      );
      await sleep(500);
      expect(await context.pages()[0].evaluate("1 + 1")).toBe(2);
      expect(handlers()).toEqual(before);
    });
    await expect.poll(() => [processes(), leftovers()]).toEqual([[], []]);
    expect(outside.connections).toBe(0);
  });

  test("a profile has one owner, keeps its cookies, and obeys the origins", async () => {
    const { workspace, browsers, site, view, visit } = await setUp();
    const work = await view({ profile: "work" });
    await visit(await work.context("ann"), "/?set=brief=1&set=lasting=2;max-age=999");
    workspace.configure({ browser: { enabled: true, profile: "work" } });
    const [here, elsewhere] = await Promise.all([
      work.failure("bob"),
      workspace.run(["call", "browser.open", `url=${site.origin}`]),
    ]);
    for (const text of [here, elsewhere.stdout + elsewhere.stderr])
      expect(text).toContain('The profile "work" is in use by another session');

    await browsers.release("ann");
    const context = await (
      await view({ profile: "work", allowedOrigins: [site.origin] })
    ).context("bob");
    expect((await visit(context, "/")).split("; ").toSorted()).toEqual(["brief=1", "lasting=2"]);
    await expect(context.pages()[0].goto(`http://localhost:${site.port}/refused`)).rejects.toThrow(
      /net::ERR_/,
    );
    expect(site.paths).not.toContain("/refused");
  });

  test("a profile's cookies open in version 1, and those of a later version are left alone", async () => {
    const { workspace, view, visit } = await setUp();
    const version1 = readFileSync(inProject("test/fixtures/cookies-v1.json"), "utf8");
    const store = (profile, text) => {
      const path = workspace.path(`home/state/profiles/${profile}/cookies.json`);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      return path;
    };
    store("now", version1);
    const sent = await visit(await (await view({ profile: "now" })).context("ann"), "/");
    expect(sent.split("; ").toSorted()).toEqual(["lasting=2", "who=ann"]);

    const path = store("later", version1.replace('"version": 1', '"version": 3'));
    expect(await (await view({ profile: "later" })).failure("bob")).toContain("a later belay");
    expect(JSON.parse(readFileSync(path, "utf8")).version).toBe(3);
  });

  test("a context lasts from one command to the next, and SIGKILL of the daemon leaves nothing", async () => {
    const { workspace, site, processes, leaders, leftovers } = await setUp();
    workspace.withDaemon().configure({ browser: { enabled: true } });
    for (const path of ["/?set=who=ann", "/"])
      expect(
        await workspace.run(["call", "browser.open", `url=${site.origin}${path}`]),
      ).toMatchObject({ code: 0 });
    expect(site.cookies).toEqual([undefined, "who=ann"]);
    expect(leftovers()).toHaveLength(1);
    expect(await workspace.run("logs browser")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("keeps no stderr of its own capabilities"),
    });
    process.kill(leaders()[0].parent, "SIGKILL");
    await expect.poll(() => [processes(), leftovers()]).toEqual([[], []]);
  });

  test("open names the rule that a redirect breaks", async () => {
    const { workspace, site } = await setUp();
    workspace.configure({ browser: { enabled: true, allowedOrigins: [site.origin] } });
    const elsewhere = `http://localhost:${site.port}`;
    const url = `${site.origin}/?${new URLSearchParams({ to: `${elsewhere}/refused` })}`;
    const { stdout, stderr } = await workspace.run(["call", "browser.open", `url=${url}`]);
    expect(stdout + stderr).toMatch(/✗ open — unmet: It redirects elsewhere.*allowedOrigins/);
    expect(site.paths).not.toContain("/refused");
  });

  test("an edit of the file holds for a page that is being served", async () => {
    const { workspace, site } = await setUp();
    const configure = (blocked) =>
      workspace.configure({ browser: { enabled: true, blockedOrigins: [blocked] } });
    const client = await configure(`http://localhost:${site.port}`).serve();
    const body = "<p>Open<script>fetch('/stream').then((reply) => (window.kept = reply))</script>";
    await client.call("browser__open", { url: `${site.origin}/?${new URLSearchParams({ body })}` });
    await expect.poll(() => site.paths).toContain("/stream");
    configure(site.origin);
    await expect.poll(() => site.sockets.size).toBe(0);
    expect((await client.call("browser__look")).text).toContain('"Open"');
    client.child.stdin.end();
    await client.child.ended;
  });

  test("listing its tools does not load Playwright", async () => {
    const { workspace } = await setUp();
    const [preload, mark] = [workspace.path("preload.cjs"), workspace.path("loaded")];
    writeFileSync(
      preload,
      `process.on("exit", () => require("fs").writeFileSync(${JSON.stringify(mark)}, Object.keys(require.cache).join()))`,
    );
    workspace.configure({ browser: { enabled: true } });
    const env = { ...workspace.env, NODE_OPTIONS: `--require=${preload}` };
    expect((await workspace.run("list browser", { env })).stdout).toContain("open");
    expect(readFileSync(mark, "utf8")).not.toContain("playwright");
  });
});
