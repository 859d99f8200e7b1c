import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Tracer from "effect/Tracer";
import { describeCause } from "../../../internal/Format.ts";
import {
  type CallError,
  InvalidDefinition,
  InvalidResult,
  type LimitExceeded,
  limitPassed,
  NotFound,
} from "../../../protocol/Errors.ts";
import { jsonBytes, type JsonObject, nestsDeeperThan } from "../../../protocol/Json.ts";
import { type LimitName, Limits, type LimitValues } from "../../../protocol/Limits.ts";
import type { Tool } from "../../../protocol/Mcp.ts";
import type {
  CallContext,
  Capability,
  CatalogPublisher,
  Exposure,
  Provider,
} from "../../runtime/Capability.ts";
import { refuseContinuation } from "../../runtime/ClientHandle.ts";
import type { ToolContext, ToolDefinition } from "./Tool.ts";

export interface CapabilityOptions<
  Tools extends ReadonlyArray<ToolDefinition<unknown>>,
> extends Exposure {
  readonly name: string;
  /** A name to show to people. */
  readonly label?: string | undefined;
  readonly description?: string | undefined;
  readonly tools: Tools;
}

type Needs<T> = T extends ToolDefinition<infer R> ? R : never;

/**
 * Groups tools into a capability. One with no tools is not offered.
 *
 * @throws InvalidDefinition for two tools of one name, or a schema that does not describe an object.
 *
 * @example
 * defineCapability({ name: "math", tools: [add] });
 */
export const defineCapability = <const Tools extends ReadonlyArray<ToolDefinition<unknown>>>(
  options: CapabilityOptions<Tools>,
): Capability<Needs<Tools[number]>> => {
  const { tools, ...identity } = options;
  const byName = new Map<string, ToolDefinition>();
  const described = tools.map((tool) => {
    const wrong = (reason: string): InvalidDefinition =>
      new InvalidDefinition({ capability: options.name, reason });
    if (tool.name === "") throw wrong("a tool has no name");
    if (byName.has(tool.name)) throw wrong(`two tools are named "${tool.name}"`);
    byName.set(tool.name, tool as ToolDefinition);
    return Result.getOrThrowWith(tool.describe(), wrong);
  });
  return {
    ...identity,
    isEmpty: tools.length === 0,
    open: (host) => open(options.name, byName, described, host),
  };
};

const open = Effect.fnUntraced(function* (
  capability: string,
  byName: ReadonlyMap<string, ToolDefinition>,
  tools: ReadonlyArray<Tool>,
  host: CatalogPublisher,
): Effect.fn.Return<Provider> {
  const limits = yield* Limits;
  // Handlers get the services that the layer was built with, under their caller's span.
  const services = Context.omit(Tracer.ParentSpan)(yield* Effect.context<never>());
  host.publish({ tools, resources: [], resourceTemplates: [], prompts: [] });
  host.reportStatus({ state: "running" });

  return {
    discover: () => Effect.void,
    prepare: (request) => {
      const tool = request.method === "tools/call" ? byName.get(request.tool.name) : undefined;
      if (tool === undefined)
        return new NotFound({ kind: "resource", wanted: String(request.params.uri) });
      return Effect.map(
        tool.decode(request.params.arguments, `${capability}.${tool.name}`),
        (invoke) => ({
          timeout: tool.timeout,
          acquire: (call) =>
            Effect.succeed({
              send: refuseContinuation(call.caller).pipe(
                Effect.andThen(invoke(toToolContext(call))),
                Effect.flatMap((result) => checkSize(result, limits)),
                Effect.provideContext(services),
              ),
            }),
        }),
      );
    },
  };
});

const toToolContext = (call: CallContext): ToolContext => {
  const { sessionId, turnId, callId, cwd, use, caller, onProgress } = call;
  const progress: ToolContext["progress"] = (report) => Effect.sync(() => onProgress?.(report));
  return { sessionId, turnId, callId, cwd, use, caller, progress };
};

const checkSize = (
  result: JsonObject,
  limits: LimitValues,
): Effect.Effect<JsonObject, CallError> => {
  const exceeded = (limit: LimitName): Effect.Effect<never, LimitExceeded> =>
    limitPassed(limit, limits, "unknown");
  if (nestsDeeperThan(result, limits.jsonDepth)) return exceeded("jsonDepth");
  return Effect.flatMap(
    Effect.try({
      try: () => jsonBytes(result),
      catch: (error) => new InvalidResult({ reason: `it is not JSON (${describeCause(error)})` }),
    }),
    (bytes) => (bytes > limits.resultBytes ? exceeded("resultBytes") : Effect.succeed(result)),
  );
};
