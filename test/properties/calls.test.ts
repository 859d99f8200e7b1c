import { expect, test } from "vitest";
import { forAll } from "../support/Property.ts";
import { EVERYTHING, scripts } from "./Scripts.ts";
import { PAUSES_MS, play, TIMING } from "./World.ts";

const STOP_MS = 100;
const LONGEST_START_MS = TIMING.connect + STOP_MS + PAUSES_MS.at(-1) + TIMING.connect;
const LONGEST_CALL_MS =
  TIMING.interrupt +
  TIMING.release +
  LONGEST_START_MS +
  TIMING.connect +
  TIMING.accept +
  LONGEST_START_MS +
  TIMING.call +
  TIMING.interrupt;

test("1. every admitted call settles once, within its deadline", () =>
  forAll(scripts(EVERYTHING), async (script) => {
    const ledger = await play(script);
    for (const { id, at, settled, events, runs } of ledger.calls) {
      expect(settled, `${id} settles`).toBeDefined();
      expect(settled.at - at).toBeLessThanOrEqual(LONGEST_CALL_MS);
      expect(settled.at - (runs[0]?.at ?? settled.at)).toBeLessThanOrEqual(
        TIMING.call + TIMING.interrupt,
      );
      if (settled.error?._tag === "RuntimeClosed" && events.length === 0) continue;

      expect(events, `${id} has one event`).toHaveLength(1);
      expect(["completed", "not-sent", "unknown"]).toContain(events[0].delivery);
      if (settled.isCancelled) continue;
      expect(events[0].delivery).toBe(settled.error?.delivery ?? "completed");
      if (events[0].delivery !== "completed") continue;
      expect(ledger.all("answered", { id }), `${id} completed, so it was answered`).toHaveLength(1);
      expect(settled.error?.message ?? settled.result.content[0].text).toBe(id);
    }
  }));

test("2. no call is dispatched twice, and not-sent means that the peer saw nothing", () =>
  forAll(scripts(EVERYTHING), async (script) => {
    for (const { id, settled, events, runs } of (await play(script)).calls) {
      const isNotSent = [settled.error, ...events].some((told) => told?.delivery === "not-sent");
      expect(runs.length, `runs of ${id}`).toBeLessThanOrEqual(isNotSent ? 0 : 1);
      expect(
        runs.filter((run) => run.order > settled.order),
        `${id} runs after it has settled`,
      ).toEqual([]);
    }
  }));

test("3. nothing has an effect before lookup, validation, policy and then acceptance", () =>
  forAll(scripts(EVERYTHING), async (script) => {
    const ledger = await play(script);
    const acceptance = (call) =>
      call.request !== "valid"
        ? undefined
        : call.accept === "none"
          ? call
          : ledger.one("accepted", { id: call.id });

    for (const call of ledger.calls) {
      const { id, request, runs } = call;
      expect(
        request === "valid" || !ledger.one("accept began", { id }),
        `${id} is checked first`,
      ).toBe(true);
      for (const run of runs)
        expect(acceptance(call)?.order, `${id} is accepted first`).toBeLessThan(run.order);
    }
    for (const effect of [...ledger.all("acquired"), ...ledger.all("SessionStarted")]) {
      const session = effect.session ?? effect.sessionId;
      const causes = ledger.calls.filter(
        (call) => call.session === session && acceptance(call)?.order < effect.order,
      );
      expect(causes, `${effect.type} in ${session} follows an accepted call`).not.toEqual([]);
    }
  }));
