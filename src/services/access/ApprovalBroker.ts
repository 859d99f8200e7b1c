import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type * as Schema from "effect/Schema";
import * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Timing } from "../../actor/Timing.ts";
import * as StreamTransport from "../../native/framing/StreamTransport.ts";
import { redact, redactJson } from "../../native/KnownSecrets.ts";
import type { SocketFailed } from "../../native/socket/LocalSocket.ts";
import { registeredSockets, registerSocket } from "../../native/socket/SocketRegistry.ts";
import { previewJson } from "../../protocol/json/Preview.ts";
import { BrokerReply, BrokerRequest, type HeldReport } from "../../protocol/Reports.ts";
import { readOpening } from "../rpc/Opening.ts";
import { type Approve, Approver } from "../runtime/Approvals.ts";

// Each belay that holds a call has a broker: a private socket, at which `belay approve` and any dashboard
// can answer. So a held call's arguments never reach the disk, and the socket goes with its process.

const KIND = "desk";
const SHOWN_CALLS = 100;
const SHOWN_CHARACTERS = 16_000;
const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;

/** Runs one exchange, within a bound, since the other process may have been suspended. */
const converse = <A, B>(
  socket: Socket,
  first: object | undefined,
  schema: Schema.Decoder<A>,
  then: (message: A, transport: StreamTransport.StreamTransport) => Effect.Effect<B>,
): Effect.Effect<Option.Option<B>> =>
  Effect.gen(function* () {
    const { drain } = yield* Timing;
    const transport = yield* StreamTransport.make(socket, socket, { maxBytes: MAX_MESSAGE_BYTES });
    if (first !== undefined) transport.write(first);
    const exchange = Effect.flatMap(readOpening(transport, schema), (read) =>
      Effect.transposeOption(Option.map(read, ([message]) => then(message, transport))),
    );
    return Option.flatten(yield* Effect.timeoutOption(exchange, drain));
  }).pipe(Effect.scoped);

const makeBroker = Effect.fnUntraced(function* (
  stateFolder: string,
): Effect.fn.Return<Approve, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const clock = yield* Clock.Clock;
  const run = yield* FiberSet.makeRuntime();
  const waiting = new Map<string, { report: HeldReport; answer: Deferred.Deferred<boolean> }>();
  let isOpen = false;

  const serve = ({ answer }: BrokerRequest): ReadonlyArray<HeldReport> => {
    if (answer === undefined)
      return Array.from(waiting.values(), ({ report }) => report).slice(0, SHOWN_CALLS);
    const held =
      clock.currentTimeMillisUnsafe() < answer.validUntilMs ? waiting.get(answer.id) : undefined;
    return held !== undefined && Deferred.doneUnsafe(held.answer, Effect.succeed(answer.isApproved))
      ? [held.report]
      : [];
  };
  const receive = (socket: Socket): void =>
    void run(
      converse(socket, undefined, BrokerRequest, (request, transport) => {
        transport.write({ calls: serve(request) });
        return transport.flushed;
      }),
    );

  const open = Effect.suspend(() =>
    isOpen
      ? Effect.void
      : Effect.map(Scope.provide(registerSocket(stateFolder, KIND, receive), scope), () => {
          isOpen = true;
        }),
  ).pipe(
    Effect.tapError(({ reason }) =>
      Effect.logWarning(`"belay approve" and the dashboard cannot reach a held call: ${reason}`),
    ),
    Effect.uninterruptible,
    Semaphore.makeUnsafe(1).withPermits(1),
  );

  return Effect.fnUntraced(function* (call) {
    const heldAtMs = clock.currentTimeMillisUnsafe();
    const report: HeldReport = {
      id: randomBytes(4).toString("hex"),
      tool: call.tool,
      session: redact(call.sessionId),
      arguments: previewJson(redactJson(call.arguments), SHOWN_CHARACTERS),
      heldAtMs,
      expiresAtMs: heldAtMs + call.timeoutMs,
    };
    const answer = Deferred.makeUnsafe<boolean>();
    yield* Effect.addFinalizer(() => Effect.sync(() => waiting.delete(report.id)));
    waiting.set(report.id, { report, answer });
    yield* open;
    return yield* Deferred.await(answer);
  }, Effect.scoped);
});

/** Puts held calls where the user can answer them. It opens nothing until one is held, and gives way to an app's own `Approver`. */
export const approvalBrokerLayer = (stateFolder: string): Layer.Layer<never> =>
  Layer.effect(
    Approver,
    Effect.filterOrElse(
      Approver,
      (own) => own !== undefined,
      () => makeBroker(stateFolder),
    ),
  );

/** Lets `belay approve` and the dashboard reach the calls that wait on other machines, through a broker that stands for those. */
export const relayHeldCalls = Effect.fnUntraced(function* (
  stateFolder: string,
  askOthers: (request: BrokerRequest) => Effect.Effect<ReadonlyArray<HeldReport>>,
) {
  const clock = yield* Clock.Clock;
  const run = yield* FiberSet.makeRuntime();
  const relay = (request: BrokerRequest): Effect.Effect<ReadonlyArray<HeldReport>> =>
    request.isRelayed === true ||
    (request.answer?.validUntilMs ?? Infinity) < clock.currentTimeMillisUnsafe()
      ? Effect.succeed([])
      : askOthers({ ...request, isRelayed: true });
  yield* registerSocket(
    stateFolder,
    KIND,
    (socket) =>
      void run(
        converse(socket, undefined, BrokerRequest, (request, transport) =>
          Effect.flatMap(
            relay(request),
            (calls) => (transport.write({ calls }), transport.flushed),
          ),
        ),
      ),
  );
});

export const askBrokers = Effect.fnUntraced(function* (
  stateFolder: string,
  request: BrokerRequest,
) {
  const replies = yield* Effect.forEach(
    yield* registeredSockets(stateFolder, KIND),
    ({ dial }) =>
      Effect.flatMap(
        Effect.orElseSucceed(dial, () => undefined),
        (socket) =>
          socket === undefined
            ? Effect.succeedNone
            : converse(socket, request, BrokerReply, ({ calls }) => Effect.succeed(calls)),
      ),
    { concurrency: "unbounded" },
  );
  return replies.flatMap(Option.toArray).flat();
}, Effect.scoped);

/** The calls that wait in any of this user's belays, oldest first. */
export const heldCalls = (
  stateFolder: string,
): Effect.Effect<ReadonlyArray<HeldReport>, SocketFailed> =>
  Effect.map(askBrokers(stateFolder, {}), (calls) =>
    calls.toSorted((one, other) => one.heldAtMs - other.heldAtMs),
  );

/** Gives the call that the answer has decided, or undefined if it no longer waits. */
export const answerHeld = (
  stateFolder: string,
  id: string,
  isApproved: boolean,
): Effect.Effect<HeldReport | undefined, SocketFailed> =>
  Effect.gen(function* () {
    const validUntilMs =
      (yield* Clock.currentTimeMillis) + Duration.toMillis((yield* Timing).drain);
    const [decided] = yield* askBrokers(stateFolder, { answer: { id, isApproved, validUntilMs } });
    return decided;
  });
