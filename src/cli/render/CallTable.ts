import { basename } from "node:path";
import { clip, formatMillis } from "../../internal/Format.ts";
import type { RecordedCall } from "../../protocol/JournalRecord.ts";
import { stringifyJson } from "../../protocol/json/JsonText.ts";
import { asLine, styled } from "./Terminal.ts";

const HEADINGS = ["STARTED", "CLIENT", "PROJECT", "SESSION", "TOOL", "TOOK", "DELIVERY"];
const WIDEST_COLUMN = 60;
const SHOWN_CHARACTERS = 200;

const VERBS: Record<string, string> = {
  "resources/read": "read",
  "resources/subscribe": "subscribe",
  "prompts/get": "prompt",
  "skills/get": "skill",
  "resources/directory/read": "folder",
  "tasks/get": "task resumed",
  "tasks/cancel": "task cancelled",
  "completion/complete": "complete",
};

const localTime = (timeMs: number): string =>
  new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, 19)
    .replace("T", " ");

const took = (ms: number | null): string => {
  if (ms === null) return "-";
  return ms < 10 ? `${ms.toFixed(1)} ms` : formatMillis(ms);
};

const cellsOf = (call: RecordedCall): ReadonlyArray<string> => {
  const why = call.reason ?? (call.isError ? "tool error" : undefined);
  return [
    localTime(call.startedAtMs),
    call.client ?? "-",
    call.folder === null ? "-" : basename(call.folder) || call.folder,
    call.session,
    call.method === "tools/call"
      ? call.tool
      : `${call.tool} (${VERBS[call.method] ?? call.method})`,
    took(call.durationMs),
    why === undefined ? call.delivery : `${call.delivery} (${why})`,
  ].map(asLine);
};

const colour = ({ delivery, isError }: RecordedCall, text: string): string => {
  if (delivery === "running") return styled("green", text);
  return isError ? styled(delivery === "not-sent" ? "yellow" : "red", text) : text;
};

const contentOf = (call: RecordedCall): ReadonlyArray<string> =>
  (["arguments", "result", "error"] as const).flatMap((key) => {
    const content = call[key];
    if (content === undefined) return [];
    const text = asLine(typeof content === "string" ? content : stringifyJson(content));
    return styled("dim", `  ${key}: ${clip(text, SHOWN_CHARACTERS)}`);
  });

/** A table that is printed piece by piece. Its columns only ever widen. */
export class CallTable {
  readonly #widths = [19, 6, 7, 7, 4, 7, 0];
  #hasHeadings = false;

  lines(calls: ReadonlyArray<RecordedCall>): ReadonlyArray<string> {
    const rows = calls.map((call) => ({ call, cells: cellsOf(call) }));
    const widths = this.#widths;
    for (const { cells } of rows) {
      for (const [column, { length }] of cells.slice(0, -1).entries())
        widths[column] = Math.max(widths[column] ?? 0, Math.min(length, WIDEST_COLUMN));
    }
    const pad = (cells: ReadonlyArray<string>): Array<string> =>
      cells.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    const lines = rows.flatMap(({ call, cells }) => [
      [...pad(cells.slice(0, -1)), colour(call, cells.at(-1) ?? "")].join("  "),
      ...contentOf(call),
    ]);
    if (this.#hasHeadings || lines.length === 0) return lines;
    this.#hasHeadings = true;
    return [styled("dim", pad(HEADINGS).join("  ")), ...lines];
  }
}
