import { setPriority } from "node:os";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { orNothing } from "../../../../internal/OrNothing.ts";
import { replaceFile } from "../../../../native/files/AtomicFile.ts";
import { isPresent, makePrivateFolder, realPath } from "../../../../native/files/Files.ts";
import { holdLock } from "../../../../native/files/TicketLock.ts";
import { findCommand, type Launch } from "../../../../native/process/Launch.ts";
import { Processes } from "../../../../native/process/Processes.ts";
import { McpTiming } from "../Timing.ts";
import { LAUNCHERS, type PackageRun } from "./Launchers.ts";
import { hasScriptShell, type Resolution, ResolutionCache } from "./ResolutionCache.ts";

// A launcher such as npx takes longer to start than most servers, and then holds more memory only to
// wait. So it is run with a probe in place of the server, and belay starts what the probe reports.

export const PROBE_NAME = "probe-1";

// npm may also give its script shell a package's install scripts, and any npx in those. These must run.
const PROBE = `#!/bin/sh
if [ "$1" = -c ] && ! { [ "$npm_lifecycle_event" = npx ] && [ "$INIT_CWD" -ef "$BELAY_PROBED" ]; }; then
  exec sh "$@"
fi
printf '\\0probe\\0%s\\0' "$2"
exec /usr/bin/env -0
`;

/** The variables that probing itself sets or drops. */
const OF_PROBING = /^(_|PWD|OLDPWD|SHLVL|BELAY_PROBED|npm_config_script_shell|.*\W.*)$/s;

/** Runs the launcher on the probe. It fails if that does not show what the launcher would have run. */
const resolve = Effect.fnUntraced(function* (launch: Launch, run: PackageRun, isUrgent: boolean) {
  const launcher = yield* (yield* Processes).spawn({
    ...launch,
    env: { ...launch.env, BELAY_PROBED: launch.cwd },
  });
  if (!isUrgent) orNothing(() => setPriority(launcher.pid, 10));
  launcher.stdin.end();
  const output = yield* Effect.tryPromise(() => text(launcher.stdout));
  const [line = "", ...pairs] = output.split("\0probe\0")[1]?.split("\0").slice(0, -1) ?? [];
  const given: Launch["env"] = Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2)));
  const command = yield* Effect.fromNullishOr(run.programOf({ line, env: given }));
  const changed = Object.keys({ ...launch.env, ...given }).filter(
    (name) => given[name] !== launch.env[name] && !OF_PROBING.test(name),
  );
  const env = Object.fromEntries(changed.map((name) => [name, given[name] ?? null]));
  if (hasScriptShell(launch, env)) return yield* Effect.fail("the user has a script shell");
  // In a workspace, npm runs a program in that workspace's folder.
  const cwd = given.PWD ?? launch.cwd;
  return { program: yield* findCommand({ ...launch, command, cwd, env: given }), cwd, env };
}, Effect.scoped);

const resolveCached = Effect.fnUntraced(function* (
  folder: string,
  launch: Launch,
  run: PackageRun,
  withoutInstalling: string | undefined,
) {
  const timing = yield* McpTiming;
  const cache = new ResolutionCache(folder, launch);
  const nowMs = yield* Clock.currentTimeMillis;
  const known = cache.find();
  // A server that never lives long enough for its check must not stay out of date.
  const isOverdue =
    Math.abs(nowMs - (known?.uncheckedSinceMs ?? nowMs)) > Duration.toMillis(timing.updateOverdue);

  if (known === undefined || isOverdue) {
    const ask = Effect.tap(resolve(launch, run, true), (found) =>
      Effect.sync(() => cache.add(found)),
    );
    if (cache.isInstalled()) return yield* ask;
    // One installs, and those that waited for it go on side by side.
    const installed = yield* Effect.scoped(
      Effect.andThen(holdLock(`${cache.path}.lock`), () =>
        cache.isInstalled() ? Effect.undefined : ask,
      ),
    );
    return installed ?? cache.find() ?? (yield* ask);
  }
  if (run.isPinned) return known;

  const { program } = known;
  if (known.uncheckedSinceMs === undefined)
    cache.update(program, (entry) => ({ uncheckedSinceMs: nowMs, ...entry }));
  const checkForUpdate = Effect.gen(function* () {
    // One at a time on the machine, since each is as large as a launcher.
    yield* holdLock(join(folder, "update.lock"));
    if (cache.find()?.uncheckedSinceMs === undefined) return;
    const args = launch.args.flatMap((arg) =>
      arg === "--" && withoutInstalling ? [withoutInstalling, arg] : arg,
    );
    const latest = yield* Effect.option(resolve({ ...launch, args }, run, false));
    const isCurrent = latest._tag === "Some" && latest.value.program === program;
    cache.update(program, ({ uncheckedSinceMs: _checked, ...entry }) =>
      isCurrent ? entry : undefined,
    );
    if (latest._tag === "Some" && withoutInstalling === undefined) cache.add(latest.value);
  });
  yield* Effect.scoped(checkForUpdate).pipe(
    Effect.delay(timing.updateCheck),
    Effect.ignore,
    Effect.forkScoped,
  );
  return known;
});

/**
 * The launch of the program that a launcher would run, with the environment that it would give it.
 * Undefined if there is any doubt. Until the scope closes, it may look for an update.
 */
export const withoutLauncher = Effect.fnUntraced(
  function* (launch: Launch, folder: string) {
    const launcher = yield* Effect.fromNullishOr(LAUNCHERS[basename(launch.command)]);
    const run = yield* Effect.fromNullishOr(launcher.parse(launch));
    const command = yield* findCommand(launch);
    if (!launcher.file.test(realPath(command)) || hasScriptShell({ ...launch, command }, {}))
      return undefined;

    const probe = join(folder, PROBE_NAME);
    if (!isPresent(probe))
      yield* Effect.try(
        () => (makePrivateFolder(folder), replaceFile(probe, PROBE, { mode: 0o700 })),
      );
    // The folder may be mounted with `noexec`.
    yield* findCommand({ ...launch, command: probe });
    const probing = { ...launch, command, args: run.probeArgs(probe) };
    const found: Resolution = yield* launcher.isQuick
      ? resolve(probing, run, true)
      : resolveCached(folder, probing, run, launcher.withoutInstalling);

    const variables = Object.entries({ ...launch.env, ...found.env });
    const env = Object.fromEntries(
      variables.filter((pair): pair is [string, string] => pair[1] !== null),
    );
    return { ...launch, command: found.program, args: run.args, cwd: found.cwd, env };
  },
  (work): Effect.Effect<Launch | undefined, never, Scope.Scope | Processes> =>
    Effect.orElseSucceed(work, () => undefined),
);
