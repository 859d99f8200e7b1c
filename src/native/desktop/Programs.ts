import { execFile } from "node:child_process";
import { readlinkSync, statSync } from "node:fs";
import { basename, extname, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { sha256 } from "../../internal/Digest.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import { fileStats, isOrdinaryFile, readBytes } from "../files/Files.ts";
import { isLinux, isMac, isWindows } from "../Platform.ts";
import { readProc } from "../process/Proc.ts";
import { programOf } from "../windows/ProcessInfo.ts";

/** How much of an executable is searched for library names. */
const HEAD_BYTES = 4 * 1024 * 1024;
const TOOLKIT = /\0lib(gtk-|Qt\d?(Gui|Widgets)|wx_gtk|fltk|SDL|Xaw)[\w.-]*\.so/;
const WINDOWS_GUI = 2;

/** File extensions that run, install or redirect when opened. */
const RUNNABLE = new Set(
  `action ahk apk app appimage applescript application appref-ms appx bash bat chm cmd com command cpl
  deb desktop dmg exe fileloc flatpak flatpakref gadget hta inetloc inf jar jnlp js jse lnk mobileconfig
  mpkg msc msi msix msp pif pkg pl prefpane ps1 py pyc pyw pyz rb reg rpm run scf scpt scr
  settingcontent-ms sh snap terminal tool url vb vbe vbs webloc workflow ws wsf wsh zsh`.split(
    /\s+/,
  ),
);

/** Whether it is a native program that is built to show windows. */
export const isGraphicalProgram = (path: string): boolean =>
  orNothing(() => {
    const head = readBytes(path, 0, HEAD_BYTES);
    const text = head.toString("latin1");
    if (isWindows)
      return (
        text.startsWith("MZ") && head.readUInt16LE(head.readUInt32LE(0x3c) + 92) === WINDOWS_GUI
      );
    return text.startsWith("\x7fELF") && TOOLKIT.test(text);
  }) ?? false;

/** Whether it is a folder or a document, which opening only shows. */
export const isOnlyShown = (path: string): boolean => {
  const entry = fileStats(path);
  const hasRunnableName = RUNNABLE.has(extname(path).slice(1).toLowerCase());
  // On macOS a program may be a folder.
  if (entry?.isDirectory()) return !isMac || !hasRunnableName;
  return entry?.isFile() === true && !hasRunnableName && (entry.mode & 0o111) === 0;
};

const INTERPRETER = /^(python|perl|ruby|node|gjs|java|mono|dotnet|electron|wish|lua)[\d.w-]*$/i;

/** What a system's own command prints, or nothing if it fails. */
export const printed = (
  command: string,
  args: ReadonlyArray<string>,
  options: { readonly env?: NodeJS.ProcessEnv; readonly timeout: number } = { timeout: 3000 },
): Effect.Effect<string> =>
  Effect.callback((resume, signal) => {
    execFile(command, args, { ...options, signal, windowsHide: true }, (error, text) =>
      resume(Effect.succeed(error === null ? text.trim() : "")),
    );
  });

const linuxFiles = (pid: number): ReadonlyArray<string> => {
  const program = orNothing(() => readlinkSync(`/proc/${pid}/exe`))?.replace(/ \(deleted\)$/, "");
  if (program === undefined) return [];
  if (!INTERPRETER.test(basename(program))) return [program];
  const script = readProc(pid, "cmdline")
    .split("\0")
    .slice(1)
    .filter((word) => word !== "" && !word.startsWith("-"))
    .map((word) => resolve(`/proc/${pid}/cwd`, word))
    .find((path) => isOrdinaryFile(path));
  return script === undefined ? [program] : [program, script];
};

/** A process's program and, on Linux, the script that it interprets. */
export const programFiles = (pid: number): Effect.Effect<ReadonlyArray<string>> => {
  if (isLinux) return Effect.sync(() => linuxFiles(pid));
  if (isWindows) return Effect.sync(() => [orNothing(() => programOf(pid)) ?? []].flat());
  return Effect.map(printed("/bin/ps", ["-o", "comm=", "-p", String(pid)]), (found) =>
    found === "" ? [] : [found],
  );
};

const knownNames = new Map<string, ReadonlyArray<string>>();

export const programNames = Effect.fnUntraced(function* (pid: number, app: string) {
  // A password manager hides its `exe` from other processes, but cannot hide these.
  if (isLinux) {
    const [first = ""] = readProc(pid, "cmdline").split("\0");
    return [readProc(pid, "comm").trim(), first, ...linuxFiles(pid)].map((path) => basename(path));
  }
  // On macOS each answer costs a process.
  const key = `${pid} ${app}`;
  const names = knownNames.get(key) ?? (yield* programFiles(pid)).map((path) => basename(path));
  if (knownNames.size >= 1000) knownNames.clear();
  knownNames.set(key, names);
  return names;
});

export const revisionOf = Effect.fnUntraced(function* (pid: number) {
  const [program, script] = yield* programFiles(pid);
  // An interpreter's version says nothing of the application's.
  if (
    program === undefined ||
    (script === undefined && INTERPRETER.test(basename(program, ".exe")))
  )
    return null;
  // After an upgrade, the link still leads to the file that is running.
  const running = isLinux ? `/proc/${pid}/exe` : program;
  const marks = orNothing(() =>
    (script === undefined ? [running] : [running, script]).map((path) => {
      const { size, mtimeMs } = statSync(path);
      return [size, mtimeMs];
    }),
  );
  return marks === undefined ? null : sha256(JSON.stringify([basename(program), marks]));
});
