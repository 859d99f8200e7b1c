import type { Launch } from "./Launch.ts";
import { isWindows } from "./Platform.ts";

const POSIX = 'exec "$@" 3<&0 4>&1 </dev/null >&2';

// Best effort, and not run on Windows.
const WINDOWS = `const [command, ...args] = process.argv.slice(1);
const child = require("node:child_process").spawn(command, args, { stdio: ["ignore", "ignore", 2, "pipe", "pipe"] });
process.stdin.pipe(child.stdio[3]);
child.stdio[4].pipe(process.stdout);
child.on("exit", (code) => { process.exitCode = code ?? 1; process.stdin.destroy(); });`;

/** Gives a program its standard input as descriptor 3, and its standard output as 4. */
export const withControlPipes = ({ command, args, ...rest }: Launch): Launch =>
  isWindows
    ? { ...rest, command: process.execPath, args: ["-e", WINDOWS, "--", command, ...args] }
    : { ...rest, command: "/bin/sh", args: ["-c", POSIX, "sh", command, ...args] };
