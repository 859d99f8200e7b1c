import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { optionalText, runtimeFlags, toggle } from "./Flags.ts";

const flags = {
  glob: Argument.String("tool").pipe(
    Argument.withDescription("The same as --tool"),
    Argument.optional,
    Argument.map(Option.getOrUndefined),
  ),
  tool: optionalText("tool", "GLOB", "Only these tools: a server, or a glob over server.tool"),
  session: optionalText("session", "NAME", "Only this session: a name or a glob"),
  delivery: Flag.Literals("delivery", ["completed", "not-sent", "unknown", "running"]).pipe(
    Flag.withDescription("Only calls that got this far"),
    Flag.optional,
    Flag.map(Option.getOrUndefined),
  ),
  failed: toggle("failed", "Only calls that failed, or whose tool reported an error"),
  since: optionalText("since", "TIME", "Only calls since then: 10m, 2h, 7d or 2026-03-01T14:30"),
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

export type CallsFlags = Command.Command.Config.Infer<typeof flags>;

export const calls = Command.make("calls", flags, (given) =>
  Effect.flatMap(
    Effect.promise(() => import("./ShowCalls.ts")),
    ({ showCalls }) => showCalls(given),
  ),
).pipe(Command.withDescription("Show the journal of calls"));
