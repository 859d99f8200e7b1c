import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import type { View } from "../../../runtime/View.ts";
import { keepAlive } from "../Link.ts";
import {
  check,
  COMPOSITIONS,
  type Dialect,
  EPOCH,
  isSignIn,
  PROTOCOL,
  quoted,
} from "../wire/Dialect.ts";
import { featuresOf, isKnownEpoch, KNOWN_EPOCHS, LAST_WITH_SURFACE } from "../wire/Epochs.ts";
import { type HostFrame, onWire, readFromHost, Welcome } from "../wire/Frames.ts";
import type { JsonSocket, SocketEnd } from "../wire/JsonSocket.ts";
import type { HostSessions } from "./HostSessions.ts";
import * as Invocations from "./Invocations.ts";
import { LendFailed } from "./Options.ts";
import * as Presentation from "./Presentation.ts";
import * as Registrar from "./Registrar.ts";

export interface Greeted {
  readonly link: JsonSocket;
  readonly epoch: number;
  /** New each time that the host starts. */
  readonly hostEpoch: string;
}

/** Connects and shakes hands. To Maka it does so again in the host's own epoch, if that is a known one. */
export const greet = Effect.fnUntraced(function* (
  dial: Effect.Effect<JsonSocket, SocketEnd | LendFailed, Scope.Scope>,
  dialect: Dialect,
  clientInstanceId: string,
): Effect.fn.Return<Greeted, SocketEnd | LendFailed, Scope.Scope> {
  const compositionId = COMPOSITIONS[dialect];
  const hello = Effect.fnUntraced(function* (epoch: number) {
    const link = yield* dial;
    link.write({
      kind: "hello",
      clientInstanceId,
      protocolMin: PROTOCOL,
      protocolMax: PROTOCOL,
      compatibilityEpoch: epoch,
      compositionId,
      ...(featuresOf(epoch).surface && { surface: "capability-provider" }),
    });
    const welcome = Effect.flatMap(link.read, ({ value }) =>
      Effect.fromResult(check("its greeting", Welcome, value, true)),
    );
    return { link, epoch, answer: yield* Effect.result(welcome) };
  });

  let tried = yield* hello(EPOCH);
  if (dialect === "maka" && Result.isFailure(tried.answer)) tried = yield* hello(LAST_WITH_SURFACE);
  const named = Result.getOrUndefined(tried.answer)?.compatibilityEpoch;
  if (dialect === "maka" && named !== tried.epoch && isKnownEpoch(named))
    tried = yield* hello(named);

  const { link, epoch } = tried;
  const welcome = yield* Effect.fromResult(tried.answer);
  if (welcome.kind === "draining") return yield* new LinkClosed({ reason: "it is closing" });
  const reason =
    (welcome.compositionId !== compositionId &&
      (welcome.compositionId === COMPOSITIONS.maka
        ? "the host is Maka. Pass --maka"
        : welcome.compositionId !== undefined &&
          `the host is ${quoted(welcome.compositionId)}, which belay does not speak to`)) ||
    (welcome.compatibilityEpoch !== epoch &&
      `the host speaks epoch ${welcome.compatibilityEpoch}, and belay ${dialect === "maka" ? `${KNOWN_EPOCHS.oldest} to ${KNOWN_EPOCHS.newest}` : EPOCH}`) ||
    (welcome.selectedProtocol !== PROTOCOL && "the host speaks another version of the protocol");
  return reason === false
    ? { link, epoch, hostEpoch: welcome.hostEpoch }
    : yield* new LendFailed({ why: "incompatible", reason });
});

/** Offers the view's tools and answers the host, until the link ends. Its calls end with it. */
export const serveHost = Effect.fnUntraced(function* (
  { link, epoch }: Greeted,
  view: View,
  sessions: HostSessions,
  settings: Registrar.Terms,
) {
  const { dialect } = settings;
  const registrar = yield* Registrar.make(link, view, sessions, settings);
  const present = yield* Presentation.make(dialect);
  const releases = yield* FiberSet.make();
  const invocations = yield* Invocations.make(link, dialect, epoch);

  const callTool =
    (call: Extract<HostFrame, { kind: "call" }>): Invocations.Work =>
    ({ accept, onProgress }) => {
      const { serverId, toolName: tool, cwd } = call;
      const offering = registrar.find(call.registrationId);
      const offer = offering?.offers.find(({ offerId }) => offerId === call.offerId);
      const capability = offering?.capabilities.get(serverId);
      if (!offer?.tools.some((each) => each.serverId === serverId && each.name === tool))
        return Effect.fail("That tool is not offered under that registration.");
      if (cwd !== undefined && offer.hostPathAccess === "none")
        return Effect.fail("That offer takes no folder from its host.");
      const sessionId = sessions.localId(call.sessionId);
      return view.call({
        sessionId,
        capability,
        tool,
        arguments: call.arguments,
        turnId: call.turnId,
        cwd,
        onProgress,
        accept: () => Effect.map(accept, () => sessions.begin(sessionId)),
      });
    };

  const callService = (call: Extract<HostFrame, { kind: "service_call" }>): Invocations.Work =>
    registrar.find(call.registrationId) !== undefined &&
    settings.services.length > 0 &&
    isSignIn(call)
      ? present(call.method, call.input)
      : () => Effect.fail("That service is not offered under that registration.");

  const handle = (frame: HostFrame): SocketEnd | LendFailed | void => {
    switch (frame.kind) {
      case "call":
        return invocations.start(frame.invocationId, callTool(frame));
      case "service_call":
        return invocations.start(frame.invocationId, callService(frame));
      case "admitted":
        return invocations.admit(frame.invocationId);
      case "cancel":
      case "release":
        return invocations.stop(frame.invocationId);
      case "registration_release":
        return registrar.forget(frame.registrationId);
      case "ping":
        return link.write(onWire({ kind: "pong" }));
      case "goodbye":
        return frame.isFinal
          ? new LendFailed({ why: "superseded", reason: `the host says ${quoted(frame.message)}` })
          : new LinkClosed({ reason: `it says ${quoted(frame.message)}` });
      default:
    }
  };

  const receive = Effect.gen(function* () {
    const frame = yield* Effect.fromResult(readFromHost(dialect, yield* link.read));
    if (frame.kind === "notice") return;
    if (frame.kind === "session_release") {
      yield* FiberSet.run(releases, sessions.release(sessions.localId(frame.sessionId)));
      return;
    }
    const end = frame.kind === "reply" ? registrar.onReply(frame.reply) : handle(frame);
    if (end) return yield* end;
  });

  return yield* Effect.raceAllFirst([
    Effect.forever(receive, { disableYield: true }),
    registrar.run,
    keepAlive(link, dialect),
  ]);
}, Effect.scoped);
