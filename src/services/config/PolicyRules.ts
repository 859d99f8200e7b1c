import { isAbsolute, sep } from "node:path";
import * as Record from "effect/Record";
import * as Result from "effect/Result";
import { escapeGlob } from "../../internal/Globs.ts";
import { isObject } from "../../protocol/Json.ts";
import type { Condition } from "../runtime/Conditions.ts";
import { faultOfRule, type PolicyRule } from "../runtime/Policy.ts";
import type { ConfigDocument } from "./ConfigDocument.ts";
import * as ConfigSchema from "./ConfigSchema.ts";
import type { MergedProfiles, Profiles } from "./Profiles.ts";
import type { Path } from "./Syntax.ts";
import type { Variables } from "./Variables.ts";

// From the rules that a file has to those that are enforced.

const RULE_KEYS = Object.keys(ConfigSchema.PolicyRule.fields);
const WITHIN_KEYS = Object.keys(ConfigSchema.Within.fields);
const UNMEANT = ", and without it the rule would match other calls than was meant";

/** What is wrong with the first faulty one of the rules at a place in a file. */
export const faultOfRules = (
  document: ConfigDocument,
  at: Path,
  rules: ReadonlyArray<PolicyRule>,
): string | undefined =>
  rules.flatMap((rule, index) => {
    const path = [...at, index];
    const fault = faultOfRule(rule);
    return [
      ...document.unknownKeys(path, RULE_KEYS, UNMEANT),
      ...Object.keys(rule.arguments ?? {}).flatMap((name) =>
        document.unknownKeys([...path, "arguments", name], WITHIN_KEYS, UNMEANT),
      ),
      ...[document.miswritten(path, 3) ?? []].flat(),
      ...(fault === undefined ? [] : [`${document.where(path)}: ${fault}`]),
    ];
  })[0];

const asGlob = (value: string): string =>
  escapeGlob(isAbsolute(value) ? value.replaceAll(sep, "/") : value);

const expandRule = (rule: PolicyRule, variables: Variables): Result.Result<PolicyRule, string> =>
  Result.gen(function* () {
    const expandGlobs = (
      globs: string | ReadonlyArray<string>,
    ): Result.Result<ReadonlyArray<string>, string> =>
      Result.all(
        [globs]
          .flat()
          .map((glob) => variables.expand(glob.replace(/^~(?=$|\/)/, "${userHome}"), asGlob)),
      );
    const expandCondition = (condition: Condition): Result.Result<Condition, string> =>
      isObject(condition)
        ? Result.map(variables.expand(String(condition.within)), (folder) => ({
            within: variables.locate(folder),
          }))
        : expandGlobs(condition as string | ReadonlyArray<string>);
    return {
      ...rule,
      ...(rule.resources !== undefined && { resources: yield* expandGlobs(rule.resources) }),
      ...(rule.arguments && {
        arguments: yield* Result.all(Record.map(rule.arguments, expandCondition)),
      }),
    };
  });

interface Written {
  readonly policy: ReadonlyArray<PolicyRule>;
  readonly profiles: Profiles;
}

export interface Enforced {
  readonly policy: ReadonlyArray<PolicyRule>;
  readonly profiles: MergedProfiles;
}

/** Expands the variables in a file's rules, and notes where each stands. `onFault` says what becomes of one that fails. */
export const expandRules = (
  { policy, profiles }: Written,
  variables: Variables,
  whereIs: (at: Path) => string,
  onFault: (
    problem: string,
    rule: PolicyRule,
  ) => Result.Result<ReadonlyArray<PolicyRule>, string> = Result.fail,
): Result.Result<Enforced, string> => {
  const expandAll = (
    rules: ReadonlyArray<PolicyRule>,
    ...at: Path
  ): Result.Result<ReadonlyArray<PolicyRule>, string> =>
    Result.all(
      rules.map((rule, index) => {
        const where = whereIs([...at, index]);
        return Result.match(expandRule({ ...rule, where }, variables), {
          onSuccess: (expanded) => Result.succeed([expanded]),
          onFailure: (problem) => onFault(`${where}: ${problem}`, { ...rule, where }),
        });
      }),
    ).pipe(Result.map((each) => each.flat()));
  return Result.all({
    policy: expandAll(policy, "policy"),
    profiles: Result.all(
      Record.map(profiles, ({ policy: own = [], ...rest }, name) =>
        Result.map(expandAll(own, "profiles", name, "policy"), (rules) => ({
          ...rest,
          policies: rules.length === 0 ? [] : [rules],
        })),
      ),
    ),
  });
};
