// How well search_tools finds real servers' tools. `--tuning` measures those that may be tuned to,
// and prints its misses. The queries and their right answers are model-labelled.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ensure, folderOf, run } from "../../test/support/ThirdParty.mjs";
import { beside, percentile, start } from "../harness.mjs";

const read = (name) => JSON.parse(readFileSync(beside(`search/${name}.json`), "utf8"));
const isTuning = process.argv.includes("--tuning");
const servers = Object.entries(read("servers"));
const packages = servers.map(([, server]) => server.package);
ensure(packages, (folder) =>
  run("npm", ["install", "--prefix", folder, "--ignore-scripts", ...packages]),
);
const installed = folderOf(packages);

// They are only listed, and get no network.
const entryOf = ({ package: spec, bin, args, env }) => ({
  command: process.execPath,
  args: [join(installed, "node_modules", spec.replace(/@[^@]+$/, ""), bin), ...args],
  env,
  sandbox: { read: [join(installed, "node_modules")], write: [] },
});
const folder = mkdtempSync(join(tmpdir(), "belay-search-"));
const [config, work] = ["config.json", "work"].map((name) => join(folder, name));
mkdirSync(work);
const mcpServers = Object.fromEntries(servers.map(([name, server]) => [name, entryOf(server)]));
writeFileSync(config, JSON.stringify({ toolMode: "search", mcpServers }));
const env = { PATH: process.env.PATH, BELAY_CONFIG: config, BELAY_HOME: join(installed, "belay") };
const client = await start([beside("../dist/cli.cjs"), "serve", "--standalone"], env, work);

const search = async (query) =>
  (await client.request("tools/call", { name: "search_tools", arguments: { query } })).result
    .content[0].text;

// A search that finds nothing waits for every server, and counts their tools.
const { servers: counts, notes } = JSON.parse(await search("zzzzzzzzzzzz"));
if (Object.values(counts).includes(0)) throw new Error(notes.join("\n"));

const answers = [];
for (const { query, tools: right } of read(isTuning ? "tuning" : "held-out")) {
  const began = performance.now();
  const text = await search(query);
  const ms = performance.now() - began;
  const { tools, more = [] } = JSON.parse(text);
  const names = [...tools.map(({ name }) => name), ...more];
  const rank = names.findIndex((name) => right.includes(name)) + 1 || Infinity;
  answers.push({ rank, ms, bytes: Buffer.byteLength(text), isWhole: rank <= tools.length });
  if (isTuning && rank > 5)
    console.log(`${query} (${rank})\n  wanted ${right}\n  got ${names.slice(0, 5)}`);
}
await client.close();
rmSync(folder, { recursive: true });

const count = (holds) => answers.filter(holds).length;
const at = (key, share) =>
  Math.round(
    percentile(
      answers.map((answer) => answer[key]),
      share,
    ),
  );
console.log(
  `${answers.length} queries over ${Object.values(counts).reduce((sum, each) => sum + each)} tools of ${servers.length} servers`,
);
console.log(
  `A right tool is first: ${count(({ rank }) => rank === 1)}. Among the first five: ${count(({ rank }) => rank <= 5)}. Given with its schema: ${count(({ isWhole }) => isWhole)}`,
);
console.log(
  `Bytes of an answer: median ${at("bytes", 0.5)}, 90th percentile ${at("bytes", 0.9)}. Median time: ${at("ms", 0.5)} ms`,
);
