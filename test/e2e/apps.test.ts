import { chromium } from "playwright-core";
import { build } from "rolldown";
import { expect, inject, onTestFinished, test } from "vitest";
import { agent, ERAS, overHttp } from "../support/Agent.ts";
import { locate } from "../support/ThirdParty.mjs";
import { inProject, printedUrl, Workspace } from "../support/Workspace.ts";

const MIME = "text/html;profile=mcp-app";
const capabilities = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [MIME] } } };

const withApps = (buttons, rest = {}, workspace = new Workspace(), env = {}) => {
  const entry = ([NAME, BUTTON]) => [
    NAME,
    {
      command: process.execPath,
      args: [inProject("test/fixtures/app.mjs")],
      env: { NAME, BUTTON, ...env },
    },
  ];
  return workspace.configure({
    mcpServers: Object.fromEntries(Object.entries(buttons).map(entry)),
    ...rest,
  });
};

const BUTTONS = { apples: "add_apple", pears: "add_pear" };

/** Each gives the function by which the host asks belay. */
const WAYS = {
  "on stdio": async (workspace, env) => {
    const client = await withApps(BUTTONS, {}, workspace, env).serve({ capabilities });
    return async (method, params) => (await client.request(method, params)).result;
  },
  ...Object.fromEntries(
    ERAS.map((era) => [
      `over HTTP, for a ${era} client and a server of each era`,
      async (workspace, env) => {
        const entries = Object.entries(BUTTONS).map(async ([NAME, BUTTON], at) => {
          const command = [process.execPath, inProject("test/fixtures/app.mjs")];
          return [
            NAME,
            {
              url: await printedUrl(
                workspace.spawn([ERAS[at]], { command, env: { NAME, BUTTON, ...env } }),
              ),
            },
          ];
        });
        workspace.configure({ mcpServers: Object.fromEntries(await Promise.all(entries)) });
        const { client } = await agent(workspace, era, {
          ...(await overHttp(workspace)),
          can: capabilities,
        });
        return (method, params) => client.request({ method, params });
      },
    ]),
  ),
};

test.skipIf(!inject("hasDesktop")).each(Object.keys(WAYS))(
  "two apps of one URI render in Chromium %s, and each button calls its own tool",
  async (way) => {
    const workspace = new Workspace();
    for (const name of ["app-page", "app-host"])
      await build({
        input: inProject(`test/fixtures/${name}.mjs`),
        logLevel: "silent",
        output: { file: workspace.path(`${name}.js`), minify: true, codeSplitting: false },
      });
    const ask = await WAYS[way](workspace, { PAGE: workspace.path("app-page.js") });
    const browser = await chromium.launch({ executablePath: locate("chromium") });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.exposeFunction("mcp", ask);
    await page.addScriptTag({ path: workspace.path("app-host.js"), type: "module" });
    await page.waitForFunction("window.show");
    const { tools } = await ask("tools/list");
    for (const name of Object.keys(BUTTONS)) {
      await page.evaluate(
        (tool) => window.show(tool),
        tools.find((tool) => tool.name === `${name}__show`),
      );
      const frame = page.frameLocator(`#${name}__show`);
      const output = () => frame.locator("output").textContent();
      await expect.poll(output).toBe(MIME);
      expect(await frame.locator("h1").textContent()).toBe(name);
      await frame.locator("button").click();
      await expect.poll(output).toBe(`${name} 1`);
    }
  },
);

test("a page's URI is kept apart under both keys, and its _meta and its server's own URI still hold", async () => {
  const client = await withApps({ a: "add_a", b: "add_b" }).serve({ capabilities });
  const uri = "ui://b.belay/counter/view.html";
  const { tools } = (await client.request("tools/list")).result;
  expect(tools.find(({ name }) => name === "b__show")._meta).toEqual({
    ui: { resourceUri: uri },
    "ui/resourceUri": uri,
  });
  expect((await client.request("resources/list")).result.resources.map((each) => each.uri)).toEqual(
    [uri.replace("b.", "a."), uri],
  );
  const read = async (wanted) =>
    (await client.request("resources/read", { uri: wanted })).result.contents[0];
  expect(await read(uri)).toMatchObject({ uri, _meta: { ui: { prefersBorder: true } } });
  expect((await read("ui://counter/view.html")).text).toContain("<h1>a</h1>");
});

test("a tool that is only for its page is kept from other clients, from search and from the model", async () => {
  const workspace = withApps({ a: "add" });
  const plain = await workspace.serve();
  expect(await plain.toolNames()).toEqual(["a__show"]);
  expect((await plain.call("a__show")).text).toBe("no pages");
  expect((await plain.call("a__add")).error.code).toBe(-32602);

  const client = await withApps({ a: "add" }, { toolMode: "search" }, workspace).serve({
    capabilities,
  });
  expect(await client.toolNames()).toEqual(["search_tools", "call_tool", "a__add", "a__show"]);
  expect((await client.call("search_tools", { query: "add counts" })).text).not.toContain("a__add");
  expect((await client.call("call_tool", { name: "a__add" })).isError).toBe(true);
  expect((await client.call("add")).text).toBe("a 1");
});

test("a name that two apps have is refused, and a profile serves one as it is directly", async () => {
  const workspace = withApps(
    { a: "add", b: "add" },
    { profiles: { b: { servers: ["b"], toolPrefix: "" } } },
  );
  const both = await workspace.serve({ capabilities });
  await both.toolNames();
  expect((await both.call("add")).error.message).toContain('"a" and "b" both have it');
  const one = await workspace.serve({ capabilities, flags: ["--profile", "b"] });
  expect((await one.request("tools/list")).result.tools).toMatchObject([
    { name: "add" },
    { name: "show", _meta: { ui: { resourceUri: "ui://counter/view.html" } } },
  ]);
  expect((await one.call("add")).text).toBe("b 1");
});
