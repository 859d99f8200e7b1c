import * as Data from "effect/Data";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import * as Scope from "effect/Scope";
import type { Secrets } from "../../../native/process/Tail.ts";
import type { LimitExceeded } from "../../../protocol/Errors.ts";
import { carried } from "../../../protocol/Extensions.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { Limits } from "../../../protocol/Limits.ts";
import {
  asLegacyRevision,
  type Era,
  IMPLEMENTATION,
  LEGACY_REVISIONS,
  MODERN_REVISION,
  REVISIONS,
} from "../../../protocol/Mcp.ts";
import { declaring, DISCOVER } from "../../../protocol/Modern.ts";
import { ErrorCode, LinkClosed } from "../../../protocol/Transport.ts";
import type { RequestError } from "../../rpc/OutgoingRequests.ts";
import * as Peer from "../../rpc/Peer.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";
import {
  type ClientFeatures,
  declarationFor,
  offered,
  offeredInAdvance,
} from "./ClientFeatures.ts";
import { describeFailure, describeSilence, LONGEST_QUOTE } from "./Failures.ts";
import type { ServerTransport } from "./ProcessTransport.ts";
import { McpTiming } from "./Timing.ts";

export interface Options<R> {
  readonly open: Effect.Effect<ServerTransport, LinkClosed | LimitExceeded, R>;
  readonly timeout: Duration.Duration;
  readonly clientFeatures: ClientFeatures;
  /** Undefined for a server that sessions share. */
  readonly owner: Owner | undefined;
  readonly memory: EraMemory;
  readonly secrets: Secrets;
}

interface Initialized extends Agreement {
  readonly transport: ServerTransport;
  readonly peer: Peer.Peer;
}

/** Starts a server and shakes hands. One that dies of `server/discover` is started once more, without it. */
export const greet = Effect.fnUntraced(function* <R>(
  options: Options<R>,
  listeners: Omit<Peer.Options, "facing">,
): Effect.fn.Return<Initialized, LinkClosed | LimitExceeded, Scope.Scope | R> {
  const { timeout, clientFeatures, memory } = options;
  const scope = yield* Effect.scope;
  let transport: ServerTransport | undefined;
  let peer: Peer.Peer | undefined;

  const attempt = Effect.gen(function* () {
    transport = yield* options.open;
    peer = yield* Peer.make(transport, { facing: "server", ...listeners });
    const agreement = yield* Effect.mapError(
      shakeHands(peer, options),
      ({ reason }) => new LinkClosed({ reason }),
    );
    return { transport, peer, ...agreement };
  });

  const isProbed = clientFeatures.revision === undefined && memory.era() !== "legacy";
  const first = yield* Scope.fork(scope);
  return yield* Scope.provide(attempt, first).pipe(
    Effect.catch((error) =>
      isProbed && peer?.closedWith() !== undefined
        ? Effect.andThen(Scope.close(first, Exit.void), attempt)
        : Effect.fail(error),
    ),
    Effect.timeoutOrElse({
      duration: timeout,
      orElse: () => {
        const silence = describeSilence("initialize", timeout);
        return new LinkClosed({ reason: transport?.explain?.(silence) ?? silence });
      },
    }),
  );
});

const LONGEST_INSTRUCTIONS = 32_768;

export interface Agreement {
  readonly era: Era;
  /** The server's capabilities. */
  readonly features: JsonObject;
  readonly instructions: string | undefined;
}

/** Returns the client of the session that owns this server, if there is one. */
export type Owner = () => ClientHandle | undefined;

/** Which handshake a server took last time. */
export interface EraMemory {
  readonly era: () => Era | undefined;
  readonly rememberEra: (era: Era) => Effect.Effect<void>;
}

export class HandshakeFailed extends Data.TaggedError("HandshakeFailed")<{
  readonly reason: string;
  /** Whether the request never reached the server, in which case another handshake would fail too. */
  readonly isUnreachable: boolean;
}> {}

type Attempt = Effect.Effect<Agreement, HandshakeFailed>;

const agree = (era: Era, { capabilities, instructions }: JsonObject): Agreement => ({
  era,
  features: isObject(capabilities) ? capabilities : {},
  instructions:
    typeof instructions === "string" && instructions.trim() !== ""
      ? instructions.slice(0, LONGEST_INSTRUCTIONS)
      : undefined,
});

const noRevisionInCommon = (spoken: unknown): Attempt =>
  new HandshakeFailed({
    isUnreachable: false,
    reason: `it speaks MCP revision ${JSON.stringify(spoken ?? null).slice(0, LONGEST_QUOTE)}, and belay speaks ${REVISIONS.join(", ")}`,
  });

const hasModern = (revisions: unknown): boolean =>
  Array.isArray(revisions) && revisions.includes(MODERN_REVISION);

const invitesRetry = (error: RequestError): boolean =>
  error._tag === "RpcError" &&
  error.code === ErrorCode.unsupportedRevision &&
  isObject(error.data) &&
  hasModern(error.data.supported);

/** Agrees on a revision: by `server/discover` unless the server is known to be older, else by `initialize`. */
const shakeHands = Effect.fnUntraced(function* (
  peer: Peer.Peer,
  options: Omit<Options<never>, "open">,
): Effect.fn.Return<Agreement, HandshakeFailed, Scope.Scope> {
  const { clientFeatures, owner, memory, secrets } = options;
  const timing = yield* McpTiming;
  const limits = yield* Limits;

  const ask = (method: string, params: JsonObject): Effect.Effect<JsonObject, HandshakeFailed> =>
    peer.outgoing.request(method, params, { sizeLimit: "catalogBytes" }).pipe(
      Effect.retry({ times: 1, while: (error) => method === DISCOVER && invitesRetry(error) }),
      Effect.mapError(
        (error) =>
          new HandshakeFailed({
            reason: describeFailure(method, error, limits, secrets),
            isUnreachable: error._tag === "RequestFailed" && error.delivery === "not-sent",
          }),
      ),
    );

  const discover: Attempt = Effect.flatMap(
    ask(DISCOVER, declaring({}, declarationFor(clientFeatures, owner?.()))),
    (result) =>
      hasModern(result.supportedVersions)
        ? Effect.as(memory.rememberEra("modern"), agree("modern", result))
        : noRevisionInCommon(result.supportedVersions),
  );

  const protocolVersion = asLegacyRevision(clientFeatures.revision) ?? LEGACY_REVISIONS[0];
  // Servers list other tools, and act otherwise, by what their client is and can do.
  const capabilities = owner
    ? carried(offered(clientFeatures, owner()?.capabilities ?? {}), "tasks")
    : offeredInAdvance(clientFeatures, protocolVersion);
  const clientInfo = owner?.()?.info ?? IMPLEMENTATION;
  const initialize: Attempt = Effect.flatMap(
    ask("initialize", { protocolVersion, capabilities, clientInfo }),
    (result) => {
      if (asLegacyRevision(result.protocolVersion) === undefined)
        return noRevisionInCommon(result.protocolVersion);
      peer.notify("notifications/initialized");
      return Effect.succeed(agree("legacy", result));
    },
  );

  /** If both fail, the answer to `initialize` is the one that says more. */
  const initializeOr = (modern: Attempt): Attempt =>
    Effect.catchIf(
      initialize,
      (refusal) => !refusal.isUnreachable,
      (refusal) => Effect.mapError(Effect.timeout(modern, timing.discover), () => refusal),
    );

  if (clientFeatures.revision !== undefined)
    return yield* clientFeatures.revision === MODERN_REVISION ? discover : initialize;
  if (memory.era() === "legacy") return yield* initializeOr(discover);

  // It is not given up on: a server that is only slow to start answers late, and is then remembered.
  const probe = yield* Effect.forkScoped(discover, { startImmediately: true });
  const answer = Effect.result(Fiber.join(probe));
  // Over HTTP even an older server answers, so silence there is only slowness.
  const patience = Duration.min(
    memory.era() === "modern" || clientFeatures.isRemote ? timing.probe : timing.discover,
    Duration.times(options.timeout, 0.5),
  );
  const early = Option.getOrUndefined(yield* Effect.timeoutOption(answer, patience));
  if (early !== undefined && (Result.isSuccess(early) || early.failure.isUnreachable))
    return yield* Effect.fromResult(early);
  yield* memory.rememberEra("legacy");
  return yield* initializeOr(Fiber.join(probe));
});
