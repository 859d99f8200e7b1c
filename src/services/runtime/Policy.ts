import * as Effect from "effect/Effect";
import { nearest } from "../../internal/Format.ts";
import { matchesAnyOf } from "../../internal/Globs.ts";
import { Denied, type NotApproved } from "../../protocol/Errors.ts";
import type { Approvals, PendingApproval } from "./Approvals.ts";
import type { ClientHandle } from "./ClientHandle.ts";

export interface PolicyRule {
  /** A glob over `capability.tool`. */
  readonly tools: string;
  readonly action: "allow" | "deny" | "ask";
  /** With `ask`: for the answer. By default `Timing.approval`. */
  readonly timeoutMs?: number | undefined;
  /** With `ask`: false does not let the MCP client answer. */
  readonly askClient?: boolean | undefined;
}

/** Judges a call. Undefined means that it is allowed at once. */
export type Policy = (
  call: Omit<PendingApproval, "timeoutMs"> & { readonly caller: ClientHandle | undefined },
) => Effect.Effect<void, Denied | NotApproved> | undefined;

/** The first rule that matches decides. With none, the call is allowed. */
export const ruleFinder = (
  rules: ReadonlyArray<PolicyRule>,
): ((tool: string) => PolicyRule | undefined) => {
  const compiled = rules.map((rule) => ({ rule, matches: matchesAnyOf([rule.tools]) }));
  return (tool) => compiled.find(({ matches }) => matches(tool))?.rule;
};

export const compilePolicy = (rules: ReadonlyArray<PolicyRule>, approvals: Approvals): Policy => {
  const ruleFor = ruleFinder(rules);
  return (call) => {
    const rule = ruleFor(call.tool);
    if (rule === undefined || rule.action === "allow") return undefined;
    if (rule.action !== "ask") return new Denied({ tool: call.tool, rule: rule.tools });
    const { caller, ...held } = call;
    return approvals.hold(
      { ...held, arguments: held.arguments ?? {} },
      { caller: rule.askClient === false ? undefined : caller, timeoutMs: rule.timeoutMs },
    );
  };
};

/** Why a rule looks like a mistake. A deny rule that matches nothing denies nothing, silently. */
export const doubtRule = (
  { tools }: PolicyRule,
  servers: ReadonlyArray<string>,
): string | undefined => {
  const count = (mark: string): number => tools.split(mark).length;
  if (count("[") !== count("]") || count("{") !== count("}"))
    return "it has a bracket that is not closed";
  const [fixed = ""] = tools.split(/[*?[{]/);
  const fits = (server: string): boolean =>
    fixed.startsWith(`${server}.`) || (fixed !== tools && `${server}.`.startsWith(fixed));
  if (servers.some(fits)) return undefined;
  if (!fixed.includes(".") && (fixed === tools || fixed.includes("__")))
    return "rules are over server.tool, with a dot";
  // It may be for a server of another project, so only a near miss is worth a word.
  const near = nearest(fixed.replace(/\..*/s, ""), servers);
  return near && `it names no server, though "${near}" is close`;
};
