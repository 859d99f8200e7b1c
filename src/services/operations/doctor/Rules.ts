import { nearest } from "../../../internal/Format.ts";
import { matchesAnyOf } from "../../../internal/Globs.ts";
import { about, type Finding } from "../../../protocol/Finding.ts";
import { isReadOnly, type Tool } from "../../../protocol/Mcp.ts";
import { type Config, everyRule } from "../../config/Config.ts";
import { decider, doubtRule, nameOfRule, type PolicyRule } from "../../runtime/Policy.ts";

/** The names of all servers, including disabled ones. */
export const serverNames = ({ servers, skipped }: Config): ReadonlyArray<string> => [
  ...servers.keys(),
  ...skipped.keys(),
];

/** The rules that seem to match no server. */
export const checkPolicy = (config: Config): ReadonlyArray<Finding> =>
  everyRule(config).flatMap((rule) => {
    const names = serverNames(config);
    const doubt = doubtRule(rule, names);
    if (doubt === undefined) return [];
    const dotted = nameOfRule(rule).replace("__", ".");
    const example =
      doubtRule({ ...rule, tools: dotted }, names) === undefined
        ? dotted
        : `${names.at(-1) ?? "files"}.*`;
    return about("configuration").warning(
      `The policy rule "${nameOfRule(rule)}" seems to match nothing: ${doubt}`,
      `Write its "tools" as server.tool, such as "${example}", or take the rule out.`,
    );
  });

/** The rules for one server that protect nothing, which only its list of tools can show. */
export const checkRules = (
  server: string,
  tools: ReadonlyArray<Tool>,
  config: Config,
): ReadonlyArray<Finding> => {
  const { warning } = about("configuration", server);
  const labels = tools.map(({ name }) => `${server}.${name}`);
  // With no arguments, a rule that allows by them does not match, and one that denies by them does.
  const decide = decider([config.policy]);
  const ruleFor = (label: string): PolicyRule | undefined => {
    const tool = tools[labels.indexOf(label)] as Tool;
    return decide({
      kind: "tools",
      capability: server,
      name: tool.name,
      isReadOnly: isReadOnly(tool),
    })?.rule;
  };
  // A server's name may have a dot in it.
  const names = serverNames(config).toSorted((a, b) => b.length - a.length);
  return config.policy.flatMap(({ tools: glob = "", action }) => {
    const rule = { tools: glob, action };
    const owner = names.find((name) => rule.tools.startsWith(`${name}.`));
    if (owner !== server || rule.action === "allow" || doubtRule(rule, names) !== undefined)
      return [];
    const matched = labels.filter(matchesAnyOf([rule.tools]));
    const [first] = matched;
    if (first === undefined) {
      const near = nearest(rule.tools, labels);
      return warning(
        `The policy rule "${rule.tools}" matches none of its tools`,
        `Correct the rule${near === undefined ? "" : `, perhaps to "${near}"`}, or take it out.`,
      );
    }
    return matched.every((label) => ruleFor(label)?.action === "allow")
      ? warning(
          `The policy rule "${rule.tools}" never applies, because "${ruleFor(first)?.tools}" comes first and allows`,
          "Move it up: the first rule that matches decides.",
        )
      : [];
  });
};
