import { watch } from "node:fs";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { groupBy } from "../../internal/Collections.ts";
import { orNothing } from "../../internal/OrNothing.ts";
import type { LimitExceeded } from "../../protocol/Errors.ts";
import { fileStats, realPath } from "../files/Files.ts";
import { isLinux, isMac } from "../Platform.ts";
import {
  findCommand,
  isShellName,
  type Launch,
  LaunchFailed,
  trySignal,
} from "../process/Launch.ts";
import { type OwnedProcess, Processes } from "../process/Processes.ts";
import { bubblewrap } from "./Bubblewrap.ts";
import * as Egress from "./Egress.ts";
import { type Grants, planAccess } from "./FileAccess.ts";
import { seatbelt } from "./Seatbelt.ts";

export interface Confinement {
  readonly grants: Grants;
  readonly network: ReadonlyArray<string>;
  /** For the sandbox's own files. */
  readonly folder: string;
  /** For an installer, some of which leave the package in their temporary folder. */
  readonly temporary?: string;
  /** Takes a line for each host that is refused. */
  readonly report: (line: string) => void;
}

/** They name what cannot be reached from inside. */
const OF_THE_OUTSIDE =
  /^((HTTPS?|ALL|NO)_PROXY|npm_config_(https_)?proxy|DBUS_SESSION_BUS_ADDRESS|XDG_RUNTIME_DIR|SSH_AUTH_SOCK|TE?MP)$/i;

/** Until the scope closes, tells of each path that comes to be another file. */
const whenReplaced = (
  paths: ReadonlyArray<string>,
  replaced: (path: string) => void,
): Effect.Effect<void, never, Scope.Scope> =>
  Effect.forEach(
    groupBy(paths, dirname),
    ([folder, own]) => {
      const inodes = new Map(own.map((path) => [path, fileStats(path)?.ino]));
      const look = (): void => {
        for (const [path, inode] of inodes) {
          const now = fileStats(path)?.ino;
          inodes.set(path, now);
          if (now !== undefined && now !== inode) replaced(path);
        }
      };
      return Effect.acquireRelease(
        Effect.sync(() => orNothing(() => watch(folder, look).on("error", () => {}))),
        (watcher) => Effect.sync(() => watcher?.close()),
      );
    },
    { discard: true },
  );

/** Starts a process that reaches only what it is granted, or fails. */
export const spawnConfined = Effect.fnUntraced(function* (
  launch: Launch,
  { grants, network, folder, temporary, report }: Confinement,
): Effect.fn.Return<OwnedProcess, LaunchFailed | LimitExceeded, Scope.Scope | Processes> {
  if (!isLinux && !isMac)
    return yield* new LaunchFailed({
      problem: "its sandbox needs Linux or macOS",
      advice: "Run belay in WSL",
    });
  const program = yield* findCommand(launch);
  const access = yield* Effect.mapError(
    Effect.fromResult(planAccess(grants)),
    (why) => new LaunchFailed({ problem: `its sandbox is refused: ${why}` }),
  );
  let started: OwnedProcess | undefined;
  // Seatbelt goes by names. On Linux a denial covers one file, and saving that file makes another.
  if (isLinux)
    yield* whenReplaced(access.denied, (path) => {
      report(`belay: ${path} was replaced, which lifts its denial, so the server is stopped\n`);
      if (started !== undefined) trySignal(-started.pid, "SIGKILL");
    });
  const egress = yield* Egress.make(network, launch.env, report);
  const wanted = {
    access,
    egress,
    folder,
    cwd: realPath(launch.cwd),
    isInstalling: temporary !== undefined,
  };
  const { args, variables, prelude, ...backend } = yield* (isLinux ? bubblewrap : seatbelt)(wanted);

  const kept = Object.entries(launch.env).filter(([name]) => !OF_THE_OUTSIDE.test(name));
  const env = Object.entries({
    ...Object.fromEntries(kept),
    ...variables,
    ...(temporary && { TMPDIR: temporary }),
  });
  // A variable such as LD_PRELOAD must act only inside, and an argument would show in `ps`. So each goes in under another name.
  const carried = env.map(([name, value], at) => ({
    name,
    carrier: `SANDBOX_${at}`,
    pair: `${name}=${value}`,
  }));
  const odd = carried
    .filter(({ name }) => !isShellName(name))
    .map(({ carrier }) => `"$${carrier}"`);
  const script = [
    prelude?.line,
    odd.length > 0 && `set -- /usr/bin/env -- ${odd.join(" ")} "$@"`,
    ...carried.map(
      ({ name, carrier }) =>
        `${isShellName(name) ? `command export "$${carrier}"; ` : ""}unset ${carrier}`,
    ),
    'exec "$@"',
  ];
  const confined = yield* (yield* Processes).spawn({
    ...backend,
    args: [
      ...args,
      "/bin/sh",
      "-c",
      script.filter(Boolean).join("\n"),
      "sh",
      program,
      ...launch.args,
    ],
    env: {
      ...prelude?.variables,
      ...Object.fromEntries(carried.map(({ carrier, pair }) => [carrier, pair])),
    },
    cwd: "/",
    umask: launch.umask,
    closesInherited: true,
  });
  started = confined;
  yield* Effect.forkScoped(Effect.map(confined.exited, () => (started = undefined)));
  return confined;
});
