import type * as Effect from "effect/Effect";
import { nearest } from "../../internal/Format.ts";
import {
  hasTooManyAlternatives,
  matchesAnyOf,
  TOO_MANY_ALTERNATIVES,
} from "../../internal/Globs.ts";
import { Denied, type NotApproved } from "../../protocol/Errors.ts";
import { readWhole } from "../../protocol/json/LazyJson.ts";
import { isObject } from "../../protocol/Json.ts";
import { isReadOnly } from "../../protocol/Mcp.ts";
import type { Approvals } from "./Approvals.ts";
import type { Request } from "./Capability.ts";
import type { ClientHandle } from "./ClientHandle.ts";
import { type Condition, judgeArgument, judgeUri, type Match, uriGlobs } from "./Conditions.ts";
import type { Route } from "./Router.ts";

type Globs = string | ReadonlyArray<string>;

/** It has one of `tools`, `resources` and `prompts`. */
export interface PolicyRule {
  /** A glob over `capability.tool`. */
  readonly tools?: string | undefined;
  /** Over a URI, with or without `capability.` before it. */
  readonly resources?: Globs | undefined;
  /** Over `capability.prompt`. */
  readonly prompts?: Globs | undefined;
  /** By name, and all have to hold. A value that cannot be judged matches `deny` and `ask`, and never `allow`. */
  readonly arguments?: Readonly<Record<string, Condition>> | undefined;
  /** Only the tools that have `readOnlyHint`, or with false only the others. */
  readonly readOnly?: boolean | undefined;
  readonly action: "allow" | "deny" | "ask";
  /** With `ask`: for the answer. By default `Timing.approval`. */
  readonly timeoutMs?: number | undefined;
  /** With `ask`: false does not let the MCP client answer. */
  readonly askClient?: boolean | undefined;
  /** For belay alone; it may change in any release. */
  readonly where?: string | undefined;
}

/** In each list the first rule that matches decides, and among the lists the strictest. */
export type Policies = ReadonlyArray<ReadonlyArray<PolicyRule>>;

const KINDS = ["tools", "resources", "prompts"] as const;

/** What a request would use. */
export interface Use {
  readonly kind: (typeof KINDS)[number];
  readonly capability: string;
  readonly name: string;
  readonly arguments?: unknown;
  readonly isReadOnly?: boolean;
}

export interface Decision {
  readonly rule: PolicyRule;
  /** An argument that could not be judged, without which the outcome might have been another. */
  readonly unjudged: string | undefined;
}

const globsOf = (rule: PolicyRule): ReadonlyArray<string> =>
  KINDS.flatMap((kind) => rule[kind] ?? []);

export const nameOfRule = (rule: PolicyRule): string => globsOf(rule).join(", ");

/** What makes a rule unusable. */
export const faultOfRule = (rule: PolicyRule): string | undefined => {
  const conditions = Object.values(rule.arguments ?? {}).flat();
  if (KINDS.filter((kind) => rule[kind] !== undefined).length !== 1)
    return 'a rule needs one of "tools", "resources" and "prompts"';
  if (rule.tools === undefined && rule.readOnly !== undefined)
    return 'only a rule for "tools" takes "readOnly"';
  if (rule.resources !== undefined && rule.arguments !== undefined)
    return 'a resource has no "arguments"';
  return [...globsOf(rule), ...conditions].some(
    (glob) => typeof glob === "string" && hasTooManyAlternatives(glob),
  )
    ? `a rule's glob ${TOO_MANY_ALTERNATIVES}`
    : undefined;
};

const nameMatcher = (rule: PolicyRule): ((use: Use) => Match) => {
  const matches = matchesAnyOf(
    rule.resources === undefined ? globsOf(rule) : globsOf(rule).flatMap(uriGlobs),
  );
  return ({ kind, capability, name, isReadOnly: isHinted = false }) => {
    if (rule[kind] === undefined || (rule.readOnly ?? isHinted) !== isHinted) return false;
    return kind === "resources"
      ? judgeUri(name, (uri) => matches(uri) || matches(`${capability}.${uri}`))
      : matches(`${capability}.${name}`);
  };
};

const STRICTEST_FIRST = ["deny", "ask", "allow"];

/** Gives the function that finds the deciding rule. With none, a use is allowed. */
export const decider = (policies: Policies): ((use: Use) => Decision | undefined) => {
  const lists = policies
    .filter((rules) => rules.length > 0)
    .map((rules) => rules.map((rule) => ({ rule, matches: nameMatcher(rule) })));
  const firstIn = (rules: (typeof lists)[number], use: Use): Decision | undefined => {
    let unjudged: string | undefined;
    for (const { rule, matches } of rules) {
      const byName = matches(use);
      if (byName === false) continue;
      const conditions = Object.entries(rule.arguments ?? {});
      const judged = conditions.map(([name, condition]) =>
        judgeArgument(use.arguments, name, condition),
      );
      if (judged.includes(false)) continue;
      const doubted = conditions[judged.indexOf(undefined)]?.[0];
      unjudged ??= doubted;
      if (rule.action !== "allow") return { rule, unjudged };
      if (byName === true && doubted === undefined) return { rule, unjudged: undefined };
    }
    return undefined;
  };
  const rank = ({ rule }: Decision): number => STRICTEST_FIRST.indexOf(rule.action);
  return (use) =>
    lists.flatMap((rules) => firstIn(rules, use) ?? []).toSorted((a, b) => rank(a) - rank(b))[0];
};

const useOf = ({ capability, name }: Route, request: Request): Use => {
  const { method, params } = request;
  if (method === "tools/call")
    return {
      kind: "tools",
      capability,
      name,
      arguments: params.arguments,
      isReadOnly: isReadOnly(request.tool),
    };
  const isPrompt =
    method === "prompts/get" ||
    (method === "completion/complete" && isObject(params.ref) && params.ref.type === "ref/prompt");
  return {
    kind: isPrompt ? "prompts" : "resources",
    capability,
    name,
    arguments: params.arguments,
  };
};

export interface Judgement {
  /** What was judged, which is what has to be sent. */
  readonly request: Request;
  /** Undefined means that it is allowed at once. */
  readonly verdict?: Effect.Effect<void, Denied | NotApproved> | undefined;
}

export type Policy = (
  route: Route,
  call: {
    readonly sessionId: string;
    readonly callId: string;
    readonly caller: ClientHandle | undefined;
  },
) => Judgement;

/** A large message goes on as its bytes, in which a server might take the other of two equal keys. */
const asParsed = (request: Request): Request => {
  const { arguments: args } = request.params;
  return isObject(args)
    ? { ...request, params: { ...request.params, arguments: readWhole(args) } }
    : request;
};

export const compilePolicy = (policies: Policies, approvals: Approvals): Policy => {
  if (policies.flat().length === 0) return (route) => route;
  const decide = decider(policies);
  // The user judges the arguments of a call that is held.
  const readers = policies
    .flat()
    .filter(({ arguments: args, action }) => args !== undefined || action === "ask")
    .map(nameMatcher);
  return (route, { caller, ...call }) => {
    if (route.isUnjudged === true) return route;
    const named = useOf(route, route.request);
    const request = readers.some((matches) => matches(named) !== false)
      ? asParsed(route.request)
      : route.request;
    const { rule, unjudged } = decide({ ...named, arguments: request.params.arguments }) ?? {};
    if (rule === undefined || rule.action === "allow") return { request };
    const tool = route.label;
    // Nobody wants a question at each keystroke.
    if (rule.action !== "ask" || request.method === "completion/complete")
      return {
        request,
        verdict: new Denied({ tool, rule: nameOfRule(rule), ...(unjudged && { unjudged }) }),
      };
    const verdict = approvals.hold(
      { ...call, tool, arguments: request.params.arguments ?? {} },
      { caller, askClient: rule.askClient !== false, timeoutMs: rule.timeoutMs },
    );
    return { request, verdict };
  };
};

/** Why a rule looks like a mistake. A deny rule that matches nothing denies nothing, silently. */
export const doubtRule = (
  { tools, prompts }: PolicyRule,
  servers: ReadonlyArray<string>,
): string | undefined =>
  [tools ?? prompts ?? []]
    .flat()
    .map((glob) => doubtGlob(glob, servers))
    .find(Boolean);

const doubtGlob = (glob: string, servers: ReadonlyArray<string>): string | undefined => {
  const count = (mark: string): number => glob.split(mark).length;
  if (count("[") !== count("]") || count("{") !== count("}"))
    return "it has a bracket that is not closed";
  const [fixed = ""] = glob.split(/[*?[{]/);
  const fits = (server: string): boolean =>
    fixed.startsWith(`${server}.`) || (fixed !== glob && `${server}.`.startsWith(fixed));
  if (servers.some(fits)) return undefined;
  if (!fixed.includes(".") && (fixed === glob || fixed.includes("__")))
    return "rules are over server.tool, with a dot";
  // It may be for a server of another project, so only a near miss is worth a word.
  const near = nearest(fixed.replace(/\..*/s, ""), servers);
  return near && `it names no server, though "${near}" is close`;
};
