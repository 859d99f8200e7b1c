/**
 * For a look at the disk before each call. Requests that were read together had all been sent
 * before the first of them looked, so they can share its answer.
 */
export const oncePerTick = <A>(look: () => A): (() => A) => {
  let seen: { readonly answer: A } | undefined;
  const forget = (): void => (seen = undefined);
  return () => {
    if (seen === undefined) {
      seen = { answer: look() };
      process.nextTick(forget);
    }
    return seen.answer;
  };
};

/**
 * Gives a function that asks for `flush`, so that requests which were read together are written in one
 * system call. The first flush in a turn of the event loop ends its tick, and a second ends the turn.
 */
export const batched = (flush: () => void): (() => void) => {
  let isDue = false;
  let hasBegun = false;
  const run = (): void => {
    if (!isDue) return;
    isDue = false;
    flush();
  };
  const endTurn = (): void => {
    hasBegun = false;
    run();
  };
  return () => {
    isDue = true;
    if (hasBegun) return;
    hasBegun = true;
    process.nextTick(run);
    setImmediate(endTurn);
  };
};
