import { Arbitrary, Effect, Schema } from "effect";

/** One of the values. Repeat a value to make it more likely; the first is the simplest. */
export const pick = (...values) =>
  Arbitrary.map(
    Arbitrary.schema(Schema.Literals(values.map((_, index) => index))),
    (index) => values[index],
  );

/** Fails the test with the smallest input for which `property` throws. */
export const forAll = async (
  arbitrary,
  property,
  { runs = 150, share = 1, maxShrinks = 300 } = {},
) => {
  const wanted = process.env.BELAY_TEST_RUNS
    ? Math.ceil(Number(process.env.BELAY_TEST_RUNS) * share)
    : runs;
  const holds = (input) =>
    Effect.as(Effect.tryPromise({ try: async () => property(input), catch: String }), true);
  const options = {
    runs: wanted,
    seed: process.env.BELAY_TEST_SEED ?? "belay",
    size: 100,
    maxShrinks: process.env.BELAY_TEST_NO_SHRINKING ? 0 : maxShrinks,
  };
  const failure = Arbitrary.formatCheckFailure(
    await Effect.runPromise(Arbitrary.checkEffect(arbitrary, holds, options)),
  );
  if (failure !== undefined) throw new Error(failure);
};
