import * as Effect from "effect/Effect";
import * as Struct from "effect/Struct";
import { Timing } from "../../actor/Timing.ts";
import { isForPage } from "../../protocol/Apps.ts";
import type { CallError } from "../../protocol/Errors.ts";
import {
  EXTENSIONS,
  GET_SKILL,
  LIST_SKILLS,
  ONLY_THESE,
  READ_DIRECTORY,
} from "../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { LIST_KINDS, type Listing, type ListKind, LISTS } from "../../protocol/Mcp.ts";
import { endToEndMeta } from "../../protocol/Modern.ts";
import { invalidParams, RpcError } from "../../protocol/Transport.ts";
import { methodNotFound } from "../rpc/IncomingRequests.ts";
import type { CallOptions } from "../runtime/CallPipeline.ts";
import type { ExtensionMethod } from "../runtime/Capability.ts";
import { showsPages } from "../runtime/ClientHandle.ts";
import type { Instructions, ServedView } from "../runtime/View.ts";
import type { ClientConnection } from "./ClientConnection.ts";
import type { Reach } from "./HeldCall.ts";
import { READ_RESULT } from "./LongResults.ts";
import { answerFailedCall, forRound, toRpcError } from "./Outcome.ts";
import { answerInSearchMode, instructionsOf, isOfSearchMode, searchModeOf } from "./SearchMode.ts";
import { listSkills } from "./Skills.ts";

// A server's text names its tools as the server does, so the heading says what they are called here.
const section = ({ capability, prefix, text }: Instructions): string => {
  const naming = prefix === "" ? "" : ` (its tools' names begin with ${prefix})`;
  return `# Server ${JSON.stringify(capability)}${naming}\n\n${text.trim()}`;
};

/** The servers' instructions as one text. A handshake is a client's only chance to get them. */
export const gatherInstructions = Effect.fnUntraced(function* ({ view, ending }: ClientConnection) {
  // There a server's instructions come with its tools, when a search finds them.
  const mode = searchModeOf(view);
  if (mode !== undefined) return { instructions: instructionsOf(mode) };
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

type Answered = Effect.Effect<object, RpcError>;

type Method = (view: ServedView, params: JsonObject, options: CallOptions) => Answered;

export const FEATURES = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
  extensions: { [EXTENSIONS.apps]: {}, [EXTENSIONS.skills]: { directoryRead: true } },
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

const noCursor = (): RpcError =>
  invalidParams("belay lists everything on one page, and has given out no cursor.");

const list =
  (kind: ListKind): Method =>
  (view, { cursor }) =>
    cursor
      ? noCursor()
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

/** A request about a skill, or about one of its folders. */
const aboutUri =
  (method: ExtensionMethod): Method =>
  (view, params, options) =>
    Effect.flatMap(textParam(params, "uri"), (uri) =>
      Effect.mapError(
        view.request({
          method,
          name: uri,
          params: { uri, ...(params.cursor !== undefined && { cursor: params.cursor }) },
          ...options,
        }),
        (error) => (error._tag === "NotFound" ? invalidParams(error.message) : toRpcError(error)),
      ),
    );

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
  [LIST_SKILLS, (view, { cursor }, options) => (cursor ? noCursor() : listSkills(view, options))],
  [GET_SKILL, aboutUri(GET_SKILL)],
  [READ_DIRECTORY, aboutUri(READ_DIRECTORY)],
]);

const unknownMethod = (method: string): RpcError => {
  const { code, message } = methodNotFound(method);
  return new RpcError({ code, message: `${message}. ${ONLY_THESE}` });
};

/** A shortened result has no structured content, which a client would miss if the tool had a schema for it. */
const withReadResult = (listed: object): object => ({
  tools: [
    ...(listed as Pick<Listing, "tools">).tools
      .filter(({ name }) => name !== READ_RESULT.name)
      .map((tool) => (isForPage(tool) ? tool : Struct.omit(tool, ["outputSchema"]))),
    READ_RESULT,
  ],
});

/** A name that is neither listed nor belay's own is one by which a page has called its server. */
const goesToPage = (view: ServedView, name: string, { caller }: Reach): boolean => {
  if (!showsPages(caller) || isOfSearchMode(view, name)) return false;
  const tool = view.advertised(name);
  return tool === undefined || isForPage(tool);
};

/** Answers the requests that every revision has. */
export const answerCommon = (
  { view, sessionId, cwd, longResults }: ClientConnection,
  method: string,
  params: JsonObject,
  reach: Reach,
): Answered => {
  const options = { sessionId, cwd, meta: endToEndMeta(params), ...reach };
  const isCall = method === "tools/call";
  if (isCall && params.name === READ_RESULT.name && longResults.isOn())
    return Effect.sync(() => longResults.read(isObject(params.arguments) ? params.arguments : {}));
  const answered: Answered =
    answerInSearchMode(view, method, params, options) ??
    METHODS.get(method)?.(view, params, options) ??
    unknownMethod(method);
  if (!longResults.isOn()) return answered;
  if (method === "tools/list") return Effect.map(answered, withReadResult);
  return isCall
    ? Effect.map(answered, (result) =>
        goesToPage(view, String(params.name), reach) ? result : longResults.shorten(result),
      )
    : answered;
};
