import * as Effect from "effect/Effect";
import type { DesktopOptions } from "../../protocol/DesktopOptions.ts";
import type { Capability, Exposure } from "../runtime/Capability.ts";

/** The user's desktop, with verified actions. */
export const desktop = (options: DesktopOptions & Exposure = {}): Capability => ({
  name: "desktop",
  label: "Desktop",
  description: "The user's windows and applications",
  toolPrefix: options.toolPrefix,
  includeTools: options.includeTools,
  excludeTools: options.excludeTools,
  // Loaded only for those who turn it on.
  open: (host) =>
    Effect.flatMap(
      Effect.promise(() => import("./Desktop.ts")),
      ({ openDesktop }) => openDesktop(options, host),
    ),
});
