import type { BrowserOptions } from "../../protocol/BrowserOptions.ts";
import type { Capability, Exposure } from "../runtime/Capability.ts";
import { lazyCapability } from "../verify/LazyCapability.ts";

/** A browser of belay's own, with verified actions. */
export const browser = (options: BrowserOptions & Exposure = {}): Capability =>
  lazyCapability(
    { name: "browser", label: "Browser", description: "Web pages, in a browser of belay's own" },
    options,
    () => import("./Browser.ts"),
  );
