// Loaded into a belay with --import. It answers each message from its parent with what belay holds.
import { readdirSync } from "node:fs";
import { getHeapSpaceStatistics } from "node:v8";
import { watchFibers } from "../support/Fibers.mjs";

const { fibers, supervisor } = watchFibers();

// The CLI has Effect bundled, so no layer can reach it. Effect keeps the running fiber in a global,
// and the first fiber seen there leads to the class of them all.
const RUNNING_FIBER = "~effect/Fiber/currentFiber";
Object.defineProperty(globalThis, RUNNING_FIBER, {
  configurable: true,
  set(fiber) {
    Object.defineProperty(globalThis, RUNNING_FIBER, { value: fiber, writable: true });
    Object.defineProperty(Object.getPrototypeOf(fiber), "supervisor", {
      get: () => supervisor,
      set: () => {},
    });
  },
});

process.on("message", () => {
  // The second collection frees the buffers that the first found dead.
  globalThis.gc();
  globalThis.gc();
  const heapBytes = getHeapSpaceStatistics()
    .filter(({ space_name: name }) => !name.startsWith("code"))
    .reduce((sum, space) => sum + space.space_used_size, process.memoryUsage().arrayBuffers);
  process.send({ heapBytes, fibers: fibers.size, descriptors: readdirSync("/dev/fd").length });
});
