import { setTimeout as sleep } from "node:timers/promises";
import { CALL_TIMEOUT_MS, kill, SHARED_SERVERS } from "./Site.mjs";

/** A server's bad habit, which has happened if the server ran it and the caller was told so. */
const habit = (name, reason, more) => ({
  cause: (crowd, dice) =>
    crowd.call(dice.pick(crowd.sessions), dice.pick(SHARED_SERVERS), name, more).ended,
  count: ({ book, ledger }) =>
    ledger.filter(
      ([what, number, ran]) =>
        what === "ran" && ran === name && book.calls[number].reason === reason,
    ).length,
});

/** A fault that sees for itself whether it has hit anything. */
const witnessed = (cause) => ({ cause, count: ({ hits }) => hits });

const stopping = (verb) =>
  witnessed(async (crowd, dice) => {
    const session = dice.pick(crowd.relays);
    const stopped = crowd.site.ask(verb, session.name);
    // However long the command takes to start, it finds a call in flight.
    const isDone = () => Promise.race([stopped.then(() => true), sleep(300, false)]);
    const held = [];
    do held.push(crowd.call(session, dice.pick(SHARED_SERVERS), "hang"));
    while (!(await isDone()));
    await Promise.all(held.map(({ ended }) => ended));
    return held.some(({ call }) => call.reason === "Interrupted");
  });

/** For each kind, how to cause it and how often it is known to have happened. */
export const FAULTS = {
  crash: habit("crash", "ConnectionLost"),
  hang: habit("hang", "DeadlineExceeded"),
  freeze: habit("freeze", "DeadlineExceeded", { ms: CALL_TIMEOUT_MS + 200 }),
  flood: habit("flood", "LimitExceeded"),
  cancel: {
    cause: async (crowd, dice) => {
      const session = dice.pick(crowd.sessions);
      const { call } = crowd.call(session, dice.pick(SHARED_SERVERS), "hang");
      await sleep(CALL_TIMEOUT_MS / 5);
      session.cancel(call);
    },
    count: ({ book, ledger }) =>
      ledger.filter(([what, at]) => what === "cancelled" && book.calls[at].end === "cancelled")
        .length,
  },
  vanish: witnessed(async (crowd, dice) => {
    // The others stay throughout, so that what a session gathers would show in the heap.
    const session = dice.pick(crowd.relays.slice(crowd.relays.length / 2));
    const lost = session.vanish(dice.pick(["SIGKILL", "close"]));
    await crowd.replace(session);
    return lost > 0;
  }),
  abort: stopping("abort"),
  release: stopping("release"),
  reload: {
    cause: (crowd, dice) => {
      crowd.site.configure(dice.pick(SHARED_SERVERS));
      // An edit is applied once the file has been still for a while.
      return sleep(1000);
    },
    count: ({ ledger }) =>
      new Set(ledger.flatMap(([what, at]) => (what === "started" && at !== "0" ? at : []))).size,
  },
  "daemon kill": witnessed(async (crowd) => {
    const { pid } = (await crowd.site.ask("daemon", "status")) ?? {};
    if (!(await crowd.site.processes()).some((one) => one.pid === pid)) return false;
    const held = crowd.relays.map((session) => crowd.call(session, SHARED_SERVERS[0], "hang"));
    kill(pid);
    await Promise.all(held.map(({ ended }) => ended));
    return held.some(({ call }) => call.reason === "ConnectionLost");
  }),
};
