import { expect, test } from "vitest";
import { forAll } from "../support/Property.ts";
import { SLOW_MS } from "./Peers.ts";
import { EVERYTHING, scripts } from "./Scripts.ts";
import { PAUSES_MS, play, TIMING } from "./World.ts";

const plainCall = (target) => ({
  kind: "call",
  session: "z",
  target,
  request: "valid",
  accept: "none",
  does: "answer",
  uses: [],
});

test("7. every server that was started is stopped, and never overlaps its successor", () =>
  forAll(scripts(EVERYTHING), async (script) => {
    const ledger = await play(script);
    for (const { on } of ledger.all("started")) {
      expect(
        ledger.all("stopped", { on }).map(({ order }) => order < ledger.one("the end").order),
        on,
      ).toEqual([true]);
    }
    for (const server of ["shared", "steady"]) {
      const lives = ledger.entries.filter(
        (entry) => entry.server === server && entry.type !== "stopping",
      );
      expect(lives.map(({ type }) => type)).toEqual(
        lives.map((_, index) => (index % 2 === 0 ? "started" : "stopped")),
      );
    }
  }));

test("8. a faulty server costs only its own tools, and is usable again once it behaves", () =>
  forAll(scripts({ call: 10, fault: 5, advance: 3 }), async (script) => {
    // The first call may be the one that finds the server hung, or still paying for its past.
    const afterwards = [
      { kind: "fault", fault: "behave" },
      plainCall("shared"),
      { kind: "advance", ms: TIMING.call + 2 * TIMING.probe + TIMING.connect + PAUSES_MS.at(-1) },
      plainCall("shared"),
    ];
    const ledger = await play(script, { afterwards });
    const last = ledger.calls.at(-1);
    expect(last.settled.result?.content[0].text, last.settled.error?.message).toBe(last.id);

    const bystanders = ledger.calls.filter(
      ({ target, request, accept, does }) =>
        ["steady", "code"].includes(target) &&
        request === "valid" &&
        accept === "none" &&
        ["answer", "slow"].includes(does),
    );
    for (const { id, at, settled } of bystanders) {
      expect(settled.result?.content[0].text, settled.error?.message).toBe(id);
      // It may have to wait for an idle server to stop before it is started again.
      expect(settled.at - at).toBeLessThanOrEqual(SLOW_MS + 100);
    }
  }));

test("9. calls, sessions and restarts stay within their bounds, and abort does not queue", () =>
  forAll(scripts({ call: 16, fault: 3, advance: 2, abort: 2, release: 1 }), async (script) => {
    const limits = { callsPerSession: 2, callsInFlight: 3, sessions: 2 };
    const ledger = await play(script, { limits });
    for (const { order } of ledger.all("ran")) {
      const running = ledger.calls.filter(
        ({ runs, settled }) => runs[0]?.order <= order && settled.order > order,
      );
      expect(running.length).toBeLessThanOrEqual(limits.callsInFlight);
      expect(new Set(running.map(({ session }) => session)).size).toBeLessThanOrEqual(
        limits.sessions,
      );
      for (const { session } of running) {
        expect(running.filter((call) => call.session === session).length).toBeLessThanOrEqual(
          limits.callsPerSession,
        );
      }
    }
    for (const { at, settled } of ledger.calls.filter(
      (call) => call.settled.error?._tag === "LimitExceeded",
    )) {
      expect([settled.at, settled.error.delivery]).toEqual([at, "not-sent"]);
    }
    for (const abort of ledger.stops("abort"))
      expect(abort.ended.at - abort.at).toBeLessThanOrEqual(TIMING.interrupt);

    let failuresInARow = 0;
    const lives = ledger.all("started", { server: "shared" });
    // A server that may have died of `server/discover` is started again at once, but only once.
    const excused = lives.find(
      ({ on }) => ledger.one("crashed", { on }) && !ledger.one("greeted", { on }),
    );
    for (const [index, { on }] of lives.slice(0, -1).entries()) {
      if (on === excused?.on) continue;
      const hasAnswered = ledger
        .all("ran", { on })
        .some(({ id }) => ledger.one("answered", { id }));
      const stopping = ledger.one("stopping", { on });
      const mayHaveIdled =
        !ledger.one("crashed", { on }) && stopping.at - lives[index].at > TIMING.connect;
      failuresInARow = hasAnswered || mayHaveIdled ? 0 : failuresInARow + 1;
      const pauseMs =
        failuresInARow === 0 ? 0 : (PAUSES_MS[failuresInARow - 1] ?? PAUSES_MS.at(-1));
      expect(
        lives[index + 1].at - ledger.one("stopped", { on }).at,
        `the pause after ${on}`,
      ).toBeGreaterThanOrEqual(pauseMs);
    }
  }));
