import { Book } from "./Book.mjs";
import { Crowd } from "./Crowd.mjs";
import { FAULTS } from "./Faults.mjs";
import { eventually, Site } from "./Site.mjs";

const MIB = 2 ** 20;
/** Code that is still warming up, and bounded caches that are still filling. */
const HEAP_SLACK_BYTES = 2 * MIB;

/** On a busy machine, closing may not wait for a server to go. Whether it went is judged apart. */
const SLOW_CLOSE = /its finalizer did not end in time/;

const ALL_FAULTS = Object.keys(FAULTS);
const SURVIVABLE = ALL_FAULTS.filter((kind) => kind !== "daemon kill");

const urlOf = (server) =>
  new Promise((resolve, reject) => {
    let printed = "";
    void server.ended.then(() => reject(new Error(`serve --http ended: ${server.errorText}`)));
    server.stdout.on("data", (chunk) => {
      if ((printed += chunk).includes("}")) resolve(JSON.parse(printed).url);
    });
  });

const named = (processes) => processes.map(({ pid, args }) => `${pid} ${args}`);

const play = async (site, { seed, calls, seconds, sessions, stretches }) => {
  const startedAt = Date.now();
  const book = new Book();
  const crowd = new Crowd(site, book, {
    seed,
    endsAt: startedAt + 1000 * seconds,
    callsPerFault: Math.max(150, calls / 400),
  });
  const faults = () => {
    const ledger = site.ledger();
    const count = (kind) => FAULTS[kind].count({ book, ledger, hits: crowd.hits[kind] });
    return Object.fromEntries(ALL_FAULTS.map((kind) => [kind, count(kind)]));
  };
  const haveHappened = (kinds) => () => {
    const counts = faults();
    return kinds.every((kind) => counts[kind] > 0);
  };

  const daemon = site.spawnProbed(["daemon", "run"]);
  await eventually(
    () => site.ask("daemon", "status"),
    (status) => status?.running,
  );
  await site.ask("daemon", "start");
  /** What the daemon holds once its clients have left. */
  const atRest = async (isAsWanted) => {
    crowd.leave();
    const look = async () => ({
      others: (await site.processes()).filter(({ pid }) => pid !== daemon.pid),
      ...(await daemon.measure()),
    });
    return eventually(look, (held) => held.others.length === 0 && isAsWanted(held));
  };

  // One call opens what the daemon keeps open for good, such as the journal.
  await crowd.arrive(1);
  await crowd.call(crowd.sessions[0], "a", "quick").ended;
  const before = await atRest(() => true);

  // The first stretch warms up, and the others must add nothing to the heap.
  const http = site.spawnProbed(["serve", "--http", "--port", "0", "--json"]);
  await crowd.arrive(sessions, Math.ceil(sessions / 10), await urlOf(http));
  const heaps = { daemon: [], "serve --http": [] };
  for (let stretch = 1; stretch <= stretches; stretch++) {
    const isEnough = stretch === stretches ? haveHappened(SURVIVABLE) : undefined;
    await crowd.work((0.8 * calls) / stretches, SURVIVABLE, isEnough);
    heaps.daemon.push((await daemon.measure()).heapBytes);
    heaps["serve --http"].push((await http.measure()).heapBytes);
  }
  http.kill();
  const after = await atRest(
    ({ fibers, descriptors }) => fibers <= before.fibers && descriptors <= before.descriptors,
  );

  // From the first kill on, the daemons are those that the relays start.
  await crowd.arrive(sessions);
  await crowd.work(0.2 * calls, ALL_FAULTS, haveHappened(["daemon kill"]));
  await site.processes();
  crowd.leave();
  const left = await eventually(
    async () => (await site.ask("daemon", "stop"), site.processes()),
    (processes) => processes.length === 0,
  );

  const happened = faults();
  const more = (what) =>
    before[what] > 0 && after[what] <= before[what] ? [] : [`${before[what]}, then ${after[what]}`];
  const inMebibytes = (sizes) => sizes.map((bytes) => (bytes / MIB).toFixed(1)).join(" ");
  const ends = ["completed", "not-sent", "unknown", "cancelled", "abandoned"];
  const listed = (entries) => entries.map((entry) => entry.join(" ")).join(", ");
  return {
    figures: {
      run: `seed ${seed}, ${sessions} sessions on stdio and ${Math.ceil(sessions / 10)} on HTTP, ${Math.round((Date.now() - startedAt) / 1000)} s`,
      calls: `${book.calls.length}: ${listed(ends.map((end) => [end, book.count(end)]))}`,
      faults: listed(Object.entries(happened)),
      "heap, MiB": listed(Object.entries(heaps).map(([who, sizes]) => [who, inMebibytes(sizes)])),
      "at rest": `fibers ${before.fibers} then ${after.fibers}, descriptors ${before.descriptors} then ${after.descriptors}`,
    },
    verdicts: {
      ...book.judge(site.ledger()),
      "all calls were made in time": book.calls.length >= calls ? [] : [`${seconds} s ran out`],
      "every kind of fault happened": ALL_FAULTS.filter((kind) => happened[kind] === 0),
      "no process is left": named([...after.others, ...left]),
      "no descriptor is left": more("descriptors"),
      "no fiber is left": more("fibers"),
      "the heap is flat": Object.entries(heaps)
        .filter(([, sizes]) => sizes.at(-1) - sizes[0] > HEAP_SLACK_BYTES)
        .map(([who, sizes]) => `${who}: ${inMebibytes(sizes)} MiB`),
      "the daemon logged no defect": (daemon.errorText + site.daemonLog())
        .split("\n")
        .filter((line) => line !== "" && !SLOW_CLOSE.test(line)),
    },
  };
};

/** For the calls in flight and the last checks, once `seconds` have run out. */
const OVERTIME_SECONDS = 120;

/** Gives figures, and for each verdict what speaks against it. It leaves nothing behind. */
export const soak = async ({ dist, signal, ...options }) => {
  const site = new Site(dist);
  let timer;
  const cutOff = new Promise((_, reject) => {
    const stuck = () => reject(new Error("The soak is stuck, long after its time ran out."));
    timer = setTimeout(stuck, 1000 * (options.seconds + OVERTIME_SECONDS));
    signal?.addEventListener("abort", () => reject(new Error("The soak was stopped.")));
  });
  try {
    return await Promise.race([play(site, options), cutOff]);
  } finally {
    clearTimeout(timer);
    await site.clear();
  }
};
