import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { nearest } from "../../internal/Format.ts";
import { COMMAND_SESSION } from "../../protocol/Daemon.ts";
import type { CallError } from "../../protocol/Errors.ts";
import { stringifyJson } from "../../protocol/json/JsonText.ts";
import { type CallToolResult, isReadOnly, type Progress, type Tool } from "../../protocol/Mcp.ts";
import { asJson as errorAsJson } from "../../protocol/Transport.ts";
import type { Config } from "../../services/config/Config.ts";
import { toErrorResult } from "../../services/gateway/Outcome.ts";
import { policiesOf } from "../../services/config/Profiles.ts";
import { decider, type Decision, nameOfRule } from "../../services/runtime/Policy.ts";
import { Tools, withTools } from "../Attach.ts";
import { parseArguments } from "../CallArguments.ts";
import { describeServers, requireServer } from "../Configuration.ts";
import {
  CommandFailed,
  ExitCode,
  fromCallError,
  notSent,
  orWrongUsage,
  wrongUsage,
} from "../Exit.ts";
import { optionalText, outFlag, runtimeFlags, toggle, word } from "../Flags.ts";
import { readStdin } from "../Input.ts";
import { prepareFolder, printBlocks } from "../render/Content.ts";
import { printJson, printLines, waitingFor, warn } from "../render/Terminal.ts";

const parameters = {
  target: word("server.tool", "The tool to call"),
  pairs: Argument.String("key=value").pipe(
    Argument.withDescription("Arguments, typed by the tool's schema. Repeat a key to make a list"),
    Argument.variadic(),
  ),
  args: optionalText("args", "JSON", "Arguments as a JSON object, or - to read one from stdin"),
  out: outFlag,
  dryRun: toggle("dry-run", "Say which rule of the policy decides, and send nothing"),
  ...runtimeFlags,
};

/** Splits `server.tool`. Both halves may hold dots, so the longest server name that fits decides. */
const splitTarget = (
  config: Config,
  target: string,
): Effect.Effect<[string, string], CommandFailed> => {
  const names = [...config.servers.keys(), ...config.skipped.keys()].toSorted(
    (one, other) => other.length - one.length,
  );
  const server =
    names.find((name) => target.startsWith(`${name}.`)) ?? /^(.+?)\./s.exec(target)?.[1];
  if (server !== undefined)
    return Effect.as(requireServer(config, server), [server, target.slice(server.length + 1)]);
  const hint = names.includes(target)
    ? `To see its tools, run: belay list ${target}`
    : target.includes("__")
      ? `Did you mean "${target.replace("__", ".")}"?`
      : describeServers(config);
  return wrongUsage(`Name the tool as server.tool. ${hint}`);
};

const describeProgress = ({ progress, total, message = "" }: Progress): string =>
  `: ${progress}${total === undefined ? "" : `/${total}`} ${message}`;

const printResult = (result: CallToolResult, out: string | undefined): Effect.Effect<void> => {
  const { content, structuredContent, isError } = result;
  const hasOnlyStructure = content.length === 0 && structuredContent !== undefined;
  const blocks = hasOnlyStructure ? [{ text: stringifyJson(structuredContent, 2) }] : content;
  return printBlocks(blocks, { out, stream: isError === true ? process.stderr : process.stdout });
};

const OUTCOMES = { allow: "allowed", ask: "held for approval", deny: "denied" };

/** A call that would be denied gives the exit code that it would have. */
const explain = Effect.fnUntraced(function* (
  tool: string,
  decision: Decision | undefined,
  isJson: boolean,
) {
  const { rule, unjudged = null } = decision ?? {};
  const { action = "allow", where = null } = rule ?? {};
  const name = rule === undefined ? null : nameOfRule(rule);
  const why = name === null ? "since no rule matches" : `by the rule "${name}" at ${where}`;
  const doubt = unjudged === null ? "" : ` The argument "${unjudged}" cannot be judged.`;
  yield* isJson
    ? printJson({ tool, action, rule: name, where, unjudged })
    : printLines([`${tool} would be ${OUTCOMES[action]}, ${why}.${doubt}`]);
  if (action === "deny") return yield* notSent("");
});

export const call = Command.make("call", parameters, (input) =>
  withTools(
    input,
    Effect.fnUntraced(function* (config) {
      const view = yield* Tools;
      const [capability, tool] = yield* splitTarget(config, input.target);
      const json = input.args === "-" ? yield* readStdin : input.args;
      yield* prepareFolder(input.out, input.json);
      const report = (error: CallError): Effect.Effect<never, CommandFailed> =>
        Effect.andThen(input.json ? printJson(asJson(error)) : Effect.void, fromCallError(error));

      let definition: Tool | undefined;
      const typeArguments = Effect.fnUntraced(function* (refresh: boolean) {
        const tools = yield* view.list("tools", { capability, refresh }).pipe(
          waitingFor(() => `Starting ${capability}`),
          Effect.catch(report),
        );
        definition = tools.find(({ name }) => name === tool)?.definition;
        const schema = definition?.inputSchema;
        // For a tool that is withheld, the call itself says why it cannot be made.
        const isWithheld =
          schema === undefined &&
          (yield* view.capabilities)
            .find(({ name }) => name === capability)
            ?.notes.some((note) => note.tool === tool);
        if (schema !== undefined || isWithheld === true)
          return Result.mapError(
            parseArguments(input.pairs, json, schema ?? {}),
            (problem) => `${problem} To see what it takes, run: belay list ${capability}`,
          );
        const names = tools.map(({ name }) => name);
        const near = nearest(tool, names);
        const hint =
          near === undefined
            ? `To see what there is, run: belay list ${capability}`
            : `Did you mean "${capability}.${near}"?`;
        return Result.fail(`There is no tool "${input.target}". ${hint}`);
      });
      // The schema may be from the cache, so only the server's own word refuses a call.
      const typed = yield* Effect.filterOrElse(typeArguments(false), Result.isSuccess, () =>
        typeArguments(true),
      );
      const args = yield* orWrongUsage(typed);

      const decision = decider(policiesOf(config))({
        kind: "tools",
        capability,
        name: tool,
        arguments: args,
        isReadOnly: definition !== undefined && isReadOnly(definition),
      });
      if (input.dryRun) return yield* explain(input.target, decision, input.json);
      if (decision?.rule.action === "ask")
        warn(`${input.target} needs the user's approval, in the dashboard or with: belay approve`);
      let progress = "";
      const result = yield* view
        .call({
          sessionId: input.session ?? COMMAND_SESSION,
          capability,
          tool,
          arguments: args,
          onProgress: (update) => (progress = describeProgress(update)),
        })
        .pipe(
          waitingFor(() => `Waiting for ${input.target}${progress}`),
          Effect.catch(report),
        );
      yield* input.json ? printJson(result) : printResult(result, input.out);
      if (result.isError === true) {
        const message =
          result.content.length === 0
            ? `${input.target} reported an error, and gave no reason.`
            : "";
        const { delivery } = {
          ...(result._meta?.["belay/outcome"] as { delivery?: unknown } | undefined),
        };
        const exitCode = delivery === "unknown" ? ExitCode.unknown : ExitCode.toolError;
        return yield* new CommandFailed({ exitCode, message });
      }
    }),
  ),
).pipe(
  Command.withExamples([
    { command: "belay call files.read_text_file path=README.md head=5" },
    { command: `belay call files.search_files --args '{"path": ".", "pattern": "*.md"}'` },
  ]),
);

const asJson = (error: CallError): object =>
  error._tag === "ServerError" ? { error: errorAsJson(error) } : toErrorResult(error);
