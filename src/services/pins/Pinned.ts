import type { Capability } from "../runtime/Capability.ts";

export const pinned = (capability: Capability, _config: unknown): Capability => capability;
