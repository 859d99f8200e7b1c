import { setTimeout as sleep } from "node:timers/promises";
import { Dice } from "../fuzz/Dice.mjs";
import { FAULTS } from "./Faults.mjs";
import { HttpSession, StdioSession } from "./Sessions.mjs";
import { OWN_SERVER, SHARED_SERVERS } from "./Site.mjs";

const CALLS_AT_ONCE = 4;
const STARTS_AT_ONCE = 4;
const HABITS = [...Array(90).fill("quick"), ...Array(5).fill("progress"), "slow", "slow"].concat(
  "large",
  "denied",
  "invalid",
);

/** The clients. Each keeps a few calls in flight, while faults come at every so many calls. */
export class Crowd {
  sessions = [];
  /** By kind, the faults that saw that they had hit something. */
  hits = Object.fromEntries(Object.keys(FAULTS).map((kind) => [kind, 0]));
  #book;
  #options;
  #rounds = 0;

  constructor(site, book, options) {
    this.site = site;
    this.#book = book;
    this.#options = options;
  }

  get relays() {
    return this.sessions.filter((session) => session instanceof StdioSession);
  }

  async arrive(relays, httpSessions = 0, url = undefined) {
    for (let count = 1; count <= relays; count++) {
      this.sessions.push(new StdioSession(this.site, this.#book));
      if (count % STARTS_AT_ONCE === 0 || count === relays)
        await Promise.all(this.sessions.map(({ ready }) => ready));
    }
    for (let count = 0; count < httpSessions; count++)
      this.sessions.push(new HttpSession(this.site, this.#book, url, `soak-${count}`));
  }

  leave() {
    for (const session of this.sessions.splice(0)) session.leave();
  }

  async replace(session) {
    const next = new StdioSession(this.site, this.#book);
    await next.ready;
    this.sessions[this.sessions.indexOf(session)] = next;
  }

  call(session, server, habit, more) {
    const opened = this.#book.open(server, habit);
    session.send(opened.call, more);
    return opened;
  }

  /** Makes `count` more calls, and goes on until `isEnough`. It returns when all is quiet again. */
  async work(count, kinds, isEnough = () => true) {
    const { seed, endsAt, callsPerFault } = this.#options;
    const { calls } = this.#book;
    const round = `${seed} ${this.#rounds++}`;
    const target = calls.length + count;
    const underWay = new Map();
    let isOver = false;

    const keepCalling = async (place, dice) => {
      const servers = place % 10 === 1 ? [...SHARED_SERVERS, OWN_SERVER] : SHARED_SERVERS;
      while (!isOver) {
        const session = this.sessions[place];
        if (!session.isGone) {
          const { call, ended } = this.call(session, dice.pick(servers), dice.pick(HABITS));
          if (dice.oneIn(100)) setTimeout(() => call.end ?? session.cancel(call), dice.below(10));
          await ended;
          if (call.end === "completed") continue;
        }
        await sleep(50);
      }
    };
    const lanes = this.sessions.flatMap((_, place) =>
      Array.from({ length: CALLS_AT_ONCE }, (__, lane) =>
        keepCalling(place, new Dice(`${round} ${place} ${lane}`)),
      ),
    );

    const dice = new Dice(round);
    const deck = [];
    for (let due = calls.length; Date.now() < endsAt; await sleep(5)) {
      if (calls.length < due) continue;
      if (deck.length === 0 && calls.length >= target && isEnough()) break;
      if (deck.length === 0) deck.push(...dice.shuffled(kinds));
      const kind = deck.pop();
      due = calls.length + callsPerFault;
      await underWay.get(kind);
      const caused = FAULTS[kind].cause(this, new Dice(dice.below(2 ** 32)));
      underWay.set(
        kind,
        caused.then((hasHit) => (this.hits[kind] += Number(hasHit === true))),
      );
    }
    isOver = true;
    await Promise.all([...lanes, ...underWay.values()]);
  }
}
