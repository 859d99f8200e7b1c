import * as Effect from "effect/Effect";
import { Timing } from "../../../../actor/Timing.ts";
import { sha256 } from "../../../../internal/Digest.ts";
import { type CallError, NotFound, Unavailable } from "../../../../protocol/Errors.ts";
import type { JsonObject } from "../../../../protocol/Json.ts";
import { Limits } from "../../../../protocol/Limits.ts";
import type { Tool } from "../../../../protocol/Mcp.ts";
import { completed } from "../../../capabilities/mcp/ResultValidation.ts";
import type { CallContext, Capability, Provider } from "../../../runtime/Capability.ts";
import { refuseContinuation } from "../../../runtime/ClientHandle.ts";
import { LendingTiming } from "../Timing.ts";
import { definitionOf } from "../wire/Manifest.ts";
import type { Lender, Offered } from "./Lender.ts";
import type { LenderRegistry } from "./LenderRegistry.ts";

/** What the lenders of one principal offer under one `serverId`. */
export interface Source {
  readonly principal: Lender["principal"];
  readonly serverId: string;
}

export const keyOf = ({ principal, serverId }: Source): string => `${principal.key} ${serverId}`;

export const offeredBy = (
  registry: LenderRegistry,
  { principal, serverId }: Source,
): Array<Offered> =>
  registry.all.flatMap((lender) =>
    lender.principal.key === principal.key ? (lender.offered.get(serverId) ?? []) : [],
  );

/** A source's tools. Where several lenders offer one, the first describes it. */
export const toolsOf = (offered: ReadonlyArray<Offered>): ReadonlyArray<Tool> => {
  const tools = new Map<string, Tool>();
  for (const { tool } of offered)
    if (!tools.has(tool.name)) tools.set(tool.name, definitionOf(tool) as Tool);
  return [...tools.values()];
};

/** Converts an id to the smaller character set that the protocol allows. */
const asId = (text: string): string => sha256(text).slice(0, 32);

/** Lent tools as a capability. Its list is fixed, and each call finds its lender afresh. */
export const lentCapability = (
  name: string,
  source: Source,
  registry: LenderRegistry,
): Capability => {
  const offered = offeredBy(registry, source);
  const tools = toolsOf(offered);
  const isBelay = offered.every(({ lender }) => lender.dialect === "belay");
  return {
    name,
    label: offered[0]?.offer.label,
    description: offered[0]?.offer.description,
    open: Effect.fnUntraced(function* (host): Effect.fn.Return<Provider> {
      const timing = yield* LendingTiming;
      const limits = yield* Limits;
      host.publish({ tools, resources: [], resourceTemplates: [], prompts: [] });
      host.reportStatus({ state: "running" });

      // All up to `accepted` is part of acquiring, so the runtime's one mark falls on `admitted`.
      const acquire = Effect.fnUntraced(
        function* (toolName: string, args: JsonObject, call: CallContext) {
          yield* refuseContinuation(call.caller);
          const visit = yield* call.use(registry.visit);
          const turnId = asId(call.turnId === undefined ? `call ${call.callId}` : call.turnId);
          const now = offeredBy(registry, source);
          const chosen = visit.bindings.choose({
            capability: keyOf(source),
            turnId,
            candidates: now.filter(({ tool }) => tool.name === toolName),
            hasWithdrawn: (identity) =>
              registry.all.some((lender) => lender.identity === identity && lender.hasRegistered) &&
              !now.some(({ lender }) => lender.identity === identity),
          });
          const { lender, offer } = yield* Effect.mapError(
            Effect.fromResult(chosen),
            (reason) => new Unavailable({ capability: name, reason }),
          );
          const current =
            offer.affinity === "session"
              ? registry.incarnationOf(lender, source.serverId)
              : undefined;
          yield* call.state.verify(name, current, { capability: name, isToolCall: true });
          visit.used.add(lender.identity);
          const { send } = yield* lender.invoke(
            {
              kind: "call",
              offerId: offer.offerId,
              serverId: source.serverId,
              toolName,
              arguments: args,
              sessionId: visit.id,
              turnId,
              toolCallId: asId(call.callId),
              ...(offer.hostPathAccess === "cwd" && { cwd: call.cwd }),
            },
            { capability: name, limits, onProgress: call.onProgress },
          );
          const noted = Effect.sync(() => current && call.state.noteUse(name, current));
          const tellOfLoss = (error: CallError): CallError =>
            current !== undefined && error._tag === "ConnectionLost"
              ? call.state.tell(name, current, error)
              : error;
          return {
            send: noted.pipe(
              Effect.andThen(send),
              Effect.mapError(tellOfLoss),
              Effect.flatMap(completed),
            ),
          };
        },
        Effect.provideService(Timing, timing),
      );

      return {
        discover: () => Effect.void,
        prepare: (request) => {
          const { params } = request;
          if (request.method !== "tools/call")
            return new NotFound({ kind: "resource", wanted: String(params.uri) });
          return Effect.succeed({
            timeout: isBelay ? undefined : timing.lenderAnswer,
            timeoutSetting: isBelay ? "Timing.call" : "Timing.lenderAnswer",
            acquire: (call) => acquire(request.tool.name, params.arguments as JsonObject, call),
          });
        },
      };
    }),
  };
};
