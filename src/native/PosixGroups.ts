import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { type ProcessGroups, trySignal } from "./Launch.ts";

// The command waits behind descriptor 3 until the reaper knows its group, so no instant is
// uncovered. If belay dies first, the read fails and the command never runs.
const GATE = 'read -r _ <&3 && exec "$@" 3<&-';

// Its command line does not say "belay", so that `pkill -f belay` leaves it to do its work.
const REAPER = `trap '' HUP INT QUIT TERM
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for id in $groups; do kill -s TERM -- "-$id"; done
sleep 1
for id in $groups; do kill -s KILL -- "-$id"; done`;

const isShellName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

export const posixGroups: ProcessGroups = {
  spawn: ({ command, args, env, cwd, umask = "" }) => {
    // A shell drops variables that it cannot name, such as `api-key`. env(1) puts them back.
    const dropped = Object.entries(env).filter(([name]) => !isShellName(name));
    const restore =
      dropped.length === 0 ? [] : ["/usr/bin/env", "--", ...dropped.map((pair) => pair.join("="))];
    const leader = spawn(
      "/bin/sh",
      [
        "-c",
        /^[0-7]+$/.test(umask) ? `umask ${umask}; ${GATE}` : GATE,
        "sh",
        ...restore,
        command,
        ...args,
      ],
      {
        env,
        cwd,
        detached: true,
        stdio: ["pipe", "pipe", "pipe", "pipe"],
      },
    ) as ChildProcessWithoutNullStreams;
    // It is missing when the spawn failed for want of descriptors.
    const gate = (leader.stdio as typeof leader.stdio | undefined)?.[3] as Writable | undefined;
    gate?.on("error", () => {});
    leader.once("exit", () => gate?.destroy());
    return { leader, begin: () => gate?.end("\n") };
  },
  signal: (group, signal) => void trySignal(-group, signal),
  isAlive: (group) => trySignal(-group, 0),
  spawnReaper: () =>
    spawn("/bin/sh", ["-c", REAPER, "reaper"], {
      env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
      cwd: "/",
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    }),
};
