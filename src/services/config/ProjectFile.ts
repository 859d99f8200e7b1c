import { dirname } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { parse } from "jsonc-parser";
import { orNothing } from "../../internal/OrNothing.ts";
import { isOrdinaryFile, isPresent } from "../../native/files/Files.ts";
import type { UserFolders } from "../../native/files/UserFolders.ts";
import { isObject } from "../../protocol/Json.ts";
import { faultOfRule, nameOfRule, type PolicyRule as AnyRule } from "../runtime/Policy.ts";
import type { ConfigContext } from "./ConfigContext.ts";
import { ConfigDocument } from "./ConfigDocument.ts";
import { PolicyRule } from "./ConfigSchema.ts";
import { type Enforced, expandRules } from "./PolicyRules.ts";
import type { Profiles } from "./Profiles.ts";
import { readText } from "./TextFile.ts";
import { Trust } from "./Trust.ts";
import { Variables } from "./Variables.ts";

type Rules = ReadonlyArray<AnyRule>;

// Nobody has read these rules, and they are matched in the daemon that every project shares.
const MAX_UNTRUSTED_RULES = 256;
const MAX_UNTRUSTED_GLOB = 256;

/** A project's file is used whole if it is trusted, and otherwise only to hold things back. */
export interface ProjectFile {
  readonly trusted?: ConfigDocument;
  readonly policy: Rules;
  /** Its profiles when it was last trusted, which go on narrowing. */
  readonly profiles: Profiles;
  /** Its servers when it was last trusted. The user's of the same names must not step in for them. */
  readonly withheld: ReadonlyArray<string>;
  readonly warnings: ReadonlyArray<string>;
}

export const NO_PROJECT: ProjectFile = { policy: [], profiles: {}, withheld: [], warnings: [] };

/** Reads past every fault, so that a file that is not trusted cannot stop belay. */
const restraintsIn = (text: string): Rules => {
  const root = orNothing((): unknown => parse(text));
  const rules: ReadonlyArray<unknown> =
    isObject(root) && Array.isArray(root.policy) ? root.policy : [];
  return (
    rules
      .filter(Schema.is(PolicyRule))
      .filter(({ action }) => action !== "allow")
      .map((rule) =>
        Struct.pick(rule, [
          "tools",
          "resources",
          "prompts",
          "arguments",
          "readOnly",
          "action",
          ...(rule.askClient === false ? (["askClient"] as const) : []),
        ]),
      )
      .filter(
        (rule) =>
          faultOfRule(rule) === undefined &&
          nameOfRule(rule).length <= MAX_UNTRUSTED_GLOB &&
          JSON.stringify(rule.arguments ?? {}).length <= MAX_UNTRUSTED_GLOB,
      )
      .slice(0, MAX_UNTRUSTED_RULES)
      // They may not make belay read a file, a secret or a variable.
      .map((rule) =>
        /\$\{(?!workspaceFolder\}|userHome\})/.test(JSON.stringify(rule)) ? widened(rule) : rule,
      )
  );
};

/** A rule that matches at least what this one would, and has no variables. */
const widened = <Rule extends AnyRule>({ arguments: _dropped, ...rule }: Rule) => ({
  ...rule,
  ...(rule.resources !== undefined && { resources: "*" }),
});

/** What a file that is not trusted still holds back. A rule that cannot be expanded must not stop belay. */
export const restraintsOf = (
  project: ProjectFile,
  path: string,
  sources: ConfigContext,
): Result.Result<Enforced, string> =>
  expandRules(
    project,
    new Variables(sources, dirname(path)),
    () => path,
    (_problem, rule) => Result.succeed(rule.action === "allow" ? [] : [widened(rule)]),
  );

/** Equal for two rules that match the same calls. */
const scopeOf = ({ tools, resources, prompts, arguments: args, readOnly }: AnyRule): string =>
  JSON.stringify([tools, resources, prompts, args, readOnly]);

/** Each file that is looked for is added to `consulted`. */
export const readProject = (
  path: string,
  folders: UserFolders,
  usersServers: ReadonlyArray<string>,
  consulted: Set<string>,
): Result.Result<ProjectFile, string> => {
  const trust = new Trust(path, folders);
  consulted.add(path).add(trust.recordPath);
  const file = isOrdinaryFile(path) ? Result.getOrUndefined(readText(path)) : undefined;
  if (file !== undefined && trust.covers(file.text))
    return Result.map(ConfigDocument.parse(path, file), (trusted) => ({ ...NO_PROJECT, trusted }));

  const record = trust.record();
  const recorded = record?.policy ?? [];
  const restraints = restraintsIn(file?.text ?? "");
  const added = (action: "deny" | "ask"): Rules =>
    restraints.filter(
      (rule) =>
        rule.action === action &&
        !recorded.some((old) => old.action === action && scopeOf(old) === scopeOf(rule)),
    );
  // New denials come first, where no trusted rule can allow what they deny. New questions come last, where they undo no denial.
  const policy = [...added("deny"), ...recorded, ...added("ask")];
  const withheld = usersServers.filter((name) => record?.servers?.includes(name));
  const profiles = record?.profiles ?? {};
  const denies =
    policy.some(({ action }) => action !== "allow") || Object.keys(profiles).length > 0;

  if (!isPresent(path)) {
    if (!denies && withheld.length === 0) return Result.succeed(NO_PROJECT);
    const warning = `${path} was trusted and is gone. What it denied or replaced stays off. To end that, run: belay trust --revoke`;
    return Result.succeed({ policy, profiles, withheld, warnings: [warning] });
  }
  const why =
    record === undefined
      ? "a file that was only found could run anything"
      : "it has changed since it was trusted";
  const warning = `${path} is not used${denies ? " except to deny or ask" : ""}, because ${why}. Read it, then run: belay trust`;
  return Result.succeed({ policy, profiles, withheld, warnings: [warning] });
};
