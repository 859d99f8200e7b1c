import { Cause, Effect, Exit, Latch, Layer, Schedule, Stream } from "effect";
import { Belay, Limits, Timing } from "../../src/index.ts";
import { simulate } from "../support/Simulation.ts";
import { ledgerCode, ledgerServer, SLOW_MS } from "./Peers.ts";

export const TIMING = {
  connect: 500,
  call: 1000,
  accept: 700,
  idle: 2000,
  listOnly: 100,
  restartWait: 100,
  probe: 300,
  interrupt: 100,
  release: 400,
  finalize: 250,
};
export const PAUSES_MS = [50, 100, 200, 400];

const restart = Schedule.min([
  Schedule.exponential(PAUSES_MS[0]),
  Schedule.spaced(PAUSES_MS.at(-1)),
]);

/** Everything that happened, in order, as the peers and the callers saw it. */
class Ledger {
  entries = [];

  all(type, fields = {}) {
    const wanted = Object.entries(fields);
    return this.entries.filter(
      (entry) => entry.type === type && wanted.every(([key, value]) => entry[key] === value),
    );
  }

  one(type, fields) {
    return this.all(type, fields)[0];
  }

  get calls() {
    return this.all("issued").map((issued) => {
      const about = { id: issued.id };
      const events = this.all("CallSettled", { callId: issued.id });
      return {
        ...issued,
        events,
        runs: this.all("ran", about),
        settled: this.one("settled", about),
      };
    });
  }

  stops(kind) {
    return this.all("stop began", { kind }).map((began) => ({
      ...began,
      ended: this.one("stop ended", { began }),
    }));
  }
}

/** Plays a script against the real layers, lets it run out, closes, and gives the ledger. */
export const play = async (script, { limits = {}, afterwards = [] } = {}) => {
  const ledger = new Ledger();
  const unstick = Latch.makeUnsafe(false);
  const stuck = unstick.await;
  let faulty;
  let note;

  const sim = await simulate((self) => {
    note = (type, fields) => {
      const entry = { ...fields, type, order: ledger.entries.length, at: self.now };
      ledger.entries.push(entry);
      return entry;
    };
    const world = {
      note,
      stuck,
      later: (ms, action) => self.fork(Effect.delay(Effect.sync(action), ms)),
    };
    const shared = ledgerServer("shared", world);
    faulty = shared.control;
    const capabilities = [
      ledgerCode(world),
      shared.capability,
      ledgerServer("private", world, { isolation: "session" }).capability,
      ledgerServer("steady", world).capability,
    ];
    return Belay.layer({ capabilities, policy: [{ tools: "*.forbidden", action: "deny" }] }).pipe(
      Layer.provide([Timing.layer({ ...TIMING, restart }), Limits.layer(limits)]),
    );
  });
  const { belay, fork } = sim;
  fork(
    Effect.scoped(
      Effect.flatMap(
        belay.events,
        Stream.runForEach((event) => Effect.sync(() => note(event._tag, event))),
      ),
    ),
  );

  const acceptWith = (how, id) => () => {
    note("accept began", { id });
    const accepted = Effect.sync(() => note("accepted", { id }));
    if (how === "refuse") return Effect.fail("no");
    if (how === "hang") return Effect.never;
    if (how === "stubbornly") return Effect.uninterruptible(Effect.delay(accepted, SLOW_MS));
    return how === "slowly" ? Effect.delay(accepted, SLOW_MS) : accepted;
  };

  const callers = [];
  const call = (step) => {
    const id = `call ${callers.length}`;
    note("issued", { ...step, id });
    const tool = { unknown: "missing", denied: "forbidden" }[step.request] ?? "work";
    const fiber = fork(
      belay.call({
        sessionId: step.session,
        callId: id,
        tool: `${step.target}__${tool}`,
        arguments: { id: step.request === "invalid" ? [id] : id, does: step.does, uses: step.uses },
        accept: step.accept === "none" ? undefined : acceptWith(step.accept, id),
      }),
    );
    fiber.addObserver((exit) => {
      const isCancelled = Exit.hasInterrupts(exit);
      const error = Exit.isFailure(exit) && !isCancelled ? Cause.squash(exit.cause) : undefined;
      note("settled", { id, isCancelled, error, result: exit.value });
    });
    callers.push({ id, fiber });
  };

  const stop = (step, effect) => {
    const began = note("stop began", step);
    fork(effect).addObserver((exit) =>
      note("stop ended", {
        began,
        error: Exit.isFailure(exit) ? Cause.squash(exit.cause) : undefined,
      }),
    );
  };

  const fault = ({ fault: what }) => {
    const lives = [...faulty.lives].filter(({ isAlive }) => isAlive);
    if (what === "crash") lives.forEach(faulty.crash);
    else if (what === "freeze") for (const life of lives) life.isFrozen = true;
    else if (what === "chatter") for (const life of lives) chatter(life);
    else faulty.startMode = what;
  };

  const perform = {
    call,
    fault,
    cancel: ({ nthLatest }) => {
      const caller = callers.at(-1 - nthLatest);
      if (caller === undefined) return;
      note("cancelled", { id: caller.id });
      caller.fiber.interruptUnsafe();
    },
    abort: (step) => stop(step, belay.abortSession(step.session)),
    release: (step) => stop(step, belay.releaseSession(step.session)),
    close: (step) => stop(step, belay.close),
    advance: ({ ms }) => sim.advance(ms),
  };

  const runOut = async (isOver) => {
    await sim.settle();
    for (let waitedMs = 0; waitedMs < 20_000 && !isOver(); waitedMs += 50) await sim.advance(50);
  };
  const hasAllEnded = () =>
    ledger.all("issued").length === ledger.all("settled").length &&
    ledger.all("stop began").length === ledger.all("stop ended").length;

  for (const steps of [script, afterwards, [{ kind: "close" }]]) {
    for (const step of steps) {
      // Not awaited otherwise, so that with no gap not even a promise comes between two steps.
      const waiting = perform[step.kind](step);
      if (step.kind === "advance") await waiting;
      if (step.gap === "settle") await sim.settle();
      if (step.gap === "one turn") await new Promise((resolve) => setImmediate(resolve));
    }
    await runOut(hasAllEnded);
  }

  note("the end", {});
  unstick.openUnsafe();
  fork(sim.dispose);
  await sim.advance(2 * SLOW_MS, 100);
  ledger.fibersLeft = sim.fibers.size;
  return ledger;
};

/** Says things that nobody asked for, and things that make no sense. */
const chatter = (server) => {
  for (let round = 0; round < 20; round++) {
    server.send({ method: "notifications/tools/list_changed" });
    server.send({
      method: "notifications/progress",
      params: { progressToken: round, progress: "much" },
    });
    server.send({ id: -round, result: { content: [] } });
    server.send({ id: `ask ${round}`, method: "roots/list" });
    server.send({ jsonrpc: "1.0", id: round, result: {} });
  }
};
