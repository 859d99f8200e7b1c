import { Arbitrary } from "effect";
import { pick } from "../support/Property.ts";

const session = pick("a", "a", "b", "c");

const fields = {
  call: {
    session,
    target: pick("code", "code", "shared", "shared", "private", "steady"),
    request: pick(...Array(9).fill("valid"), "invalid", "unknown", "denied"),
    accept: pick("none", "none", "none", "at once", "slowly", "stubbornly", "refuse", "hang"),
    // What the tool does once it has the call. Only code can be stubborn.
    does: pick(
      "answer",
      "answer",
      "slow",
      "slow",
      "hang",
      "hang",
      "stubborn",
      "crash",
      "error",
      "twice",
      "garbage",
    ),
    uses: pick(
      [],
      ["plain"],
      ["plain", "slow"],
      ["failing", "plain"],
      ["failing", "slow", "faulty"],
      ["stuck", "plain"],
    ),
  },
  cancel: { nthLatest: pick(0, 1, 2) },
  abort: { session },
  release: { session },
  close: {},
  // The server that goes wrong is always "shared".
  fault: {
    fault: pick(
      "crash",
      "freeze",
      "chatter",
      "refuse to start",
      "never start",
      "start slowly",
      "behave",
    ),
  },
  advance: { ms: pick(50, 100, 250, 600, 2500) },
};

/** Scripts of steps, where `weights` says how often each kind comes. */
export const scripts = (weights) => {
  const kinds = Object.entries(weights).flatMap(([kind, weight]) => Array(weight).fill(kind));
  const step = Arbitrary.flatMap(pick(...kinds), (kind) =>
    Arbitrary.all({
      kind: Arbitrary.Constant(kind),
      ...fields[kind],
      // How far things get before the next step, so that steps also land in the midst of each other.
      gap: pick("settle", "settle", "none", "one turn"),
    }),
  );
  return Arbitrary.array(step, { minLength: 1, maxLength: 40 });
};

export const EVERYTHING = {
  call: 18,
  advance: 6,
  cancel: 2,
  abort: 3,
  release: 4,
  fault: 4,
  close: 1,
};
