import type { MessageInitShape } from "@bufbuild/protobuf";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import type { CallError } from "../../../protocol/Errors.ts";
import { stringifyJson } from "../../../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { ErrorCode } from "../../../protocol/Transport.ts";
import { type Exec, textOrNothing, unlessCancelled } from "./Exec.ts";
import type {
  ListMcpResourcesExecArgs,
  ReadMcpResourceExecArgs,
  ReadMcpResourceExecResultSchema,
} from "./wire/generated/agent_pb.ts";
import type { ExecAnswer } from "./wire/Messages.ts";

const NO_SERVERS = "belay has no MCP servers configured, so there are no resources.";

/** Built-in capabilities, which have no resources. */
const BUILT_IN = new Set(["desktop", "browser"]);

const needingServers = ({ run, failed }: Exec): Exec => ({
  failed,
  run: (context) =>
    Effect.flatMap(unlessCancelled(context.tools.capabilities, context), (capabilities) =>
      capabilities.some(({ name }) => !BUILT_IN.has(name))
        ? run(context)
        : // A daemon that cannot be reached has no capabilities either, and the list says so.
          Effect.as(context.tools.list("resources"), failed(NO_SERVERS)),
    ),
});

/** Keeps only the fields that are strings, since the protocol takes nothing else. */
const onlyText = (fields: JsonObject): Record<string, string> =>
  Record.filter(fields, Predicate.isString);

const asAnnotations = (annotations: unknown): Record<string, string> =>
  Record.map(
    isObject(annotations) ? annotations : {},
    (value) => textOrNothing(value) ?? stringifyJson(value),
  );

export const resourceList = ({ server }: ListMcpResourcesExecArgs): Exec =>
  needingServers({
    failed: (error) => ({
      case: "listMcpResourcesExecResult",
      value: { result: { case: "error", value: { error } } },
    }),
    run: (context) =>
      context.tools.list("resources", { capability: server || undefined }).pipe(
        (listing) => unlessCancelled(listing, context),
        Effect.map((listed) => {
          const resources = listed.map(({ capability, name: uri, definition }) => {
            const { name, description, mimeType, annotations } = definition;
            return {
              ...onlyText({ name, description, mimeType }),
              uri,
              server: capability,
              annotations: asAnnotations(annotations),
            };
          });
          return {
            case: "listMcpResourcesExecResult",
            value: { result: { case: "success", value: { resources } } },
          };
        }),
      ),
  });

const readResult = (
  result: NonNullable<MessageInitShape<typeof ReadMcpResourceExecResultSchema>["result"]>,
): ExecAnswer => ({ case: "readMcpResourceExecResult", value: { result } });

/** Joins a resource's parts into the one that the protocol allows, and says what is left out. */
const asOnePart = (uri: string, parts: ReadonlyArray<JsonObject>): ExecAnswer => {
  const blob = textOrNothing(parts[0]?.blob);
  const texts = parts.flatMap(({ text }) => textOrNothing(text) ?? []);
  const leftOut = parts.length - (blob === undefined ? texts.length : 1);
  const description =
    leftOut > 0 ? `${leftOut} of its ${parts.length} parts could not be sent.` : undefined;
  return readResult({
    case: "success",
    value: {
      ...onlyText({ description, mimeType: parts[0]?.mimeType }),
      uri,
      content:
        blob === undefined
          ? { case: "text", value: texts.join("\n") }
          : { case: "blob", value: Buffer.from(blob, "base64") },
    },
  });
};

const isMissing = (error: CallError): boolean =>
  error._tag === "NotFound"
    ? error.kind === "resource"
    : error._tag === "ServerError" && error.code === ErrorCode.resourceNotFound;

export const resourceRead = ({ server, uri }: ReadMcpResourceExecArgs): Exec =>
  needingServers({
    failed: (error) => readResult({ case: "error", value: { uri, error } }),
    run: ({ tools, sessionId, cancel }) =>
      tools.readResource({ sessionId, cancel, capability: server || undefined, uri }).pipe(
        Effect.map(({ contents }) => asOnePart(uri, contents.filter(isObject))),
        Effect.catchIf(isMissing, () =>
          Effect.succeed(readResult({ case: "notFound", value: { uri } })),
        ),
      ),
  });
