/** Allows each key so many requests a second, and a burst of one second's worth. */
export const rateLimit = (perSecond: number, nowMs: () => number): ((key: string) => boolean) => {
  const buckets = new Map<string, { left: number; atMs: number }>();
  return (key) => {
    const atMs = nowMs();
    const last = buckets.get(key) ?? { left: perSecond, atMs };
    const left = Math.min(
      perSecond,
      last.left + (Math.max(0, atMs - last.atMs) * perSecond) / 1000,
    );
    buckets.set(key, { left: left < 1 ? left : left - 1, atMs });
    return left >= 1;
  };
};
