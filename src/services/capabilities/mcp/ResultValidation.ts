import * as Effect from "effect/Effect";
import { InvalidResult } from "../../../protocol/Errors.ts";
import { ONLY_THESE } from "../../../protocol/Extensions.ts";
import { isListOfObjects, type JsonObject } from "../../../protocol/Json.ts";
import { needsInput, undressResult } from "../../../protocol/Modern.ts";
import type { Request } from "../../runtime/Capability.ts";

const RESULT_LISTS: Partial<Record<Request["method"], string>> = {
  "tools/call": "content",
  "tasks/get": "content",
  "skills/list": "skills",
  "resources/read": "contents",
  "prompts/get": "messages",
};

/** A final result, as it would be in any revision.  belay has agreed to no other type. */
export const completed = (result: JsonObject): Effect.Effect<JsonObject, InvalidResult> => {
  const { resultType } = result;
  if (resultType === undefined) return Effect.succeed(result);
  if (resultType === "complete") return Effect.succeed(undressResult(result));
  const reason = `its "resultType" is ${JSON.stringify(resultType).slice(0, 100)}. ${ONLY_THESE}`;
  return new InvalidResult({ reason });
};

/** Checks only the one list that every caller reads. All else passes through untouched. */
export const validateResult = (
  capability: string,
  method: Request["method"],
  result: JsonObject,
): Effect.Effect<JsonObject, InvalidResult> => {
  const key = RESULT_LISTS[method];
  if (key === undefined || needsInput(result)) return Effect.succeed(result);
  const list = result[key];
  if (list === undefined && key === "content") return Effect.succeed({ ...result, content: [] });
  if (isListOfObjects(list)) return Effect.succeed(result);
  return new InvalidResult({ reason: `"${key}" from "${capability}" is not a list of objects` });
};
