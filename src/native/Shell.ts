import type { Launch } from "./Launch.ts";

/** How the platform's shell is given a command line. Not run on Windows. */
export const throughShell = (line: string): Pick<Launch, "command" | "args" | "isVerbatim"> =>
  process.platform === "win32"
    ? {
        command: process.env.ComSpec ?? "cmd.exe",
        args: ["/d", "/s", "/c", `"${line}"`],
        isVerbatim: true,
      }
    : { command: "/bin/sh", args: ["-c", line] };
