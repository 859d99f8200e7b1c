// Looking and acting through `belay serve`, beside xa11y used directly, on a private display.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Display } from "../test/support/Display.mjs";
import { beside, format, percentile, printMachine, printRow, start, timeEach } from "./harness.mjs";

const ROUNDS = process.argv.includes("--quick") ? 1 : 15;
const SIZES = [300, 900];
/** The panel's nodes besides its rows. */
const FIXED_NODES = 36;

const countNodes = ({ children }) => children.reduce((sum, child) => sum + countNodes(child), 1);

const display = await Display.start();
try {
  Object.assign(process.env, display.env);
  const { App } = await import("@crowecawcaw/xa11y");
  writeFileSync(join(display.folder, "belay.json"), JSON.stringify({ desktop: { enabled: true } }));
  const env = { ...display.env, BELAY_HOME: display.folder };
  const belay = await start([beside("../dist/cli.cjs"), "serve", "--standalone"], env);
  // A refusal is quick too, so every answer is checked.
  const use = async (tool, args, wanted) => {
    const { result } = await belay.request("tools/call", {
      name: `desktop__${tool}`,
      arguments: args,
    });
    if (!result.content[0].text.includes(wanted))
      throw new Error(result.content[0].text.slice(0, 300));
  };

  printMachine(ROUNDS);
  printRow(["ms", "xa11y", "belay"]);
  for (const size of SIZES) {
    const ledger = join(display.folder, `ledger-${size}`);
    const rows = size - FIXED_NODES;
    const panel = await display.open("/usr/bin/python3", [
      beside("../test/fixtures/panel.py"),
      JSON.stringify({ ledger, rows }),
    ]);
    const app = await App.byPid(panel.pid);
    const nodes = countNodes(await app.tree());
    let count = 0;
    const press = (name) => async () => {
      count++;
      await app.locator(`button[name="${name}"]`).press();
    };
    const step = (name) => () => {
      const expect = { selector: { name: `Count ${++count}` }, exists: true };
      return use(
        "act",
        { steps: [{ kind: "click", selector: { role: "button", name }, expect }] },
        "✓ click — verified (background)",
      );
    };
    const pairs = {
      [`look, ${nodes} nodes`]: [
        () => app.tree(),
        () => use("look", { window: panel.windowId }, '"Row 200"'),
      ],
      "  press the first button": [press("Count"), step("Count")],
      "  press the last button": [press(`Row ${rows}`), step(`Row ${rows}`)],
    };
    for (const [label, pair] of Object.entries(pairs)) {
      const times = [[], []];
      // The two take turns, and the first round only warms up.
      for (let round = 0; round <= ROUNDS; round++)
        for (const [side, work] of pair.entries()) times[side].push(...(await timeEach(1, work)));
      const [direct, through] = times.map((all) => percentile(all.slice(1), 0.5));
      printRow([label, format(direct), `${format(through)} (${(through / direct).toFixed(2)}×)`]);
    }
    const clicks = readFileSync(ledger, "utf8").match(/"click"/g).length;
    if (clicks !== count) throw new Error(`${count} presses made ${clicks} clicks`);
    await panel.end();
  }
  console.log(
    "\nbelay's press is a verified step, with the next observation. xa11y's is not verified.",
  );
  await belay.close();
} finally {
  await display.stop();
}
