import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import { Timing } from "../../actor/Timing.ts";
import { asSentence } from "../../internal/Format.ts";
import { oncePerTick } from "../../internal/Ticks.ts";
import { fileStamp, isOrdinaryFile, isPresent } from "../../native/files/Files.ts";
import { type Config, loadConfig, type Sources } from "../config/Config.ts";

// Polled, because a watch is lost when an editor replaces the file, and cannot be set on a missing one.
export const fingerprint = ({ files }: Pick<Config, "files">): string =>
  files.map(fileStamp).join(";");

/** False if a file is a pipe, which has nothing more to give and would block. */
export const canBeReadAgain = ({ files }: Pick<Config, "files">): boolean =>
  files.every((path) => !isPresent(path) || isOrdinaryFile(path));

/** Gives a function that reads the configuration as its files are then, or says what is wrong with them. */
export const currentConfig = (
  initial: Config,
  sources: Sources,
): (() => Result.Result<Config, string>) => {
  let lastGood = initial;
  let current: Result.Result<Config, string> = Result.succeed(initial);
  let lastRead: string | undefined;
  return () => {
    const seen = fingerprint(lastGood);
    if (seen === lastRead || !canBeReadAgain(lastGood)) return current;
    current = Result.mapError(loadConfig(sources), ({ message }) => message);
    lastGood = Result.getOrElse(current, () => lastGood);
    // The fault may lie in a file that the last good one did not have.
    lastRead = Result.isSuccess(current) ? seen : undefined;
    return current;
  };
};

const essence = ({ servers, policy, profiles, limits, preferences }: Config): string =>
  JSON.stringify([[...servers], policy, profiles, limits, preferences]);

/** Applies each edit to a configuration's files. What an edit breaks stays as it last was. */
export const followEdits = Effect.fnUntraced(function* <R>(
  initial: Config,
  sources: Sources,
  handlers: {
    readonly warn: (message: string) => void;
    readonly apply: (config: Config) => Effect.Effect<void, never, R>;
    /** Receives an Effect that calls must wait for, so that no call overtakes a saved edit. */
    readonly holdFor?: (pendingEdit: Effect.Effect<void>) => void;
  },
): Effect.fn.Return<never, never, R> {
  const { warn, apply } = handlers;
  const timing = yield* Timing;
  let config = initial;
  let lastSeen = fingerprint(config);
  // The first look reads the files again, in case they changed just after they were first read.
  let lastRead: string | undefined;

  let lastHandled = lastSeen;
  const looked = Latch.makeUnsafe(false);
  const nextLook = Effect.suspend(() =>
    fingerprint(config) === lastHandled ? Effect.void : looked.await,
  );
  // Two looks find an edit steady. A file that never stops changing must not stop the calls.
  const pendingEdit = Effect.repeat(nextLook, { times: 2 });
  const onDisk = oncePerTick(() => fingerprint(config));
  handlers.holdFor?.(Effect.suspend(() => (onDisk() === lastHandled ? Effect.void : pendingEdit)));

  while (true) {
    yield* looked.release;
    yield* Effect.sleep(timing.reload);
    const seen = fingerprint(config);
    // A file that is still changing may be half written.
    const isSteady = seen === lastSeen;
    lastSeen = seen;
    if (!isSteady || seen === lastRead) continue;
    lastRead = seen;
    const edited = reread(config, sources, warn);
    if (essence(edited) !== essence(config)) yield* apply(edited);
    config = edited;
    lastHandled = seen;
  }
});

/** The configuration as it is now, or as it was if that cannot be used. */
const reread = (config: Config, sources: Sources, warn: (message: string) => void): Config => {
  if (!canBeReadAgain(config)) return config;
  const loaded = loadConfig(sources);
  if (Result.isFailure(loaded)) {
    warn(`${loaded.failure.message} The last good configuration stays in use.`);
    return config;
  }
  if (config.servers.size > 0 && loaded.success.isBlank && !config.isBlank) {
    warn(`${config.path} is empty. The last good configuration stays in use.`);
    return config;
  }
  const edited = keepWorkingEntries(config, loaded.success, warn);
  edited.warnings.filter((warning) => !config.warnings.includes(warning)).forEach(warn);
  return edited;
};

const keepWorkingEntries = (
  before: Config,
  after: Config,
  warn: (message: string) => void,
): Config => {
  const servers = Array.from(after.servers, ([name, server]) => {
    const old = before.servers.get(name);
    if (Result.isSuccess(server) || old === undefined || Result.isFailure(old))
      return [name, server] as const;
    // The last good entry would offer what this edit may have meant to turn off.
    const staysInUse = before.restrictions.get(name) === after.restrictions.get(name);
    const outcome = staysInUse
      ? "Its last good entry stays in use."
      : "It is off until that is mended, because the edit changed what it may offer.";
    warn(`"${name}" is wrongly configured: ${asSentence(server.failure)} ${outcome}`);
    return [name, staysInUse ? old : server] as const;
  });
  return { ...after, servers: new Map(servers) };
};
