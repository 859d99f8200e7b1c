import "./ensure-built.mjs";
import { join } from "node:path";
import { root } from "./project.mjs";

process.env.BELAY_CONFIG ||= join(root, "examples", "belay.json");
// npm moves to the package's folder, and relative paths are meant from where it was run.
process.chdir(process.env.INIT_CWD ?? ".");
if (process.argv.length === 2) process.argv.push("serve", "--http");
await import("../dist/cli.cjs");
