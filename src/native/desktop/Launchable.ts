import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { orNothing } from "../../internal/OrNothing.ts";
import { type ArgsOf, refused, type WorkerFailure } from "../../protocol/Worker.ts";
import { isOrdinaryFile } from "../files/Files.ts";
import { isLinux, isMac, isWindows } from "../Platform.ts";
import { findCommand } from "../process/Launch.ts";
import { handlerOf, shellOpener, targetOf } from "../windows/Shell.ts";
import type { Attempt } from "./Backend.ts";
import { desktopEntries, type DesktopEntry } from "./DesktopEntries.ts";
import { isGraphicalProgram, isOnlyShown, printed } from "./Programs.ts";

type Request = ArgsOf<"launch">;

/** The program and arguments that a launch request resolves to. */
export interface Launchable {
  readonly program: string;
  readonly args: ReadonlyArray<string>;
  readonly folder?: string | undefined;
  /** The name of the file or folder that it opens. */
  readonly document?: string;
  /** The program, or the Store application, that the opener hands it to. */
  readonly opener?: string | undefined;
  /** Every name of the application, for matching exclusions. */
  readonly names: ReadonlyArray<string>;
}

const openCommand = (): ReadonlyArray<string> =>
  isWindows ? shellOpener() : [isMac ? "open" : "xdg-open"];
const SETTINGS_PAGE = isWindows ? /^ms-settings:[\w-]*$/ : /^x-apple\.systempreferences:[\w.?-]*$/;

const STORE_ID = /^[\w.-]+_[a-z\d]{13}![\w.]+$/i;
const SETTINGS_ID =
  "windows.immersivecontrolpanel_cw5n1h2txyewy!microsoft.windows.immersivecontrolpanel";

const realOf = (path: string): string | undefined => orNothing(() => realpathSync.native(path));

const find = (command: string, { env, cwd }: Request): Effect.Effect<string | undefined> =>
  findCommand({ command, args: [], env, cwd }).pipe(Effect.orElseSucceed(() => undefined));

const running = Effect.fnUntraced(function* (
  request: Request,
  [command = "", ...args]: ReadonlyArray<string>,
  names: ReadonlyArray<string>,
): Effect.fn.Return<Launchable, WorkerFailure> {
  const program = yield* find(command, request);
  if (program === undefined) return yield* refused(`its program, ${command}, is not installed`);
  const own = program === process.execPath ? [] : [basename(realOf(program) ?? program)];
  return { program, args, names: [...names, ...own] };
});

const namesOf = ({ id, names, command }: DesktopEntry): ReadonlyArray<string> => [
  id,
  ...names,
  ...command.map((word) => basename(word)),
];

const fromEntry = (request: Request, entry: DesktopEntry): Attempt<Launchable> =>
  entry.needsTerminal
    ? refused(`${entry.id} runs in a terminal, and is no desktop application`)
    : Effect.map(running(request, entry.command, namesOf(entry)), (launchable) => ({
        ...launchable,
        folder: entry.folder,
      }));

const opening = Effect.fnUntraced(function* (
  request: Request,
  entries: ReadonlyArray<DesktopEntry>,
  path: string,
) {
  if (!isLinux) {
    const opener = isWindows ? orNothing(() => handlerOf(path)) : undefined;
    const names = opener === undefined ? [] : [basename(opener)];
    const isForExplorer = isWindows && !isOrdinaryFile(path) && !path.includes(",");
    const command = isForExplorer ? ["explorer"] : openCommand();
    return {
      ...(yield* running(request, [...command, path], names)),
      opener,
      document: basename(path),
    };
  }
  const xdgMime = yield* find("xdg-mime", request);
  if (xdgMime === undefined) return yield* refused("opening it needs xdg-utils to be installed");
  // Only the launch's own deadline applies, so that a slow answer is not taken for none.
  const options = { env: request.env, timeout: 0 };
  const type = yield* printed(xdgMime, ["query", "filetype", path], options);
  const id = type && (yield* printed(xdgMime, ["query", "default", type], options));
  const handler = entries.find((entry) => `${entry.id}.desktop` === id);
  if (handler === undefined || handler.needsTerminal)
    return yield* refused("no desktop application is set to open it");
  return {
    ...(yield* running(request, [...openCommand(), path], namesOf(handler))),
    document: basename(path),
  };
});

const SWITCH = /^--?[a-z][a-z-]*$/i;

/** The menu entry that runs this program with only switches. An entry such as `sh -c ...` does not make `sh` launchable. */
const entryFor = Effect.fnUntraced(function* (
  request: Request,
  entries: ReadonlyArray<DesktopEntry>,
  real: string,
) {
  const plain = entries
    .filter(
      ({ isInMenus, command }) => isInMenus && command.slice(1).every((word) => SWITCH.test(word)),
    )
    .toSorted((one, other) => one.command.length - other.command.length);
  for (const entry of plain) {
    const program = yield* find(entry.command[0] ?? "", request);
    if (program !== undefined && realOf(program) === real) return entry;
  }
  return undefined;
});

/** The program that a launcher runs, if it is a shell script that does nothing else, and gives it only long switches. */
const forwardedTo = (path: string): string | undefined => {
  const text =
    orNothing(() => (statSync(path).size < 8192 ? readFileSync(path, "utf8") : "")) ?? "";
  const [line = "", ...more] = text.split("\n").filter((each) => !/^\s*(#|$)/.test(each));
  return /^#! ?\/(usr\/)?bin\/(env )?(ba|da)?sh\n/.test(text) && more.length === 0
    ? /^(?:exec )?([\w./+-]+)(?: --[a-z][a-z-]*)*(?: "\$@")?\s*$/.exec(line)?.[1]
    : undefined;
};

const fromFile = Effect.fnUntraced(function* (
  request: Request,
  entries: ReadonlyArray<DesktopEntry>,
  path: string,
) {
  const real = realOf(path) ?? path;
  if (isMac && real.endsWith(".app"))
    return yield* running(request, [...openCommand(), "-a", real], [basename(real)]);
  if (isOnlyShown(real)) return yield* opening(request, entries, real);
  if (isGraphicalProgram(real)) return yield* running(request, [path], [basename(path)]);
  const entry = yield* entryFor(request, entries, real);
  if (entry !== undefined) return yield* fromEntry(request, entry);
  const forwarded = yield* find(forwardedTo(real) ?? "", request);
  const target = forwarded && (realOf(forwarded) ?? forwarded);
  if (target && (isGraphicalProgram(target) || (yield* entryFor(request, entries, target))))
    return yield* running(request, [path], [basename(path), basename(target)]);
  return yield* refused(
    "it is a command, a script or an installer. Only desktop applications, folders and documents are launched",
  );
});

/** The Start menu's shortcuts on Windows, and the applications on macOS. */
const installed = ({ app, env }: Request): string | undefined => {
  const folders = isWindows
    ? [env.APPDATA, env.ProgramData ?? env.PROGRAMDATA].flatMap((base) =>
        base === undefined ? [] : [join(base, "Microsoft/Windows/Start Menu/Programs")],
      )
    : ["", "/System", homedir()].flatMap((base) => [
        `${base}/Applications`,
        `${base}/Applications/Utilities`,
      ]);
  const wanted = `${app}.${isWindows ? "lnk" : "app"}`.toLowerCase();
  return folders
    .flatMap((folder) =>
      (orNothing(() => readdirSync(folder, { recursive: isWindows, encoding: "utf8" })) ?? []).map(
        (file) => join(folder, file),
      ),
    )
    .find((path) => basename(path).toLowerCase() === wanted);
};

const entriesNamed = (
  entries: ReadonlyArray<DesktopEntry>,
  app: string,
): ReadonlyArray<DesktopEntry> => {
  const page = /^settings:([\w-]+)$/.exec(app)?.[1];
  if (page !== undefined)
    return entries
      .filter(({ id }) => id === `gnome-${page}-panel` || id === `kcm_${page}`)
      .slice(0, 1);
  const listed = entries.filter(({ isInMenus }) => isInMenus);
  const byId = listed.filter(({ id }) => id === app || `${id}.desktop` === app);
  if (byId.length > 0) return byId;
  return listed.filter(({ names }) =>
    names.some((name) => name.toLowerCase() === app.toLowerCase()),
  );
};

/** Resolves `app` as a single name or path. No part of it becomes an option or a second argument. */
export const findLaunchable = Effect.fnUntraced(function* (request: Request) {
  const { app, cwd, env } = request;
  if (app === "" || app.startsWith("-") || /\p{Cc}/u.test(app))
    return yield* refused("that is not the name of an application, a folder or a document");
  // Merely looking at another machine's share would sign in to it.
  if (isWindows && /^[\\/]{2}/.test(app)) return yield* refused("a network path cannot be opened");
  if (realOf(cwd) === undefined) return yield* refused(`the working folder ${cwd} does not exist`);

  const entries = isLinux ? desktopEntries(env) : [];
  const [entry, ...others] = entriesNamed(entries, app);
  if (entry !== undefined && others.length > 0) {
    const ids = [entry, ...others].map(({ id }) => id).join(", ");
    return yield* refused(`several applications have that name. Use one of these ids: ${ids}`);
  }
  if (entry !== undefined) return yield* fromEntry(request, entry);
  if (!isLinux) {
    if (SETTINGS_PAGE.test(app))
      return { ...(yield* running(request, [...openCommand(), app], [app])), opener: SETTINGS_ID };
    if (isWindows && STORE_ID.test(app))
      return {
        ...(yield* running(request, [...openCommand(), `shell:AppsFolder\\${app}`], [app])),
        opener: app,
      };
    const path = installed(request);
    const opener = isWindows && path !== undefined ? orNothing(() => targetOf(path)) : undefined;
    if (opener !== undefined && !isGraphicalProgram(opener) && !isOnlyShown(opener))
      return yield* refused("it runs in a terminal, and is no desktop application");
    if (path !== undefined)
      return {
        ...(yield* running(
          request,
          [...openCommand(), path],
          [path, opener ?? ""].map((each) => basename(each)),
        )),
        opener,
      };
  }

  const expanded = app.replace(/^~(?=$|[\\/])/, () => env.HOME ?? homedir());
  const path = (yield* find(expanded, request)) ?? realOf(resolve(cwd, expanded));
  if (path !== undefined) return yield* fromFile(request, entries, path);
  return yield* refused(
    "no application, settings page, folder or document has that name. It takes no arguments and no URL",
  );
});
