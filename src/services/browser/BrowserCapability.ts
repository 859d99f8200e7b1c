import * as Effect from "effect/Effect";
import type { BrowserOptions } from "../../protocol/BrowserOptions.ts";
import type { Capability, Exposure } from "../runtime/Capability.ts";

/** A browser of belay's own, with verified actions. */
export const browser = (options: BrowserOptions & Exposure = {}): Capability => ({
  name: "browser",
  label: "Browser",
  description: "Web pages, in a browser of belay's own",
  toolPrefix: options.toolPrefix,
  includeTools: options.includeTools,
  excludeTools: options.excludeTools,
  // Loaded only for those who turn it on.
  open: (host) =>
    Effect.flatMap(
      Effect.promise(() => import("./Browser.ts")),
      ({ openBrowser }) => openBrowser(options, host),
    ),
});
