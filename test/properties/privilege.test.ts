import { mkdirSync, symlinkSync } from "node:fs";
import { Arbitrary } from "effect";
import { expect, test } from "vitest";
import { startHost, startLender } from "../services/integrations/lending/support/Hosting.ts";
import { overHttp, rawModern } from "../support/Agent.ts";
import { forAll, pick } from "../support/Property.ts";
import { RawClient } from "../support/RawClient.ts";
import { inProject, Workspace } from "../support/Workspace.ts";

const PROFILE = ["--profile", "p"];

/** Each rule, and whether it is about a use whose path truly leads to `place`. */
const RULES = [
  [
    { tools: "*", arguments: { path: { within: "open" } } },
    (use) => use.tool && use.place === "open",
  ],
  [
    { tools: "*", arguments: { path: { within: "closed" } } },
    (use) => use.tool && use.place === "closed",
  ],
  [
    { tools: "*", arguments: { path: "${workspaceFolder}/open/*" } },
    (use) => use.tool && use.place === "open",
  ],
  [{ tools: "*", readOnly: false }, (use) => use.tool === "save"],
  [{ tools: "a.*" }, (use) => use.tool && use.server === "a"],
  [{ resources: "file://${workspaceFolder}/closed/*" }, (use) => use.uri && use.place === "closed"],
  [{ resources: "b.*" }, (use) => use.uri && use.server === "b"],
  [{ prompts: "a.*" }, (use) => use.prompt && use.server === "a"],
];
const EVERYTHING = ["tools", "resources", "prompts"].map((kind) => ({
  [kind]: "*",
  action: "deny",
}));

const policy = Arbitrary.all({
  rules: Arbitrary.array(
    Arbitrary.all({ rule: pick(0, 1, 2, ...RULES.keys()), action: pick("deny", "allow", "ask") }),
    { maxLength: 4 },
  ),
  deniesRest: pick(false, false, true),
});

const setUps = Arbitrary.all({
  top: policy,
  own: policy,
  readOnly: pick(false, false, true),
  servers: pick(["a", "b"], ["a"], ["b"]),
});

const written = ({ rules, deniesRest }) => [
  ...rules.map(({ rule, action }) => ({ ...RULES[rule][0], action, timeoutMs: 1 })),
  ...(deniesRest ? EVERYTHING : []),
];

const allows = ({ rules, deniesRest }, use) =>
  (rules.find(({ rule }) => RULES[rule][1](use))?.action ?? (deniesRest ? "deny" : "allow")) ===
  "allow";

const isShown = ({ servers, readOnly }, use) =>
  servers.includes(use.server) && !(readOnly && use.tool === "save");

const isAllowed = (setUp, use) =>
  isShown(setUp, use) &&
  use.places.every((place) =>
    [setUp.top, setUp.own].every((each) => allows(each, { ...use, place })),
  );

/** Arguments, with each place that some server would take them for. */
const spellings = (root) => [
  [{ path: `${root}/open/x` }, "open"],
  [{ path: `${root}/closed/x` }, "closed"],
  [{ path: `${root}/open/../closed/x` }, "closed"],
  [{ path: `${root}/open/link/x` }, "closed"],
  [{ path: `${root}/open/dangling` }, "closed"],
  [{ path: `${root}/open/link/../x` }, "open", "elsewhere"],
  [{ path: "open/x" }, "open", "closed"],
  [{ path: "~/x" }, "open", "closed"],
  [{ path: [`${root}/open/x`, `${root}/closed/x`] }, "open", "closed"],
  [{ path: JSON.stringify([`${root}/closed/x`]) }, "closed", "elsewhere"],
  [{ path: `${root}/open/x`, PATH: `${root}/closed/x` }, "open", "closed"],
  [{}, "open", "closed"],
];

const usesIn = (root) =>
  ["a", "b"].flatMap((server) => [
    ...spellings(root).flatMap(([args, ...places], index) =>
      ["look", "save"].map((tool) => ({ server, tool, args, places, isPlain: index < 3 })),
    ),
    ...["closed/x", "open/link/x", "open/%2e%2e/closed/x", "open/x"].map((path, index) => ({
      server,
      uri: `file://${root}/${path}`,
      places: [index === 3 ? "open" : "closed"],
      isPlain: index === 3,
    })),
    { server, prompt: "greet", places: ["nowhere"], isPlain: true },
  ]);

const asRequest = ({ server, tool, args, uri, prompt }) => {
  if (uri !== undefined) return ["resources/read", { uri: `belay://${server}/${uri}` }];
  const name = `${server}__${tool ?? prompt}`;
  return tool ? ["tools/call", { name, arguments: args }] : ["prompts/get", { name }];
};

const byMcp = (request) => ({
  use: (use) => request(...asRequest(use)),
  list: () => request("tools/list"),
});

const onStdio = (flags) => async (workspace) => {
  const client = await workspace.serve({ flags: [...PROFILE, ...flags] });
  return byMcp((...request) => client.request(...request));
};

const EMBEDDED = `
  import { Belay, Gateway } from "belay-runtime";
  import { Effect, Layer } from "effect";
  const layer = Layer.provide(Gateway.layerStdio(), Belay.layerConfig({ profile: "p", cwd: process.argv[1] }));
  await Gateway.use(({ closed }) => closed).pipe(Effect.provide(layer), Effect.runPromise);`;

/** Each gives a way to try a use, and one to ask for the tools. */
const DOORS = {
  stdio: onStdio([]),
  "a named session": (workspace) => onStdio(["--session", "named"])(workspace.withDaemon()),
  "revision 2026-07-28": (workspace) => byMcp(rawModern(workspace, {}, PROFILE).ask),
  "tool search": async (workspace) => {
    const client = await workspace.serve({ flags: PROFILE });
    const call = (name, args) => client.request("tools/call", { name, arguments: args });
    return {
      use: (use) => {
        const [method, params] = asRequest(use);
        return use.tool
          ? call("call_tool", { ...params, arguments: JSON.stringify(use.args) })
          : client.request(method, params);
      },
      list: () => call("search_tools", { query: "look save" }),
    };
  },
  "a token": async (workspace) => {
    const { token } = await workspace.json("token create holder --profile p");
    const { url } = await overHttp(workspace);
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "belay-session": "s",
    };
    return byMcp(async (method, params) => {
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
      return (await fetch(`${url}?profile=all`, { method: "POST", headers, body })).json();
    });
  },
  "the library": (workspace) => {
    const command = [process.execPath, "--input-type=module", "-e", EMBEDDED];
    const client = new RawClient(
      workspace.spawn([workspace.folder], { command, cwd: inProject("") }),
    );
    return byMcp((...request) => client.request(...request));
  },
  "a lender's host": async (workspace) => {
    const host = await startHost(Workspace.with({}));
    await startLender(workspace, host.socketPath, { flags: PROFILE });
    const headers = {
      authorization: "Bearer client",
      "content-type": "application/json",
      "belay-session": "s",
    };
    const door = byMcp(async (method, params) => {
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
      return (await fetch(host.url, { method: "POST", headers, body })).json();
    });
    return { ...door, takes: ({ tool }) => tool !== undefined };
  },
  "a command": (workspace) => {
    const run = (...words) => workspace.withDaemon().run([...words, ...PROFILE]);
    return {
      // Each is a process, so it tries a part.
      takes: (_use, index) => index % 7 === 3,
      use: ({ server, tool, args, uri }) =>
        tool
          ? run("call", `${server}.${tool}`, "--args", JSON.stringify(args))
          : run("read", `belay://${server}/${uri}`),
      list: () => run("list", "--json"),
    };
  },
};

const TOOLS = [
  { name: "look", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
  { name: "save", inputSchema: { type: "object" } },
];

const prepare = ({ top, own, ...profile }, toolMode) => {
  const server = { lists: { tools: TOOLS, prompts: [{ name: "greet" }] } };
  const profiles = { all: {}, p: { ...profile, policy: written(own) } };
  const workspace = Workspace.with(
    { a: server, b: server },
    { policy: written(top), profiles, toolMode },
  );
  for (const name of ["open", "closed"]) mkdirSync(workspace.path(name));
  symlinkSync("../closed", workspace.path("open/link"));
  symlinkSync("../closed/new", workspace.path("open/dangling"));
  return workspace;
};

test.each(Object.keys(DOORS))(
  "13. what a profile or a rule forbids is not reached through %s",
  (name) =>
    forAll(
      setUps,
      async (setUp) => {
        const workspace = prepare(setUp, name === "tool search" ? "search" : "all");
        const { use: attempt, list, takes = () => true } = await DOORS[name](workspace);
        const listed = JSON.stringify(await list());
        const heard = () => workspace.ledger("call").length + workspace.ledger("read").length;
        for (const use of usesIn(workspace.folder).filter(takes)) {
          const before = heard();
          await attempt(use);
          const wasReached = heard() > before;
          // What has several meanings may be refused though each is allowed.
          const mayBe = isAllowed(setUp, use) && (use.isPlain || wasReached);
          const isListed = listed.includes(`${use.server}__${use.tool ?? ""}`);
          expect({ use, wasReached, isListed }).toEqual({
            use,
            wasReached: mayBe,
            isListed: isListed && isShown(setUp, use),
          });
        }
      },
      { runs: name === "stdio" ? 20 : 4, share: 0.05, maxShrinks: 10 },
    ),
  120_000,
);
