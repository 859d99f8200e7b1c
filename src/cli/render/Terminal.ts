import { styleText } from "node:util";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { redact } from "../../native/KnownSecrets.ts";
import { asEscape, stringifyJson } from "../../protocol/json/JsonText.ts";
import type { Admission } from "../../services/operations/dashboard/Dashboard.ts";

type Stream = NodeJS.WriteStream;

// Controls but tab and line ends, and the marks that reorder text.
// oxlint-disable-next-line no-control-regex
const UNSAFE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g;

const QUIET_WAIT = "1 second";
const REDRAW = "200 millis";
const CLEAR_LINE = "\r\x1b[2K";

/** Keeps a server's text from moving the cursor or retitling the window. Valid within JSON too. */
export const asText = (text: string): string => text.replace(UNSAFE, asEscape);

export const asLine = (text: string): string => asText(text.replace(/\s+/g, " ").trim());

export const styled = (
  style: "bold" | "dim" | "red" | "green" | "yellow",
  text: string,
  stream: Stream = process.stdout,
): string =>
  stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb"
    ? styleText(style, text, { validateStream: false })
    : text;

/** Ends when the text has left the process. A reader that has gone, as `head` does, is no error. */
export const write = (text: string, stream: Stream = process.stdout): Effect.Effect<void> =>
  Effect.callback((resume) => void stream.write(text, () => resume(Effect.void)));

/** For output that has no end of its own. False if the reader has gone. */
export const writeIfRead = (text: string): Effect.Effect<boolean> =>
  Effect.callback(
    (resume) => void process.stdout.write(text, (error) => resume(Effect.succeed(!error))),
  );

export const printLines = (lines: ReadonlyArray<string>): Effect.Effect<void> =>
  write(lines.map((line) => `${line}\n`).join(""));

export const printJson = (value: unknown): Effect.Effect<void> =>
  write(`${asText(stringifyJson(value, 2))}\n`);

/** Prints a command's outcome: `value` under `--json`, and otherwise `lines`. */
export const report = (
  asJson: boolean,
  value: unknown,
  lines: ReadonlyArray<string>,
): Effect.Effect<void> => (asJson ? printJson(value) : printLines(lines.map(asText)));

/** A table with a heading, or the sentence `none` if it has no rows. */
export const printTable = (
  heading: string,
  rows: ReadonlyArray<ReadonlyArray<string>>,
  none: string,
): Effect.Effect<void> =>
  printLines(rows.length === 0 ? [none] : table([heading.split(", "), ...rows]));

const notice = (style: "red" | "yellow", label: string, message: string): string =>
  `${styled(style, `${label}:`, process.stderr)} ${asText(redact(message))}\n`;

export const printError = (message: string): Effect.Effect<void> =>
  write(notice("red", "belay", message), process.stderr);

/** Does not wait: a client of `serve` may never read stderr. */
export const warn = (message: string): void =>
  void process.stderr.write(notice("yellow", "belay", message));

/** Columns of plain text. `style` is applied after padding, so that it takes no width. */
export const table = (
  rows: ReadonlyArray<ReadonlyArray<string>>,
  style: (cell: string, row: number, column: number) => string = (cell, row) =>
    row === 0 ? styled("dim", cell) : cell,
): Array<string> => {
  const cells = rows.map((row) => row.map(asLine));
  const widths = (cells[0] ?? []).map((_cell, column) =>
    Math.min(
      60,
      cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
    ),
  );
  return cells.map((row, index) =>
    row
      .map(
        (cell, column) =>
          style(cell, index, column) + " ".repeat(Math.max(0, (widths[column] ?? 0) - cell.length)),
      )
      .join("  ")
      .trimEnd(),
  );
};

/** Shows what a long wait is for, on a terminal, until the scope closes. */
const showWait = Effect.fnUntraced(function* (
  status: () => string,
): Effect.fn.Return<void, never, Scope.Scope> {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
  const startedMs = yield* Clock.currentTimeMillis;
  const draw = Effect.map(Clock.currentTimeMillis, (nowMs) => {
    const line = `${Math.floor((nowMs - startedMs) / 1000)} s  ${asLine(redact(status()))}`;
    process.stderr.write(
      CLEAR_LINE + styled("dim", line.slice(0, (process.stderr.columns || 80) - 1), process.stderr),
    );
  });
  const keepDrawing = Effect.forever(Effect.andThen(draw, Effect.sleep(REDRAW))).pipe(
    Effect.ensuring(Effect.sync(() => process.stderr.write(CLEAR_LINE))),
  );
  yield* Effect.forkScoped(Effect.delay(keepDrawing, QUIET_WAIT));
});

export const waitingFor =
  (status: () => string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, Exclude<R, Scope.Scope>> =>
    Effect.scoped(Effect.andThen(showWait(status), work));

/** Output that is not a terminal may be a log, or be read by an agent, so there the link has no token. */
export const describeDashboard = (origin: string, admission: Admission): ReadonlyArray<string> =>
  process.stdout.isTTY
    ? [`The dashboard is at ${origin}/#token=${admission.token}`]
    : [
        `The dashboard is at ${origin}/`,
        "For a token to sign in with, run: belay token create NAME --role admin",
      ];
