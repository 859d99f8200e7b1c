import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { CLI } from "./Workspace.ts";

/** Runs a script in a shell, with belay on the PATH. */
export const shellIn = (workspace, shell = "bash") => {
  mkdirSync(workspace.path("bin"));
  writeFileSync(
    workspace.path("bin/belay"),
    `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`,
  );
  chmodSync(workspace.path("bin/belay"), 0o755);
  const env = {
    ...workspace.withDaemon().env,
    HOME: workspace.folder,
    PATH: `${workspace.path("bin")}:${process.env.PATH}`,
  };
  return (script) =>
    execFileSync(shell, ["-c", script], {
      env,
      cwd: workspace.folder,
      encoding: "utf8",
      timeout: 60_000,
    });
};
