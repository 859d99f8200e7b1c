import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Writable } from "node:stream";
import * as Effect from "effect/Effect";
import { isMac } from "../Platform.ts";
import { hasExited, isShellName, type Launch, trySignal } from "./Launch.ts";
import { inheritedDescriptors } from "./Proc.ts";
import { memoryByTree, processTable, SESSIONS_FUNCTION } from "./ProcessTable.ts";
import { disclaimResponsibility } from "./Responsibility.ts";
import { follow, type OperatingSystem } from "./System.ts";

// The command waits behind descriptor 3 until the reaper knows its group, so no instant is
// uncovered. If belay dies first, the read fails and the command never runs.
const GATE = 'read -r _ <&3 && exec "$@" 3<&-';

// Its command line does not say "belay", so that `pkill -f belay` leaves it to do its work.
// KILL is sent twice, for a job that was started while the first was on its way.
const REAPER = `trap '' HUP INT QUIT TERM
while read -r line; do leaders=$line; done
[ -n "$leaders" ] || exit 0
${SESSIONS_FUNCTION}
end() {
  for id in $leaders; do kill -s "$1" -- "-$id"; done
  sessions | sort -u | while read -r session id; do
    case " $leaders " in *" $session "*) [ "$id" -gt 1 ] && [ "$id" != "$session" ] && kill -s "$1" -- "-$id";; esac
  done
}
end TERM
sleep 1
end KILL
end KILL`;

// The shell exits at once, so that the daemon is no descendant of a client that ends its descendants.
// First it lifts the client's limits, as far as the system lets it.
const DETACH = `for limit in t f d v; do
  ulimit -$limit unlimited || ulimit -S -$limit "$(ulimit -H -$limit)"
done 2>/dev/null
{ ulimit -H -n 1048576; taskset -cp 0-1023 $$; ionice -c 0 -p $$; } >/dev/null 2>&1
"$@" &`;

/** A shell drops variables that it cannot name, such as `api-key`, and macOS takes the linker's from it. */
const isDroppedByShell = (name: string): boolean =>
  !isShellName(name) || (isMac && /^(DY)?LD_/.test(name));

/**
 * Each leader has a POSIX session of its own. A descendant that makes a group, as `timeout` and a
 * shell's jobs do, stays in that session, and one that calls `setsid` has left on purpose.
 */
export const posix: OperatingSystem = {
  spawn: ({ command, args, env, cwd, umask = "", onSocket, closesInherited }) => {
    // env(1) puts them back.
    const dropped = Object.entries(env).filter(([name]) => isDroppedByShell(name));
    const restore =
      dropped.length === 0 ? [] : ["/usr/bin/env", "--", ...dropped.map((pair) => pair.join("="))];
    const stdio: Array<"pipe" | "ipc" | "ignore" | number> = ["pipe", "pipe", "pipe", "pipe"];
    if (onSocket) stdio.push("ipc");
    const leaked = closesInherited ? inheritedDescriptors().filter((fd) => fd >= stdio.length) : [];
    // Node cannot close one for a child, but it can put another in its place.
    const nothing = leaked.length > 0 ? openSync("/dev/null", "r") : undefined;
    while (stdio.length <= Math.max(...leaked))
      stdio.push(leaked.includes(stdio.length) ? (nothing ?? "ignore") : "ignore");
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
        stdio,
      },
    ) as ChildProcessWithoutNullStreams;
    if (nothing !== undefined) closeSync(nothing);
    // It is missing when the spawn failed for want of descriptors.
    const gate = (leader.stdio as typeof leader.stdio | undefined)?.[3] as Writable | undefined;
    gate?.on("error", () => {});
    leader.on(
      "message",
      (_message, socket) =>
        socket && onSocket?.(socket as Parameters<Required<Launch>["onSocket"]>[0]),
    );
    leader.once("exit", () => gate?.destroy());
    return { leader, begin: () => gate?.end("\n") };
  },
  groupsOf: (leader) =>
    Effect.map(processTable, (table) => {
      const id = leader.pid;
      // The id is given out again only when the session is empty, so this one is a stranger's.
      if (id === undefined || (hasExited(leader) && table.some(({ pid }) => pid === id))) return [];
      const groups = table.flatMap(({ session, group }) =>
        session === id && group > 1 ? group : [],
      );
      return [...new Set([...(trySignal(-id, 0) ? [id] : []), ...groups])];
    }),
  signal: (group, signal) => void trySignal(-group, signal),
  isAlive: (group) => trySignal(-group, 0),
  spawnReaper: () =>
    spawn("/bin/sh", ["-c", REAPER, "reaper"], {
      env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
      cwd: "/",
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    }),
  memoryByTree,
  spawnDaemon: ({ command, args, env, cwd }, logPath) => {
    const log = openSync(logPath, "a", 0o600);
    const starter = spawn("/bin/sh", ["-c", DETACH, "sh", command, ...args], {
      cwd,
      env,
      detached: true,
      stdio: ["ignore", "pipe", log],
    });
    closeSync(log);
    return follow(starter);
  },
  spawnApplication: ({ command, args, env, cwd }) =>
    follow(spawn(command, args, { cwd, env, detached: true, stdio: "ignore" })),
  becomeIndependent: () => {
    if (isMac) disclaimResponsibility();
    return true;
  },
};
