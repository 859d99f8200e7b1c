import * as Argument from "effect/cli/Argument";
import * as Flag from "effect/cli/Flag";
import * as Option from "effect/Option";

const optional = <A>(flag: Flag.Flag<A>, description: string): Flag.Flag<A | undefined> =>
  flag.pipe(Flag.withDescription(description), Flag.optional, Flag.map(Option.getOrUndefined));

export const optionalText = (
  name: string,
  metavar: string,
  description: string,
): Flag.Flag<string | undefined> =>
  optional(Flag.withMetavar(Flag.String(name), metavar), description);

export const word = (name: string, description: string): Argument.Argument<string> =>
  Argument.withDescription(Argument.String(name), description);

export const optionalWord = (
  name: string,
  description: string,
): Argument.Argument<string | undefined> =>
  Argument.map(Argument.optional(word(name, description)), Option.getOrUndefined);

export const optionalChoice = <const Choices extends ReadonlyArray<string>>(
  name: string,
  choices: Choices,
  description: string,
): Flag.Flag<Choices[number] | undefined> => optional(Flag.Literals(name, choices), description);

export const toggle = (name: string, description: string): Flag.Flag<boolean> =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withDefault(false));

export const portFlag = (description: string): Flag.Flag<number | undefined> =>
  Flag.Int("port").pipe(
    Flag.filter(
      (port) => port >= 0 && port <= 65_535,
      () => "a number from 0 to 65535",
    ),
    Flag.withMetavar("N"),
    (flag) => optional(flag, description),
  );

export const runtimeFlags = {
  config: optionalText("config", "FILE", "Use this configuration file alone"),
  profile: optionalText("profile", "NAME", "See and do only what this profile allows"),
  standalone: toggle("standalone", "Run everything in this process, and leave no process behind"),
  session: optionalText(
    "session",
    "NAME",
    "The session to act as (default: cli, or for serve a new one)",
  ),
  json: toggle("json", "Print JSON"),
};

export const refreshFlag = toggle("refresh", "Ask the servers, not the cache");

export const outFlag = optionalText(
  "out",
  "FOLDER",
  "Save binary content here (default: a new temporary folder)",
);

export const DEFAULT_PORT = 7411;

export const repeated = (
  name: string,
  metavar: string,
  description: string,
): Flag.Flag<ReadonlyArray<string>> =>
  Flag.String(name).pipe(
    Flag.withMetavar(metavar),
    Flag.withDescription(description),
    Flag.atLeast(0),
  );
