import { Arbitrary } from "effect";
import { expect, test } from "vitest";
import { assignWireNames, couldOwn } from "../../src/protocol/WireNames.ts";
import { forAll, pick } from "../support/Property.ts";

const PREFIXES = {
  a: "a__",
  "a.b": "a.b__",
  a_b: "a_b__",
  bare: "",
  plain: "",
  long: `${"p".repeat(60)}__`,
};

const name = Arbitrary.map(
  Arbitrary.array(pick("x", "a__", "a_b__", ".", " ", "_", "é", "n".repeat(45)), { maxLength: 3 }),
  (parts) => parts.join(""),
);
const claims = Arbitrary.map(
  Arbitrary.array(Arbitrary.all({ owner: pick(...Object.keys(PREFIXES)), name })),
  (all) => [
    ...new Map(
      all.map((claim) => [JSON.stringify(claim), { ...claim, prefix: PREFIXES[claim.owner] }]),
    ).values(),
  ],
);

test("advertised names are valid, distinct, and the same in any order", () =>
  forAll(claims, (all) => {
    const names = assignWireNames(all);
    expect(names.size).toBe(all.length);
    for (const [wireName, claim] of names) {
      expect(wireName).toMatch(/^[A-Za-z0-9_-]{1,52}$/);
      expect(couldOwn(claim.prefix, wireName)).toBe(true);
    }
    expect(assignWireNames(all.toReversed())).toEqual(names);
  }));

test("a lent tool never takes a name from one of belay's own, whatever its prefix", () => {
  const own = { owner: "bare", prefix: "", name: "far__read" };
  const lent = { owner: "far", prefix: "far__", name: "read", isLent: true };
  expect(assignWireNames([lent, own]).get("far__read")).toBe(own);
});
