import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { inProject, Workspace } from "../support/Workspace.ts";

const TEXT = Array.from({ length: 3000 }, (_, n) => `line ${n}: é漢😀 (a+b)`).join("\n");

const withFile = (rest) => {
  const workspace = new Workspace();
  writeFileSync(workspace.path("long.txt"), TEXT);
  const args = [
    inProject("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"),
    workspace.folder,
  ];
  workspace.configure({
    mcpServers: { f: { command: process.execPath, args } },
    results: { maxInlineBytes: 4000 },
    ...rest,
  });
  const read = (client, more) =>
    client.call("f__read_text_file", { path: workspace.path("long.txt"), ...more });
  return { workspace, read };
};

const nextOf = ({ content }) => JSON.parse(/{.*}/.exec(content[1].text)?.[0] ?? "null");
const bytesOf = ({ content }) => Buffer.byteLength(content.map(({ text }) => text).join(""));

test("the pages of a long result make up all of it, and a short one is untouched", async () => {
  const { workspace, read } = withFile();
  const client = await workspace.serve();
  const { tools } = (await client.request("tools/list")).result;
  expect(tools.at(-1).name).toBe("read_result");
  expect(tools.filter(({ outputSchema }) => outputSchema)).toEqual([]);
  const pages = [await read(client)];
  while (nextOf(pages.at(-1))) pages.push(await client.call("read_result", nextOf(pages.at(-1))));
  expect(pages.map(({ text }) => text).join("")).toBe(TEXT);
  expect(pages.filter((page) => bytesOf(page) > 4000 || !page.text.isWellFormed())).toEqual([]);
  expect((await read(client, { head: 1 })).structuredContent).toEqual({
    content: TEXT.split("\n")[0],
  });
  expect((await workspace.json("calls")).length).toBeLessThanOrEqual(2);
});

test("a result is searched for plain text, by its own session alone", async () => {
  const { workspace, read } = withFile();
  const client = await workspace.serve();
  const { handle } = nextOf(await read(client));
  const find = (query, cursor) => client.call("read_result", { handle, query, cursor });
  expect((await find("LINE 2999:")).text).toMatch(/^\[cursor \d+\] [^]*line 2999: é漢😀/);
  expect((await find(".*")).text).toBe("[No match.]");
  const many = await find("(a+b)");
  expect(bytesOf(many)).toBeLessThanOrEqual(4000);
  expect((await find("(a+b)", /"(\d+)"/.exec(many.content[1].text)[1])).text).not.toContain(
    "line 0:",
  );
  expect((await find("x", "-1")).isError).toBe(true);
  expect((await (await workspace.serve()).call("read_result", { handle })).text).toContain(
    "no such result",
  );
});

test("the oldest results give way, and a script sees results whole", async () => {
  const { workspace, read } = withFile({
    limits: { storedResultBytes: 2 * Buffer.byteLength(TEXT) + 100 },
    toolMode: "code",
  });
  const client = await workspace.serve();
  const results = [await read(client), await read(client), await read(client)];
  const later = await Promise.all(
    results.map((result) => client.call("read_result", nextOf(result))),
  );
  expect(later.map(({ isError }) => isError)).toEqual([true, undefined, undefined]);
  const code = `return (await tools.f.read_text_file({ path: ${JSON.stringify(workspace.path("long.txt"))} })).content[0].text.length`;
  expect((await client.call("run_code", { code })).text).toBe(String(TEXT.length));
});

test("matches are given once and at whole characters, a list is not given twice, and wrong input is named", async () => {
  const client = await Workspace.with({ s: {} }, { results: { maxInlineBytes: 4000 } }).serve();
  const give = (texts, structuredContent) =>
    client.call("s__give", {
      result: { content: texts.map((text) => ({ type: "text", text })), structuredContent },
    });
  const items = ["a", "b", "c"].map((letter) => ({ text: letter.repeat(1000) }));
  expect(
    (
      await give(
        items.map((item) => JSON.stringify(item)),
        { result: items },
      )
    ).content,
  ).toHaveLength(3);

  const { handle } = nextOf(await give([`${"😀".repeat(2000)}END end end`]));
  const read = (more) => client.call("read_result", { handle, ...more });
  expect((await read({ query: "nd" })).text).toMatch(/^\[cursor 3880\] (😀)+END end end$/u);
  expect((await read({ cursor: "3999" })).text).toBe("😀END end end");
  for (const wrong of [
    { query: "x".repeat(40_000) },
    { handle: { toString: 1 } },
    { cursor: { toString: 1 } },
  ])
    expect(await read(wrong)).toMatchObject({
      isError: true,
      text: expect.stringContaining(Object.keys(wrong)[0]),
    });
});
