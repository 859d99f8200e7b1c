/** A supervisor for Effect, and the fibers that it has seen start and not end. It imports nothing, for the soak's probe. */
export const watchFibers = (onActivity = () => {}) => {
  const fibers = new Set();
  const supervisor = {
    onStart: (fiber) => fibers.add(fiber),
    onEnd: (fiber) => fibers.delete(fiber),
    onBlock: onActivity,
    onUnblock: onActivity,
  };
  return { fibers, supervisor };
};
