import { BROWSER, type BrowserConfig } from "./BrowserConfig.ts";
import type { BuiltIn } from "./BuiltInEntry.ts";
import { DESKTOP, type DesktopConfig } from "./DesktopConfig.ts";

export type BuiltInConfig = DesktopConfig | BrowserConfig;

export const BUILT_INS: ReadonlyArray<BuiltIn<BuiltInConfig>> = [DESKTOP, BROWSER];
