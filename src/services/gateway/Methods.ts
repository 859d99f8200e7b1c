import * as Effect from "effect/Effect";
import { Timing } from "../../actor/Timing.ts";
import type { CallError } from "../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { LIST_KINDS, type ListKind, LISTS } from "../../protocol/Mcp.ts";
import { endToEndMeta } from "../../protocol/Modern.ts";
import { invalidParams, type RpcError } from "../../protocol/Transport.ts";
import { methodNotFound } from "../rpc/IncomingRequests.ts";
import type { CallOptions } from "../runtime/CallPipeline.ts";
import type { Instructions, ServedView } from "../runtime/View.ts";
import type { ClientConnection } from "./ClientConnection.ts";
import { answerFailedCall, forRound, toRpcError } from "./Outcome.ts";
import { answerInSearchMode, SEARCH_INSTRUCTIONS } from "./SearchMode.ts";

// A server's text names its tools as the server does, so the heading says what they are called here.
const section = ({ capability, prefix, text }: Instructions): string => {
  const naming = prefix === "" ? "" : ` (its tools' names begin with ${prefix})`;
  return `# Server ${JSON.stringify(capability)}${naming}\n\n${text.trim()}`;
};

/** The servers' instructions as one text. A handshake is a client's only chance to get them. */
export const gatherInstructions = Effect.fnUntraced(function* ({ view, ending }: ClientConnection) {
  // There a server's instructions come with its tools, when a search finds them.
  if (view.toolMode() === "search") return { instructions: SEARCH_INSTRUCTIONS };
  const timing = yield* Timing;
  const listNewcomers = Effect.flatMap(view.capabilities, (all) =>
    all.every(({ listed }) => listed.includes("tools"))
      ? Effect.void
      : Effect.ignore(view.list("tools")),
  );
  yield* Effect.raceAll([
    Effect.all([view.update("instructions"), listNewcomers], { concurrency: 2 }),
    Effect.sleep(timing.instructions),
    // A client that has closed its end has to be answered before it is given up on.
    Effect.andThen(ending, Effect.sleep(timing.interrupt)),
  ]);
  const sections = view.instructions().map(section);
  return sections.length === 0 ? {} : { instructions: sections.join("\n\n") };
});

/** How a call sends progress and requests back to its client. */
export type CallerOptions = Pick<CallOptions, "caller" | "onProgress">;

type Answered = Effect.Effect<object, RpcError>;

type Method = (view: ServedView, params: JsonObject, options: CallOptions) => Answered;

export const FEATURES = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
};

export const LISTED_BY = new Map(LIST_KINDS.map((kind) => [LISTS[kind].method, kind]));

export const textParam = (params: JsonObject, key: string): Effect.Effect<string, RpcError> =>
  typeof params[key] === "string"
    ? Effect.succeed(params[key])
    : invalidParams(`"${key}" must be a string.`);

/** A method whose params name a tool, a resource or a prompt under `key`. */
const namedBy =
  (
    key: string,
    run: (
      view: ServedView,
      name: string,
      args: JsonObject | undefined,
      options: CallOptions,
    ) => Effect.Effect<object, CallError>,
    answerFailure: (error: CallError) => Answered = (error) => Effect.fail(toRpcError(error)),
  ): Method =>
  (view, params, options) =>
    Effect.flatMap(textParam(params, key), (name) => {
      const args = params.arguments ?? undefined;
      return args === undefined || isObject(args)
        ? Effect.catch(run(view, name, args, options), (error) =>
            answerFailure(forRound(params, error)),
          )
        : invalidParams('"arguments" must be an object.');
    });

const list =
  (kind: ListKind): Method =>
  (view, { cursor }) =>
    cursor
      ? invalidParams("belay lists everything on one page, and has given out no cursor.")
      : Effect.mapBoth(view.list(kind), {
          onFailure: toRpcError,
          onSuccess: (listed) => ({ [kind]: listed.map(({ definition }) => definition) }),
        });

const complete: Method = (view, { ref, argument, context }, options) => {
  if (!isObject(ref) || !isObject(argument))
    return invalidParams('"ref" and "argument" must be objects.');
  const key = ref.type === "ref/prompt" ? "name" : "uri";
  const params = { ref, argument, ...(context !== undefined && { context }) };
  return Effect.flatMap(textParam(ref, key), (name) =>
    Effect.mapError(view.complete({ key, name, params, ...options }), toRpcError),
  );
};

const METHODS = new Map<string, Method>([
  ...Array.from(LISTED_BY, ([method, kind]) => [method, list(kind)] as const),
  [
    "tools/call",
    namedBy(
      "name",
      (view, tool, args, options) => view.call({ tool, arguments: args, ...options }),
      answerFailedCall,
    ),
  ],
  [
    "resources/read",
    namedBy("uri", (view, uri, _args, options) => view.readResource({ uri, ...options })),
  ],
  [
    "prompts/get",
    namedBy("name", (view, prompt, args, options) =>
      view.getPrompt({ prompt, arguments: args, ...options }),
    ),
  ],
  ["completion/complete", complete],
]);

/** Answers the requests that every revision has. */
export const answerCommon = (
  { view, sessionId, cwd }: ClientConnection,
  method: string,
  params: JsonObject,
  callerOptions: CallerOptions,
): Answered => {
  const options = { sessionId, cwd, meta: endToEndMeta(params), ...callerOptions };
  return (
    (view.toolMode() === "search"
      ? answerInSearchMode(view, method, params, options)
      : undefined) ??
    METHODS.get(method)?.(view, params, options) ??
    methodNotFound(method)
  );
};
