// The speed goals, in figures from one run.
import { printRow } from "./harness.mjs";

const atMost = (bound, unit = "×") => ({
  unit,
  words: `at most ${bound}${unit}`,
  isMet: (figure) => figure <= bound,
});
const atLeast = (bound) => ({
  unit: "×",
  words: `at least ${bound}×`,
  isMet: (figure) => figure >= bound,
});

const HTTP_PEERS = ["mcp-proxy", "supergateway"];

/** Leaves out the targets whose figures were not measured. */
export const printTargets = ({ direct, calls, starts, sandbox }) => {
  const over = (table, subject, baseline, key) =>
    table?.[subject]?.[key] / table?.[baseline]?.[key];
  const overDirect = (table, key, subject = "belay") =>
    over(direct?.[table], subject, "direct", key);
  const overRelay = (subject, key) => over(calls, subject, "bare relay", key);
  const overBestPeer = Math.min(...HTTP_PEERS.map((peer) => over(calls, "HTTP", peer, "rate")));
  const added = (key) => sandbox?.sandbox[key] - sandbox?.["no sandbox"][key];
  const targets = [
    ["memory, 3 of 3", overDirect("three", "mebibytes"), atMost(0.6)],
    ["memory, 3 of 8", overDirect("eight", "mebibytes"), atMost(0.25)],
    ["memory, shared", overDirect("eight", "mebibytes", "belay, shared"), atMost(0.12)],
    ["first answer", overDirect("answer", "ms"), atMost(0.5)],
    ["all tools of 8", overDirect("list", "ms"), atMost(0.1)],
    ["own server, p50", overRelay("own server", "p50"), atMost(2)],
    ["own server, calls/s", overRelay("own server", "rate"), atLeast(0.4)],
    ["own server, 6 MiB", overRelay("own server", "sixMib"), atMost(0.8)],
    ["shared server, p50", overRelay("shared server", "p50"), atMost(3)],
    ["HTTP, p50", over(calls, "HTTP", "bare HTTP relay", "p50"), atMost(1.5)],
    ["HTTP, calls/s", overBestPeer, atLeast(2)],
    ["belay call", over(starts, "belay call", "empty Node", "ms"), atMost(2)],
    ["sandbox, start", added("ms"), atMost(100, " ms")],
    ["sandbox, p50", over(sandbox, "sandbox", "no sandbox", "p50"), atMost(1.1)],
    ["sandbox, memory", added("mebibytes"), atMost(5, " MiB")],
  ];
  printRow(["Targets", "measured", "target"]);
  for (const [name, figure, { unit, words, isMet }] of targets.filter(
    (row) => !Number.isNaN(row[1]),
  ))
    printRow([`  ${name}`, `${figure.toFixed(2)}${unit}`, words, isMet(figure) ? "met" : "MISSED"]);
};
