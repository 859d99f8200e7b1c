// belay beside a direct connection, a bare relay and other gateways.
// Usage: npm run bench -- [--no-peers] [--quick]. With no peers, nothing is downloaded. A quick run
// only shows that the benchmark works.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { measureCalls } from "./calls.mjs";
import { measureAgainstDirect } from "./direct.mjs";
import { format, printMachine, printRow } from "./harness.mjs";
import { measureSandbox } from "./sandbox.mjs";
import { measureScale } from "./scale.mjs";
import { measureCommands, measureMemory, measureSlowServers } from "./starts.mjs";
import { installPeers, OWN } from "./subjects.mjs";
import { printTargets } from "./targets.mjs";
import { measureWidth } from "./width.mjs";

const isQuick = process.argv.includes("--quick");
const settings = {
  isQuick,
  rounds: isQuick ? 1 : 9,
  scratch: mkdtempSync(join(tmpdir(), "belay-bench-")),
};

/** A row for each subject, and in brackets its figure over the baseline's. */
const printTable = (title, columns, baseline, subjects) => {
  printRow([title, ...Object.values(columns)]);
  for (const [name, figures] of Object.entries(subjects)) {
    const cell = (key) =>
      format(figures[key]) +
      (name === baseline ? "" : ` (${(figures[key] / subjects[baseline][key]).toFixed(2)}×)`);
    printRow([`  ${name}`, ...Object.keys(columns).map(cell)]);
  }
  console.log();
};

const MEMORY = { mebibytes: "PSS, MiB" };
const SMALL = { p50: "p50, µs", p99: "p99, µs", rate: "calls/s" };

try {
  printMachine(settings.rounds);
  const hasPeers = !isQuick && !process.argv.includes("--no-peers");
  const peers = hasPeers ? installPeers(join(settings.scratch, "peers")) : {};
  const real =
    hasPeers && process.platform === "linux" ? await measureAgainstDirect(settings) : undefined;
  if (real !== undefined) {
    printTable("4 agents, 3 servers", MEMORY, "direct", real.three);
    printTable("4 agents, 3 of 8 used", MEMORY, "direct", real.eight);
    printTable("First answer", { ms: "ms" }, "direct", real.answer);
    printTable("All tools of 8 servers", { ms: "ms" }, "direct", real.list);
  }
  // These make every Node slower to start, an empty one too, which would flatter the ratios.
  delete process.env.NODE_EXTRA_CA_CERTS;
  delete process.env.NODE_OPTIONS;
  const { direct, ...gateways } = { ...OWN, ...peers };
  const { "own server": own, "shared server": shared, mcporter } = gateways;

  const calls = await measureCalls({ direct, ...gateways }, settings);
  printTable("Calls", { ...SMALL, oneMib: "1 MiB, ms", sixMib: "6 MiB, ms" }, "bare relay", calls);
  printTable("Scale", SMALL, "small", await measureScale(settings));
  const starts = await measureCommands(peers, settings);
  printTable("Starts", { ms: "ms" }, "empty Node", starts);
  printTable(
    "Idle memory",
    { mebibytes: "RSS, MiB" },
    "bare relay",
    await measureMemory(gateways, settings),
  );
  const listers = { own, shared, ...(mcporter && { mcporter }) };
  printTable(
    "Ten slow servers",
    { ms: "ms" },
    "direct",
    await measureSlowServers(listers, settings),
  );
  const sandbox =
    !isQuick && process.platform === "linux" ? await measureSandbox(settings) : undefined;
  if (sandbox !== undefined)
    printTable(
      "Sandbox",
      { ms: "first answer, ms", p50: "p50, µs", ...MEMORY },
      "no sandbox",
      sandbox,
    );
  printRow(["Width", "usual, ms", "ten times, ms"]);
  for (const [name, { usual, large }] of Object.entries(await measureWidth(settings)))
    printRow([`  ${name}`, format(usual), `${format(large)} (${(large / usual).toFixed(2)}×)`]);
  console.log();
  printTargets({ direct: real, calls, starts, sandbox });
} finally {
  rmSync(settings.scratch, { recursive: true, force: true });
}
