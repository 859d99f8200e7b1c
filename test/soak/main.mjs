import { parseArgs } from "node:util";
import { soak } from "./Soak.mjs";

const DEFAULTS = { seed: "belay", calls: "200000", seconds: "900", sessions: "50" };
const USAGE = "Usage: npm run soak -- [--seed TEXT] [--calls N] [--seconds N] [--sessions N]";

const readOptions = () => {
  const flags = Object.keys(DEFAULTS).map((name) => [name, { type: "string" }]);
  const { seed, ...counts } = {
    ...DEFAULTS,
    ...parseArgs({ options: Object.fromEntries(flags) }).values,
  };
  const options = { seed, stretches: 5 };
  for (const [name, text] of Object.entries(counts)) {
    if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${name} takes a number above 0. ${USAGE}`);
    options[name] = Number(text);
  }
  return options;
};

const stopping = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stopping.abort());

try {
  const { figures, verdicts } = await soak({ ...readOptions(), signal: stopping.signal });
  for (const [name, figure] of Object.entries(figures)) console.log(name.padEnd(10), figure);
  for (const [verdict, against] of Object.entries(verdicts)) {
    console.log(against.length === 0 ? `✓ ${verdict}` : `✗ ${verdict}: ${against.length} against`);
    for (const line of against.slice(0, 5)) console.log(`    ${line}`);
  }
  process.exit(Object.values(verdicts).flat().length === 0 ? 0 : 1);
} catch (error) {
  console.error(error.message);
  process.exit(2);
}
