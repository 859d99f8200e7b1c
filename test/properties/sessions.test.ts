import { expect, test } from "vitest";
import { forAll } from "../support/Property.ts";
import { EVERYTHING, scripts } from "./Scripts.ts";
import { play, TIMING } from "./World.ts";

const FAILING = ["failing", "faulty", "stuck"];

const covers = (stop, session) => stop.kind === "close" || stop.session === session;

const callsCaughtBy = (ledger, stop) =>
  ledger.calls.filter(
    (call) =>
      covers(stop, call.session) && call.order < stop.order && call.settled.order > stop.order,
  );

/** What abort promises, and so release and close too. */
const expectCallsStopped = (ledger, stop) => {
  for (const { id, does, runs, settled, target } of callsCaughtBy(ledger, stop)) {
    expect(settled.at, `${id} has settled when ${stop.kind} returns`).toBeLessThanOrEqual(
      stop.ended.at,
    );
    expect(settled.at - stop.at).toBeLessThanOrEqual(TIMING.interrupt);
    const [run] = runs;
    const isOver =
      ledger.one("answered", { id }) ??
      ledger.one("crashed", { on: run?.on }) ??
      ledger.one("stopping", { on: run?.on });
    if (
      run === undefined ||
      isOver?.order < stop.ended.order ||
      (target === "code" && ["stubborn", "crash"].includes(does))
    )
      continue;
    expect(ledger.one("told", { id })?.order, `the peer is told of ${id}`).toBeLessThan(
      stop.ended.order,
    );
  }
};

test("4. abort stops the session's calls, and nothing else", () =>
  forAll(scripts({ call: 10, abort: 4, advance: 3, cancel: 1, fault: 1 }), async (script) => {
    const ledger = await play(script);
    const aborts = ledger.stops("abort");
    for (const abort of aborts) {
      expect(abort.ended.at - abort.at).toBeLessThanOrEqual(TIMING.interrupt);
      expectCallsStopped(ledger, abort);
    }
    for (const call of ledger.calls.filter(
      ({ settled }) => settled.error?._tag === "Interrupted",
    )) {
      const causes = aborts.filter((abort) =>
        callsCaughtBy(ledger, abort).some(({ id }) => id === call.id),
      );
      expect(causes, `${call.id} was interrupted by its own session's abort`).not.toEqual([]);
    }
    const [close] = ledger.stops("close");
    expect(
      ledger.all("freed").filter(({ order }) => order < close.order),
      "resources stay",
    ).toEqual([]);
  }));

test("5. release frees each resource once, reports every failure, and later calls start afresh", () =>
  forAll(scripts({ call: 10, release: 4, advance: 3, abort: 1, cancel: 1 }), async (script) => {
    const ledger = await play(script);
    const releases = ledger.stops("release");
    for (const { resource } of ledger.all("acquired"))
      expect(ledger.all("freed", { resource }), resource).toHaveLength(1);

    for (const release of releases) {
      const { session, ended } = release;
      expect(ended.at - release.at).toBeLessThanOrEqual(TIMING.interrupt + TIMING.release);
      expectCallsStopped(ledger, release);

      const held = ledger.all("acquired", { session }).filter(({ order }) => order < release.order);
      const freeings = held.map(({ resource }) => ledger.one("freed", { resource }));
      for (const freed of freeings)
        expect(freed.order, `${freed.resource} is freed`).toBeLessThan(ended.order);
      const reported = (ended.error?.failures ?? []).map(({ resource }) => resource);
      for (const { kind } of freeings.filter(
        (freed) => freed.order > release.order && FAILING.includes(freed.kind),
      )) {
        expect(reported).toContain(`"${kind}" of session "${session}"`);
      }

      for (const { id, runs } of ledger.calls.filter(
        (call) => call.session === session && call.order > release.order,
      )) {
        const lastFreed = Math.max(0, ...freeings.map(({ order }) => order));
        for (const run of runs)
          expect(run.order, `${id} waits for the release`).toBeGreaterThan(lastFreed);
        for (const { resource } of ledger.all("used", { id }))
          expect(held.map((old) => old.resource)).not.toContain(resource);
      }
    }

    const stops = [...releases, ...ledger.stops("close")];
    for (const freed of ledger.all("freed")) {
      const causes = stops.filter(
        (stop) =>
          covers(stop, freed.session) && stop.order < freed.order && freed.order < stop.ended.order,
      );
      expect(causes, `${freed.resource} is freed by its own session's release`).not.toEqual([]);
      for (const { id } of ledger.all("used", { resource: freed.resource })) {
        if (ledger.one("issued", { id }).does === "stubborn") continue;
        expect(
          ledger.one("handler ended", { id }).order,
          `${id} ends before its resource`,
        ).toBeLessThan(freed.order);
      }
    }
  }));

test("6. close ends within its bound, for every closer, with sessions before capabilities", () =>
  forAll(scripts({ ...EVERYTHING, close: 3 }), async (script) => {
    const ledger = await play(script);
    const closes = ledger.stops("close");
    const [first] = closes;
    expectCallsStopped(ledger, first);

    const work = [...ledger.all("freed"), ...ledger.all("stopped")];
    for (const close of closes) {
      expect(close.ended, "close returns").toBeDefined();
      expect(close.ended.at - close.at).toBeLessThanOrEqual(TIMING.interrupt + 2 * TIMING.finalize);
      expect(
        work.filter(({ order }) => order > close.ended.order),
        "every closer waits",
      ).toEqual([]);
    }
    expect(ledger.all("freed")).toHaveLength(ledger.all("acquired").length);
    expect(ledger.all("stopped")).toHaveLength(ledger.all("started").length);

    // Nothing but close stops the steady server once a call has just used it.
    const isBusy = callsCaughtBy(ledger, first).some(
      ({ target, runs }) => target === "steady" && runs.length > 0,
    );
    const stopping = isBusy ? ledger.all("stopping", { server: "steady" }).at(-1) : undefined;
    expect(ledger.all("freed").filter(({ order }) => order > stopping?.order)).toEqual([]);

    for (const { settled, runs } of ledger.calls.filter(({ order }) => order > first.order)) {
      expect([settled.error?._tag, runs]).toEqual(["RuntimeClosed", []]);
    }
    expect([ledger.all("Closing").length, ledger.all("Closed").length]).toEqual([1, 1]);
    expect(ledger.fibersLeft, "fibers left").toBe(0);
  }));
