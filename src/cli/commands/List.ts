import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { groupBy } from "../../internal/Collections.ts";
import { clip } from "../../internal/Format.ts";
import type { Tool } from "../../protocol/Mcp.ts";
import type { Config } from "../../services/config/Config.ts";
import type { ToolNote } from "../../services/runtime/ExposedTools.ts";
import type { Listed } from "../../services/runtime/Snapshot.ts";
import { Tools, withTools } from "../Attach.ts";
import { describeServers } from "../Configuration.ts";
import { describeGap, fetchList, listingParameters } from "../render/Listing.ts";
import { formatParameters, unfolded } from "../render/Signature.ts";
import { asLine, asText, printJson, printLines, styled, table } from "../render/Terminal.ts";

const SUMMARY_LENGTH = 200;

const describeHeld = (notes: ReadonlyArray<ToolNote>): string | undefined =>
  describeNotes(notes.filter(({ action }) => action === "held")).join("\n") || undefined;

const showServers = Effect.fnUntraced(function* (config: Config, asJson: boolean) {
  const connected = (yield* (yield* Tools).capabilities).map((info) => ({
    name: info.name,
    state: info.listProblems.tools === undefined ? info.state : "failed",
    tools: info.listed.includes("tools") ? info.toolCount : null,
    problem: describeGap(info, "tools", "list") ?? describeHeld(info.notes) ?? null,
  }));
  const skipped = Array.from(config.skipped.keys(), (name) => ({
    name,
    state: "disabled",
    tools: null,
    problem: null,
  }));
  const servers = [...connected, ...skipped];
  if (asJson) return yield* printJson(servers);
  if (servers.length === 0) return yield* printLines([asText(describeServers(config))]);
  const rows = servers.map(({ name, state, tools }) => [name, state, String(tools ?? "-")]);
  const problems = connected.flatMap(({ name, problem }) =>
    problem === null
      ? []
      : ["", `${styled("red", `${asLine(name)}:`)} ${asText(problem).replaceAll("\n", "\n  ")}`],
  );
  yield* printLines([...table([["SERVER", "STATE", "TOOLS"], ...rows]), ...problems]);
});

const describeTool = ({ capability, name, definition }: Listed<Tool>): ReadonlyArray<string> => {
  const signature = `${styled("bold", asLine(`${capability}.${name}`))}(${asLine(formatParameters(unfolded(definition.inputSchema)))})`;
  const description = asLine(definition.description ?? definition.title ?? "");
  const firstSentence = /^.*?[.!?](?= [A-Z]|$)/.exec(description)?.[0] ?? description;
  const summary = clip(firstSentence, SUMMARY_LENGTH);
  return summary === "" ? [signature] : [signature, `    ${styled("dim", summary)}`];
};

const showTools = Effect.fnUntraced(function* (
  server: string,
  tools: ReadonlyArray<Listed<Tool>>,
  asJson: boolean,
) {
  const notes =
    (yield* (yield* Tools).capabilities).find(({ name }) => name === server)?.notes ?? [];
  if (asJson) {
    const described = tools.map(({ name, definition }) => ({
      ...definition,
      name,
      advertisedAs: definition.name,
    }));
    return yield* printJson({ server, tools: described, notes });
  }
  const lines =
    tools.length === 0 ? [`${asLine(server)} offers no tools.`] : tools.flatMap(describeTool);
  yield* printLines([
    ...lines,
    ...(notes.length === 0 ? [] : ["", ...describeNotes(notes).map((note) => styled("dim", note))]),
  ]);
});

/** Tools that share a note share a line: most servers' schemas all need the same repair. */
const describeNotes = (notes: ReadonlyArray<ToolNote>): ReadonlyArray<string> => {
  const groups = groupBy(
    notes,
    ({ action, reason }) => `${action === "held" ? "withheld" : action}: ${reason}`,
  );
  return Array.from(groups, ([note, own]) =>
    asLine(
      `${own.length > 3 ? `${own.length} tools` : own.map(({ tool }) => tool).join(", ")} ${note}.`,
    ),
  );
};

export const list = Command.make("list", listingParameters, (input) =>
  withTools(input, (config) =>
    Effect.flatMap(fetchList(config, "tools", input), (tools) =>
      input.server === undefined
        ? showServers(config, input.json)
        : showTools(input.server, tools, input.json),
    ),
  ),
);
