import { createContext, Script } from "node:vm";
import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as JsonPointer from "effect/JsonPointer";
import type { InvalidArguments } from "../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { inlineRefs } from "../../protocol/SchemaRefs.ts";
import { namesOldDraft } from "../../protocol/SchemaRepair.ts";
import { formatPath } from "../../protocol/Wording.ts";

type Faults = InvalidArguments["faults"];

export type Validator = (args: JsonObject) => Faults;

const COMPILE_BUDGET_MS = 1000;
const CHECK_BUDGET_MS = 250;
const MAX_FAULTS = 100;

const OPTIONS: Options = {
  allErrors: true,
  strict: false,
  logger: false,
  meta: false,
  validateSchema: false,
  // Formats are annotations by default, and servers disagree on them.
  validateFormats: false,
  ownProperties: true,
  multipleOfPrecision: 9,
};

/** With these a server's schema can keep belay's one thread busy for minutes. */
const CAN_BE_SLOW = /"(pattern|patternProperties|uniqueItems|\$dynamicRef|\$recursiveRef)":/;
/** With these a reference may stand, or lead, where `inlineRefs` does not look. */
const HIDES_REFS = /"(\$id|dependencies)":/;

/** A budget costs a thread for each call, and references that can be written out need none. */
export const canBeSlow = (schema: JsonObject): boolean => {
  const text = JSON.stringify(schema);
  if (CAN_BE_SLOW.test(text)) return true;
  if (!text.includes('"$ref":')) return false;
  return HIDES_REFS.test(text) || inlineRefs(schema, Infinity) === undefined;
};

const acceptsAll: Validator = () => [];

const build = (schema: JsonObject): ValidateFunction | undefined => {
  if ("$async" in schema) return undefined;
  const { $schema: _dialect, ...rules } = schema;
  // An instance for each schema, so that one server's `$id` cannot shadow another's.
  const ajv = namesOldDraft(schema) ? new Ajv(OPTIONS) : new Ajv2020(OPTIONS);
  return attempt(() => ajv.compile(rules), COMPILE_BUDGET_MS);
};

export const canCompile = (schema: unknown): boolean =>
  !isObject(schema) || build(schema) !== undefined;

/** A schema that cannot be compiled, or takes too long, leaves validation to the server. */
export const compile = (schema: unknown): Validator => {
  if (!isObject(schema)) return acceptsAll;
  let validate = build(schema);
  const budgetMs = canBeSlow(schema) ? CHECK_BUDGET_MS : undefined;

  return (args) => {
    const check = validate;
    if (check === undefined) return [];
    const isValid = attempt(() => check(args), budgetMs);
    if (isValid === undefined) validate = undefined;
    const errors = isValid === false ? (check.errors ?? []) : [];
    check.errors = null;
    return errors.slice(0, MAX_FAULTS).map(toFault);
  };
};

const sandbox = createContext({ work: undefined });
const runWork = new Script("work()");

/** Undefined if the work throws or outlasts its budget. Only `vm` can stop synchronous code. */
const attempt = <A>(work: () => A, budgetMs: number | undefined): A | undefined => {
  try {
    if (budgetMs === undefined) return work();
    sandbox.work = work;
    return runWork.runInContext(sandbox, { timeout: budgetMs }) as A;
  } catch {
    return undefined;
  } finally {
    sandbox.work = undefined;
  }
};

const toFault = ({
  instancePath,
  keyword,
  params,
  message = "is invalid",
}: ErrorObject): Faults[number] => {
  const segments = instancePath
    .split("/")
    .slice(1)
    .map((token) => (/^\d+$/.test(token) ? Number(token) : JsonPointer.unescapeToken(token)));
  const at = (problem: string, ...more: Array<string>): Faults[number] => ({
    path: formatPath([...segments, ...more]),
    problem,
  });
  switch (keyword) {
    case "required":
      return at("is required", String(params.missingProperty));
    case "additionalProperties":
    case "unevaluatedProperties":
      return at(
        "is not a known argument",
        String(params.additionalProperty ?? params.unevaluatedProperty),
      );
    case "enum":
      return at(`must be one of ${JSON.stringify(params.allowedValues).slice(1, -1)}`);
    case "const":
      return at(`must be ${JSON.stringify(params.allowedValue)}`);
    default:
      return at(message);
  }
};
