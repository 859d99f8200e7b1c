import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as TestClock from "effect/testing/TestClock";
import { it } from "@effect/vitest";
import { expect, test } from "vitest";
import { ToolIndex } from "../../../src/services/gateway/ToolIndex.ts";
import { searchTools } from "../../../src/services/gateway/ToolSearch.ts";
import { Runtime } from "../../../src/services/runtime/Runtime.ts";
import { inProject, Workspace } from "../../support/Workspace.ts";

const official = (name, ...args) => ({
  command: process.execPath,
  args: [inProject(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

const CAMEL = [
  { name: "listPullRequests", description: "Lists the pull requests of a GitHub repository" },
  { name: "getHTTPStatus" },
  { name: "createIssue", description: "Opens a ticket" },
  { name: "createIssueComment" },
  { name: "listBranches" },
  { name: "tenki", description: "明日の天気を調べる" },
];

const BEST = {
  "write a file": "files__write_file",
  write_file: "files__write_file",
  writeFile: "files__write_file",
  writefile: "files__write_file",
  "wirte file": "files__write_file",
  "mvoe file": "files__move_file",
  rename: "files__move_file",
  "create directories": "files__create_directory",
  "creat directroy": "files__create_directory",
  "files.get_file_info": "files__get_file_info",
  "read multiple files at once": "files__read_multiple_files",
  "delete an entity": "memory__delete_entities",
  "add observation": "memory__add_observations",
  "search the knowledge graph": "memory__search_nodes",
  "pull request": "hub__listPullRequests",
  github: "hub__listPullRequests",
  "http statuses": "hub__getHTTPStatus",
  "create issues": "hub__createIssue",
  "comment on an issue": "hub__createIssueComment",
  tickets: "hub__createIssue",
  branch: "hub__listBranches",
  天気: "hub__tenki",
};

test("the tool that is meant comes first, among those of real servers", async () => {
  const workspace = new Workspace();
  const hub = workspace.fixture("hub", { lists: { tools: CAMEL } });
  const mcpServers = { files: official("filesystem", "."), memory: official("memory"), hub };
  const client = await workspace.configure({ toolMode: "search", mcpServers }).serve();
  const best = {};
  for (const query of Object.keys(BEST))
    best[query] = JSON.parse((await client.call("search_tools", { query })).text).tools[0]?.name;
  expect(best).toEqual(BEST);
});

const arriving = (name, after) => ({
  name,
  open: (host) =>
    Effect.succeed({
      discover: () => Effect.map(after, () => host.publish({ tools: [{ name: "paint" }] })),
    }),
});

it.effect(
  "a search outwaits a list for a slow server, and waits only once for one that never answers",
  () =>
    Effect.gen(function* () {
      const capabilities = [
        arriving("slow", yield* Effect.cached(Effect.sleep("12 seconds"))),
        arriving("hung", Effect.never),
      ];
      const view = yield* (yield* Runtime).open({ capabilities });
      const within = Effect.fnUntraced(function* (time, query) {
        const searching = yield* Effect.forkChild(
          searchTools(view, query, ({ definition }) => definition),
        );
        yield* TestClock.adjust(time);
        return yield* Fiber.join(searching);
      });
      expect(yield* within("13 seconds", "paint")).toMatchObject({
        tools: [{ name: "slow__paint" }],
        notes: [expect.stringContaining('"hung" has not answered')],
      });
      expect((yield* within("30 seconds", "sing")).tools).toEqual([]);
      expect((yield* searchTools(view, "sing", ({ definition }) => definition)).tools).toEqual([]);
    }).pipe(Effect.provide(Runtime.layer)),
);

it.live(
  "a catalog of endless different words is indexed in turns and in part, with every name",
  () =>
    Effect.gen(function* () {
      const word = (tool, at) => `w${tool}x${at}x`;
      const tools = Array.from({ length: 1024 }, (_, tool) => {
        const description = Array.from({ length: 180 }, (_word, at) => word(tool, at)).join(" ");
        const name = `tool${tool}x`;
        return { capability: "s", name, definition: { name, description, inputSchema: {} } };
      });
      const index = new ToolIndex(tools);
      // One that is interrupted has got part of the way.
      const first = yield* Effect.forkChild(index.build, { startImmediately: true });
      expect(first.pollUnsafe()).toBeUndefined();
      yield* Effect.andThen(Fiber.interrupt(first), index.build);
      for (const query of ["TOOL1023X", word(1023, 0)])
        expect(index.search(query).tools[0].name).toBe("tool1023x");
      expect(index.search(word(1023, 179)).isSure).toBe(false);
    }),
);
