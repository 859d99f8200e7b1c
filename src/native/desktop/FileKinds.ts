import { extname } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";
import { fileStats, readHead } from "../files/Files.ts";
import { isMac, isWindows } from "../Platform.ts";

/** A program names its libraries near its start. */
const HEAD_BYTES = 4 * 1024 * 1024;
const TOOLKIT = /\0lib(gtk-|Qt\d?(Gui|Widgets)|wx_gtk|fltk|SDL|Xaw)[\w.-]*\.so/;
const WINDOWS_GUI = 2;

/** Opening one of these runs it, installs it, or follows it to something else. */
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
    const head = readHead(path, HEAD_BYTES);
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
