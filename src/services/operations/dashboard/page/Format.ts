import { type ListedCall, outcomeWord } from "../../../../protocol/Dashboard.ts";

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const mebibytes = (bytes: number | null): string =>
  bytes === null ? "–" : `${Math.round(bytes / 2 ** 20)} MiB`;

export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

const TONES: Record<ReturnType<typeof outcomeWord>, Tone> = {
  running: "busy",
  "not sent": "quiet",
  unknown: "warn",
  error: "bad",
  completed: "good",
};

export const outcomeOf = (
  call: Pick<ListedCall, "delivery" | "isError">,
): { readonly word: string; readonly tone: Tone } => {
  const word = outcomeWord(call);
  return { word, tone: TONES[word] };
};
