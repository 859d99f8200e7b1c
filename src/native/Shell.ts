import type { Launch } from "./Launch.ts";
import { isWindows } from "./Platform.ts";

/** How the platform's shell is given a command line. Not run on Windows. */
export const throughShell = (line: string): Pick<Launch, "command" | "args" | "isVerbatim"> =>
  isWindows
    ? {
        command: process.env.ComSpec ?? "cmd.exe",
        args: ["/d", "/s", "/c", `"${line}"`],
        isVerbatim: true,
      }
    : { command: "/bin/sh", args: ["-c", line] };
