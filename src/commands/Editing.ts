import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence } from "../protocol/Wording.ts";
import type { Sources } from "../services/config/Config.ts";
import { withEditLock } from "../services/config/editing/EditLock.ts";
import type { Scope } from "../services/config/editing/OwnFile.ts";
import { type CommandFailed, wrongUsage } from "./Failure.ts";
import { optionalText, runtimeFlags, toggle } from "./Flags.ts";
import { asText, printJson, printLines } from "./Terminal.ts";

export const editFlags = {
  config: optionalText("config", "FILE", "belay's file, in place of the user's"),
  json: runtimeFlags.json,
};

export const projectFlag = toggle("project", "Edit ./belay.json, not the user's file");

export const dryRunFlag = toggle("dry-run", "Show what would be done, and change nothing");

export const scopeOf = (flags: {
  readonly project: boolean;
  readonly config: string | undefined;
}): Result.Result<Scope, string> =>
  flags.project && flags.config !== undefined
    ? Result.fail("Give --project or --config, not both")
    : Result.succeed(flags.project ? "project" : "user");

/** Runs an edit while no other runs. Its failure is wrong usage or configuration. */
export const edit = <A>(
  sources: Sources,
  work: () => Result.Result<A, string>,
): Effect.Effect<A, CommandFailed> =>
  Effect.mapError(
    withEditLock(
      sources.folders,
      Effect.suspend(() => Effect.fromResult(work())),
    ),
    (problem) => wrongUsage(asSentence(problem)),
  );

export const report = (
  asJson: boolean,
  value: unknown,
  lines: ReadonlyArray<string>,
): Effect.Effect<void> => (asJson ? printJson(value) : printLines(lines.map(asText)));
