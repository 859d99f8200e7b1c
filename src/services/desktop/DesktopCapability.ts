import type { DesktopOptions } from "../../protocol/DesktopOptions.ts";
import type { Capability, Exposure } from "../runtime/Capability.ts";
import { lazyCapability } from "../verify/LazyCapability.ts";

/** The user's desktop, with verified actions. */
export const desktop = (options: DesktopOptions & Exposure = {}): Capability =>
  lazyCapability(
    { name: "desktop", label: "Desktop", description: "The user's windows and applications" },
    options,
    () => import("./Desktop.ts"),
  );
