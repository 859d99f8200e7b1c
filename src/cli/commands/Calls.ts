import { basename, resolve, sep } from "node:path";
import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Struct from "effect/Struct";
import { matchesAnyOf } from "../../internal/Globs.ts";
import { describeFileError, realPath } from "../../native/files/Files.ts";
import { userFolders } from "../../native/files/UserFolders.ts";
import type { RecordedCall } from "../../protocol/JournalRecord.ts";
import { stringifyJson } from "../../protocol/json/JsonText.ts";
import { History, parseSince, type Query } from "../../services/observers/journal/History.ts";
import { journalFolder } from "../../services/observers/journal/JournalWriter.ts";
import { type CommandFailed, Shutdown, wrongUsage } from "../Exit.ts";
import { optionalChoice, optionalText, optionalWord, runtimeFlags, toggle } from "../Flags.ts";
import { CallTable } from "../render/CallTable.ts";
import { asText, printJson, printLines, warn, writeIfRead } from "../render/Terminal.ts";

const DEFAULT_COUNT = 50;
const POLL = "200 millis";

const callsFlags = {
  glob: optionalWord("tool", "The same as --tool"),
  tool: optionalText("tool", "GLOB", "Only these tools: a server, or a glob over server.tool"),
  session: optionalText("session", "NAME", "Only this session: a name or a glob"),
  client: optionalText("client", "NAME", "Only this client: its name, its first word, or a glob"),
  folder: optionalText("folder", "PATH", "Only calls made in this folder or below it"),
  delivery: optionalChoice(
    "delivery",
    ["completed", "not-sent", "unknown", "running"],
    "Only calls that got this far",
  ),
  failed: toggle("failed", "Only calls that failed, or whose tool reported an error"),
  since: optionalText("since", "TIME", "Only calls since then: 2h, yesterday or 2026-03-01T14:30"),
  until: optionalText("until", "TIME", "Only calls before then"),
  count: optionalText(
    "count",
    "N",
    "The newest N calls, or all (default: 50, and with --json all)",
  ).pipe(Flag.withAlias("n")),
  follow: toggle("follow", "Go on to print each call as it ends").pipe(Flag.withAlias("f")),
  json: runtimeFlags.json,
  config: optionalText("config", "FILE", "Has no effect: all configurations share one journal"),
  standalone: toggle("standalone", "Has no effect: this command never needs the daemon"),
};

type CallsFlags = Command.Command.Config.Infer<typeof callsFlags>;

const matcher = (
  wanted: string | undefined,
  ...more: Array<string>
): ((name: string) => boolean) => {
  if (wanted === undefined) return () => true;
  const matches = matchesAnyOf([wanted, ...more]);
  return (name) => name === wanted || matches(name);
};

/** Matches a call's folder by path, or by a name or glob for its last segment. */
const folderMatcher = (wanted: string | undefined): ((folder: string | undefined) => boolean) => {
  if (wanted === undefined) return () => true;
  const top = realPath(resolve(wanted));
  const below = top.endsWith(sep) ? top : top + sep;
  const isNamed = matcher(wanted);
  return (folder) =>
    folder !== undefined && ((folder + sep).startsWith(below) || isNamed(basename(folder)));
};

const timeOf = (flag: string, text: string): Effect.Effect<number, CommandFailed> =>
  Effect.filterOrFail(
    Effect.map(Clock.currentTimeMillis, (nowMs) => parseSince(text, nowMs)),
    (timeMs) => timeMs !== undefined,
    () =>
      wrongUsage(
        `--${flag} takes a time such as 30s, 10m, 2h, 7d, today, yesterday, 2026-03-01 or 2026-03-01T14:30, not "${text}".`,
      ),
  );

const queryOf = Effect.fnUntraced(function* (
  flags: CallsFlags,
): Effect.fn.Return<Query, CommandFailed> {
  const { glob, tool = glob, since, until, delivery, failed } = flags;
  if (glob !== undefined && tool !== glob)
    return yield* wrongUsage("Name the tools once. For several, write a glob such as {a,b}.*");
  const sinceMs = since === undefined ? 0 : yield* timeOf("since", since);
  const untilMs = until === undefined ? Infinity : yield* timeOf("until", until);
  if (since !== undefined && untilMs <= sinceMs)
    return yield* wrongUsage(
      "--until has to be later than --since. A day stands for its start: for all of yesterday, pass --since yesterday --until today",
    );
  const isTool = matcher(tool, `${tool}.*`);
  const isSession = matcher(flags.session);
  const client = flags.client?.toLowerCase();
  const isClient = matcher(client, `${client}-*`, `${client} *`);
  const isFolder = folderMatcher(flags.folder);
  return {
    sinceMs,
    concerns: (call) =>
      call.at < untilMs &&
      isTool(call.tool) &&
      isSession(call.session) &&
      isClient(call.client?.toLowerCase() ?? "") &&
      isFolder(call.folder),
    endedAs: (call) => (delivery ?? call.delivery) === call.delivery && (call.isError || !failed),
  };
});

const countOf = ({ count, json, follow }: CallsFlags): Effect.Effect<number, CommandFailed> => {
  if (count === undefined) return Effect.succeed(json && !follow ? Infinity : DEFAULT_COUNT);
  if (count === "all") return Effect.succeed(Infinity);
  return /^\d+$/.test(count)
    ? Effect.succeed(Number(count))
    : wrongUsage(`--count takes a whole number or "all", not "${count}".`);
};

const isFiltered = (flags: CallsFlags): boolean =>
  Object.values(Struct.omit(flags, ["config", "standalone"])).some(Boolean);

const showCalls = Effect.fnUntraced(function* (flags: CallsFlags) {
  const folder = journalFolder(userFolders().state);
  const history = new History(folder, yield* queryOf(flags));
  const count = yield* countOf(flags);
  const table = new CallTable();
  const reading = (
    read: () => ReadonlyArray<RecordedCall>,
  ): Effect.Effect<ReadonlyArray<RecordedCall>, CommandFailed> =>
    Effect.try({
      try: read,
      catch: (error) =>
        wrongUsage(`The journal in ${folder} cannot be read: ${describeFileError(error)}.`),
    });

  const newest = yield* reading(() => history.newest(count));
  if (history.hasNewerRecords)
    warn("Some calls are left out, because a newer belay recorded them. Use that one to see them.");
  if (!flags.follow) {
    if (flags.json) return yield* printJson(newest);
    const none = isFiltered(flags) ? "No recorded call matches." : "No call has been recorded yet.";
    return yield* printLines(newest.length === 0 ? [none] : table.lines(newest));
  }

  const print = (calls: ReadonlyArray<RecordedCall>): Effect.Effect<boolean> => {
    const lines = flags.json
      ? calls.map((call) => asText(stringifyJson(call)))
      : table.lines(calls);
    return lines.length === 0 ? Effect.succeed(true) : writeIfRead(`${lines.join("\n")}\n`);
  };
  if (newest.length === 0 && process.stderr.isTTY) warn("Waiting for calls. Ctrl-C ends this.");
  const ended = reading(() => history.latest().filter(({ delivery }) => delivery !== "running"));
  const follow = Effect.gen(function* () {
    for (let calls = newest; yield* print(calls); calls = yield* ended) yield* Effect.sleep(POLL);
  });
  yield* Effect.raceFirst(follow, (yield* Shutdown).asked);
});

export const calls = Command.make("calls", callsFlags, showCalls);
