import type { Attributes } from "./Conventions.ts";

const MAX_SERIES = 2000;

/** A metric for each set of attributes. Past a limit, new sets are all counted under `overflow`. */
export const boundedSeries = <Metric>(
  make: (attributes: Attributes) => Metric,
  overflow: (attributes: Attributes) => Attributes,
): ((attributes: Attributes) => Metric) => {
  const known = new Map<string, Metric>();
  const keyOf = (attributes: Attributes): string => JSON.stringify(attributes);
  const add = (attributes: Attributes): Metric => {
    const metric = known.get(keyOf(attributes)) ?? make(attributes);
    known.set(keyOf(attributes), metric);
    return metric;
  };
  return (attributes) =>
    known.get(keyOf(attributes)) ??
    add(known.size < MAX_SERIES ? attributes : overflow(attributes));
};
