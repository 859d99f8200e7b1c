import * as Effect from "effect/Effect";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { ErrorCode, isRequestId, RpcError } from "../../protocol/Link.ts";
import {
  IMPLEMENTATION,
  asLegacyRevision,
  LEGACY_REVISIONS,
  LIST_KINDS,
  type ListKind,
  LISTS,
} from "../../protocol/Mcp.ts";
import { methodNotFound, type RequestHandler } from "../rpc/Incoming.ts";
import type { CallOptions } from "../runtime/CallPath.ts";
import type { View } from "../runtime/View.ts";
import { answerFailedCall, toRpcError } from "./Outcome.ts";

export interface Client {
  readonly sessionId: string;
  readonly cwd: string;
  readonly sendProgress: (params: JsonObject) => void;
  /** The client now holds this list, and has to hear of changes to it. */
  readonly onListed: (kind: ListKind) => void;
}

type Method = (params: JsonObject) => Effect.Effect<object, RpcError>;

const FEATURES = {
  tools: { listChanged: true },
  resources: { listChanged: true },
  prompts: { listChanged: true },
};

const invalidParams = (message: string): Effect.Effect<never, RpcError> =>
  Effect.fail(new RpcError({ code: ErrorCode.invalidParams, message }));

/** Answers one client's MCP requests from the runtime. */
export const answerRequests = (view: View, client: Client): RequestHandler => {
  const callOptions = ({ _meta }: JsonObject): CallOptions => {
    const { progressToken, ...meta } = isObject(_meta) ? _meta : ({} as JsonObject);
    return {
      sessionId: client.sessionId,
      cwd: client.cwd,
      meta: Object.keys(meta).length > 0 ? meta : undefined,
      onProgress: isRequestId(progressToken)
        ? (progress) => client.sendProgress({ progressToken, ...progress })
        : undefined,
    };
  };

  const naming =
    (
      key: string,
      run: (name: string, args: JsonObject | undefined, options: CallOptions) => ReturnType<Method>,
    ): Method =>
    (params) => {
      const name = params[key];
      const args = params.arguments ?? undefined;
      if (typeof name !== "string") return invalidParams(`"${key}" must be a string.`);
      if (args !== undefined && !isObject(args))
        return invalidParams('"arguments" must be an object.');
      return run(name, args, callOptions(params));
    };

  const list =
    (kind: ListKind): Method =>
    ({ cursor }) =>
      cursor
        ? invalidParams("belay lists everything on one page, and has given out no cursor.")
        : Effect.mapBoth(view.list(kind), {
            onFailure: toRpcError,
            onSuccess: (listed) => {
              client.onListed(kind);
              return { [kind]: listed.map(({ definition }) => definition) };
            },
          });

  const initialize: Method = ({ protocolVersion }) =>
    Effect.succeed({
      protocolVersion: asLegacyRevision(protocolVersion) ?? LEGACY_REVISIONS[0],
      capabilities: FEATURES,
      serverInfo: IMPLEMENTATION,
    });

  const methods = new Map<string, Method>([
    ["initialize", initialize],
    ...LIST_KINDS.map((kind) => [LISTS[kind].method, list(kind)] as const),
    [
      "tools/call",
      naming("name", (tool, args, options) =>
        Effect.catch(view.call({ tool, arguments: args, ...options }), answerFailedCall),
      ),
    ],
    [
      "resources/read",
      naming("uri", (uri, _args, options) =>
        Effect.mapError(view.readResource({ uri, ...options }), toRpcError),
      ),
    ],
    [
      "prompts/get",
      naming("name", (prompt, args, options) =>
        Effect.mapError(view.getPrompt({ prompt, arguments: args, ...options }), toRpcError),
      ),
    ],
  ]);

  return (method, params) => methods.get(method)?.(params) ?? Effect.fail(methodNotFound(method));
};
