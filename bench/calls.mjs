// Latency and throughput of tool calls, for each subject in turn.
import { join } from "node:path";
import { beside, inTurns, percentile, timeEach } from "./harness.mjs";

const IN_FLIGHT = 32;
const MIB = 1024 * 1024;

/** An error is quick too, so every answer is checked. */
export const callChecked = async ({ request }, name, args, length) => {
  const answer = await request("tools/call", { name, arguments: args });
  if (answer.result?.content[0].text.length !== length)
    throw new Error(`Wrong answer: ${JSON.stringify(answer).slice(0, 300)}`);
};

/** Small calls for `forMs` one after another, and as long again with 32 in flight. */
export const measureSmall = async (echo, forMs) => {
  const latencies = [];
  for (const endMs = performance.now() + forMs; performance.now() < endMs;)
    latencies.push(...(await timeEach(10, echo)));
  const startMs = performance.now();
  let count = 0;
  const keepCalling = async () => {
    for (; performance.now() < startMs + forMs; count++) await echo();
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, keepCalling));
  return {
    p50: percentile(latencies, 0.5) * 1000,
    p99: percentile(latencies, 0.99) * 1000,
    rate: (count * 1000) / (performance.now() - startMs),
  };
};

const measurer = async (client, { isQuick }) => {
  const { tools } = (await client.request("tools/list")).result;
  const named = (own) => tools.find(({ name }) => name.endsWith(own)).name;
  const [echo, fill] = [named("echo"), named("fill")];
  const large = async (bytes) =>
    percentile(
      await timeEach(isQuick ? 1 : 7, () => callChecked(client, fill, { bytes }, bytes)),
      0.5,
    );
  return async () => ({
    ...(await measureSmall(
      () => callChecked(client, echo, { text: "hello" }, 5),
      isQuick ? 50 : 1000,
    )),
    oneMib: await large(MIB),
    sixMib: await large(6 * MIB),
  });
};

/** Each subject's medians, by its name. */
export const measureCalls = async (subjects, settings) => {
  const clients = [];
  const measures = {};
  try {
    for (const [name, open] of Object.entries(subjects)) {
      clients.push(await open(join(settings.scratch, name), { s: [beside("echo-server.mjs")] }));
      measures[name] = await measurer(clients.at(-1), settings);
    }
    return await inTurns(measures, settings.rounds);
  } finally {
    await Promise.all(clients.map(({ close }) => close()));
  }
};
