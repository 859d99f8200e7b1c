import * as Result from "effect/Result";
import type { Identity, Window } from "../../../protocol/Worker.ts";
import { quote } from "../steps/Quoting.ts";

const LISTED_WINDOWS = 100;
const LISTED_MATCHES = 10;

export const identityOf = ({ id, app, pid }: Identity): Identity => ({ id, app, pid });

export const nameWindow = ({ id, title, app, ownerId }: Window): string =>
  `${ownerId === undefined ? "window" : "dialog"} ${id} ${quote(title, 120)} of ${quote(app, 40)}`;

export const listWindows = (windows: ReadonlyArray<Window>): string =>
  [
    ...windows.slice(0, LISTED_WINDOWS).map((window) => {
      const { pid, ownerId, isFocused, isAway } = window;
      const notes = [
        `pid ${pid}`,
        ownerId !== undefined && `belongs to ${ownerId}`,
        isFocused && "focused",
        isAway && "not on screen",
      ];
      return `${nameWindow(window)}, ${notes.filter(Boolean).join(", ")}`;
    }),
    ...(windows.length > LISTED_WINDOWS
      ? [`${windows.length - LISTED_WINDOWS} more: give a "filter".`]
      : []),
  ].join("\n");

export const filterWindows = (
  windows: ReadonlyArray<Window>,
  part: string,
): ReadonlyArray<Window> =>
  windows.filter(({ title, app }) =>
    [title, app].some((text) => text.toLowerCase().includes(part.toLowerCase())),
  );

/** Finds a window by id, else by exact title, else by a part of the title or the application's name. */
export const findWindow = (
  windows: ReadonlyArray<Window>,
  name: string | number,
): Result.Result<Window, string> => {
  const text = String(name);
  const byText =
    typeof name === "string"
      ? [windows.filter(({ title }) => title === text), filterWindows(windows, text)]
      : [];
  const matches =
    [windows.filter(({ id }) => String(id) === text), ...byText].find(({ length }) => length > 0) ??
    [];
  const [found] = matches;
  if (found === undefined)
    return Result.fail(`No window matches ${quote(text)}. List the windows to see what there is`);
  if (matches.length === 1) return Result.succeed(found);
  const listed = matches.slice(0, LISTED_MATCHES).map(nameWindow).join("; ");
  return Result.fail(
    `${matches.length} windows match ${quote(text)}: ${listed}. Name one by its id`,
  );
};

/** The window and its chain of owners. */
export const lineageOf = (
  windows: ReadonlyArray<Window>,
  window: Window,
): ReadonlyArray<Window> => {
  const lineage = [window];
  for (const { ownerId } of lineage) {
    const owner = windows.find(({ id }) => id === ownerId);
    if (owner !== undefined && !lineage.includes(owner)) lineage.push(owner);
  }
  return lineage;
};

/** A window and its dialogs, the topmost first. */
export const familyOf = (windows: ReadonlyArray<Window>, rootId: number): ReadonlyArray<Window> =>
  windows.filter((window) => lineageOf(windows, window).some(({ id }) => id === rootId));
