import { inspect } from "node:util";
import { createContext, Script } from "node:vm";
import { Arbitrary, Schema } from "effect";
import { forAll } from "../support/Property.ts";
import { Dice } from "./Dice.mjs";

const SEEDS = Arbitrary.schema(Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 1e9 })));

/** Checks `each` inputs in each run of the property, and names the first that fails. */
export const fuzz = (make, check, { each = 10, runs = 10 } = {}) => {
  let run = 0;
  const property = async (seed) => {
    const dice = new Dice(`${seed} ${run++}`);
    for (let count = 0; count < each; count++) {
      const input = make(dice);
      try {
        await check(input, dice);
      } catch (error) {
        const shown = inspect(input, { depth: 12, breakLength: Infinity });
        throw new Error(`${shown}\n${error.stack.slice(0, 1500)}`, { cause: error });
      }
    }
  };
  return forAll(SEEDS, property, { runs, maxShrinks: 0 });
};

const AWKWARD = [..."\"'\\{}[]$%=:,.*/# \t\r\n\0é😀\u2028\ufeff", "__proto__", "constructor"];

export const anyText = (dice, most = 6) => dice.text([...AWKWARD, ..."abXY019"], most);

/** With a few stretches cut, doubled or replaced. */
export const mutated = (dice, text, pieces = []) =>
  dice
    .some(3, () => {})
    .reduce((sofar) => {
      const start = dice.below(sofar.length + 1);
      const end = start + dice.below(6);
      const stretch = sofar.slice(start, end);
      const put = dice.pick(["", stretch.repeat(2), dice.pick([...AWKWARD, ...pieces]) + stretch]);
      return sofar.slice(0, start) + put + sofar.slice(end);
    }, text);

export const mutatedBytes = (dice, bytes) => {
  const copy = Buffer.from(bytes);
  dice.some(3, () => (copy[dice.below(copy.length)] = dice.pick([0, 255, dice.below(256)])));
  return dice.oneIn(4) ? copy.subarray(0, dice.below(copy.length)) : copy;
};

export const inPieces = (dice, bytes) => {
  const cuts = dice.some(8, () => dice.below(bytes.length)).toSorted((one, other) => one - other);
  return [...new Set([0, ...cuts])].map((start, at, all) => bytes.subarray(start, all[at + 1]));
};

/** Its keys and texts are mostly among `words`. */
export const anyJson = (dice, words = ["a", "b"], depth = 3) => {
  const word = () => (dice.oneIn(6) ? anyText(dice, 3) : dice.pick(words));
  const inner = () => anyJson(dice, words, depth - 1);
  const object = () => Object.fromEntries(dice.some(4, () => [word(), inner()]));
  const scalar = () => dice.pick([null, true, false, 0, -1, 7, 1.5, 1e21]);
  const containers = depth > 0 ? [object, object, () => dice.some(3, inner)] : [];
  return dice.pick([word, scalar, ...containers])();
};

const sandbox = createContext({});
const callWork = new Script("work()");

/** A test's own timeout cannot stop a loop, nor a regular expression. */
export const unlessItHangs = (work) => {
  sandbox.work = work;
  return callWork.runInContext(sandbox, { timeout: 30_000 });
};

const cpuMs = (work) => {
  const before = process.cpuUsage();
  unlessItHangs(work);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
};

/**
 * Whether 16 times the size takes over 64 times the work, where a square takes 256. It compares
 * processor time with processor time, and has to see it three times, so load does not sway it.
 */
export const blowsUp = (parse, ofSize, size = 16_000) => {
  // Sixteen in a row, because one may take less than the clock can tell.
  const [smalls, large] = [Array(16).fill(ofSize(size / 16)), ofSize(size)];
  return [1, 2, 3].every(() => {
    const largeMs = cpuMs(() => parse(large));
    return largeMs > 25 && largeMs > 4 * cpuMs(() => smalls.forEach((small) => parse(small)));
  });
};
