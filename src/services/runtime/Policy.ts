import { Denied } from "../../protocol/Errors.ts";
import { matchesAnyOf } from "../../protocol/NameGlob.ts";

export interface PolicyRule {
  /** A glob over `capability.tool`. */
  readonly tools: string;
  readonly action: "allow" | "deny";
}

export type Policy = (tool: string) => Denied | undefined;

/** The first rule that matches decides. With none, the call is allowed. */
export const compilePolicy = (rules: ReadonlyArray<PolicyRule>): Policy => {
  const compiled = rules.map((rule) => ({ ...rule, matches: matchesAnyOf([rule.tools]) }));
  return (tool) => {
    const rule = compiled.find(({ matches }) => matches(tool));
    return rule === undefined || rule.action === "allow"
      ? undefined
      : new Denied({ tool, rule: rule.tools });
  };
};
