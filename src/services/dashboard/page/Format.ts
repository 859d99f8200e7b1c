import type { CallReport } from "../../../protocol/Reports.ts";

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const mebibytes = (bytes: number | null): string =>
  bytes === null ? "–" : `${Math.round(bytes / 2 ** 20)} MiB`;

export const duration = (ms: number | null): string => {
  if (ms === null) return "–";
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  return ms < 5_400_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
};

export const timeOfDay = (atMs: number): string =>
  new Date(atMs).toLocaleTimeString(undefined, { hourCycle: "h23" });

export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

export const outcomeOf = ({
  delivery,
  isError,
}: Pick<CallReport, "delivery" | "isError">): { readonly word: string; readonly tone: Tone } => {
  if (delivery === "running") return { word: "running", tone: "busy" };
  if (delivery === "not-sent") return { word: "not sent", tone: "quiet" };
  if (delivery === "unknown") return { word: "unknown", tone: "warn" };
  return isError ? { word: "error", tone: "bad" } : { word: "completed", tone: "good" };
};
