import { randomBytes, randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { asSentence, cutTo } from "../../../../internal/Format.ts";
import { listenPrivately, type SocketFailed } from "../../../../native/socket/LocalSocket.ts";
import { limitsWith } from "../../../../protocol/Limits.ts";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import type { Settings } from "../../../views/ConfiguredView.ts";
import type { ReloadingView } from "../../../views/ReloadingView.ts";
import { describeEnd, keepAlive } from "../Link.ts";
import { LendingTiming } from "../Timing.ts";
import {
  check,
  COMPOSITIONS,
  EPOCH,
  FRAME_BYTES,
  KIND_PREFIX,
  LONGEST_MESSAGE,
  PROTOCOL,
} from "../wire/Dialect.ts";
import { Hello, readFromProvider, type Request } from "../wire/Frames.ts";
import { type JsonSocket, overSocket, type SocketEnd } from "../wire/JsonSocket.ts";
import { hasNameCollision, readManifest, Unregistration } from "../wire/Manifest.ts";
import { Lender, type Principal } from "./Lender.ts";
import { LenderRegistry } from "./LenderRegistry.ts";
import * as LentCapabilities from "./LentCapabilities.ts";

/** The principal of a socket's lenders. No token has this key. */
const LOCAL: Principal = { key: "socket", name: "local" };

export interface Arrival {
  readonly principal: Principal;
  readonly link: Effect.Effect<JsonSocket, never, Scope.Scope>;
  /** Ends the link when the principal is no longer welcome. */
  readonly expulsion?: Effect.Effect<never, LinkClosed>;
}

export interface LendingHost extends Pick<LentCapabilities.LentCapabilities, "apply"> {
  /** Serves a lender until its link or the host's scope ends. */
  readonly take: (arrival: Arrival) => void;
  /** Takes lenders on a socket, whose permissions stand for a token. */
  readonly listenAt: (path: string) => Effect.Effect<void, SocketFailed, Scope.Scope>;
  readonly lenders: () => ReadonlyArray<Lender>;
}

/** Takes lenders, and lists what they offer in `view`. */
export const make = Effect.fnUntraced(function* (
  view: ReloadingView,
  settings: Settings,
): Effect.fn.Return<LendingHost, never, Scope.Scope> {
  const timing = yield* LendingTiming;
  const mostLinks = limitsWith(settings.limits).servers;
  const registry = new LenderRegistry();
  const lent = yield* LentCapabilities.make(view, settings, registry);
  const run = yield* FiberSet.makeRuntime();
  const rootId = randomBytes(32).toString("hex");
  const hostEpoch = randomUUID();
  let revision = 0;
  let links = 0;

  const greet = Effect.fnUntraced(function* (link: JsonSocket, principal: Principal) {
    const { value } = yield* Effect.timeoutOrElse(link.read, {
      duration: timing.lenderHello,
      orElse: () => new LinkClosed({ reason: "it sent no hello" }),
    });
    const hello = yield* Effect.fromResult(check("its hello", Hello, value, true));
    const dialect = hello.compositionId === COMPOSITIONS.maka ? "maka" : "belay";
    const compositionId = COMPOSITIONS[dialect];
    const about = {
      hostEpoch,
      compatibilityEpoch: EPOCH,
      compositionId,
      compositionRevision: "1",
      state: "ready",
    };
    const fits =
      hello.compatibilityEpoch === EPOCH &&
      hello.compositionId === compositionId &&
      hello.protocolMin === PROTOCOL;
    if (!fits) {
      const range = { protocolMin: PROTOCOL, protocolMax: PROTOCOL };
      link.write({ kind: "incompatible", ...about, ...range, replacement: "blocked_by_residency" });
      return yield* new LinkClosed({ reason: `it does not speak epoch ${EPOCH} as belay does` });
    }
    if (links > mostLinks) {
      link.write({ kind: "draining", hostEpoch, compositionId, compositionRevision: "1" });
      return yield* new LinkClosed({ reason: `it passes the limit "servers" (${mostLinks})` });
    }
    const lender = new Lender(link, dialect, principal, hello.clientInstanceId);
    const connectionId = lender.linkId;
    link.write({ kind: "accepted", rootId, connectionId, selectedProtocol: PROTOCOL, ...about });
    return lender;
  });

  const answer = Effect.fnUntraced(function* (lender: Lender, request: Request) {
    const { requestId, operation, input } = request;
    const refuse = (code: string, message: string): void =>
      lender.link.write({ requestId, operation, ok: false, error: { code, message } });
    const { principal, offered: before } = lender;
    let registrationId: string;
    if (operation === `${KIND_PREFIX}replace`) {
      const manifest = yield* Effect.fromResult(readManifest(lender.dialect, input));
      ({ registrationId } = manifest);
      if (lender.holds(manifest.registrationId))
        return refuse("invalid_request", "That registration's id is still in use.");
      if (lender.dialect === "maka" && hasNameCollision(manifest))
        return refuse("invalid_request", "Two of its tools would have the same name.");
      lender.register(manifest);
    } else if (operation === `${KIND_PREFIX}unregister`) {
      ({ registrationId } = yield* Effect.fromResult(check("a request", Unregistration, input)));
      if (lender.manifest?.registrationId !== registrationId)
        return refuse("invalid_request", "That is not the current registration.");
      lender.register(undefined);
    } else return refuse("operation_unavailable", "This host only takes capabilities.");
    // The reply comes after, so that a lender that has it knows its tools to be listed.
    yield* lent.refresh(Array.from(before.keys(), (serverId) => ({ principal, serverId })));
    const notes = lender.dialect === "belay" ? lent.notesFor(principal) : [];
    const result = { registrationId, revision: ++revision, ...(notes.length > 0 && { notes }) };
    lender.link.write({ requestId, operation, ok: true, result });
  });

  const receive = Effect.fnUntraced(function* (lender: Lender) {
    const frame = yield* Effect.fromResult(
      readFromProvider(lender.dialect, yield* lender.link.read),
    );
    if (frame.kind === "request") return yield* answer(lender, frame.request);
    if (frame.kind === "ping") return lender.tell({ kind: "pong" });
    const violation = frame.kind === "pong" ? undefined : lender.receive(frame);
    if (violation) return yield* violation;
  });

  const serve = Effect.fnUntraced(function* (arrival: Arrival) {
    const { principal, expulsion = Effect.never } = arrival;
    yield* Effect.acquireRelease(
      Effect.sync(() => links++),
      () => Effect.sync(() => links--),
    );
    const link = yield* arrival.link;
    const lender = yield* greet(link, principal);
    const part = (reason: string): void => {
      registry.leave(lender);
      lender.lose(reason);
    };
    yield* Effect.acquireRelease(
      Effect.sync(() => registry.join(lender)),
      () => Effect.sync(() => part("belay is closing")),
    );
    yield* Effect.logInfo(`The lender "${principal.name}" has connected.`);
    const end: SocketEnd = yield* Effect.flip(
      Effect.raceAllFirst([
        Effect.forever(receive(lender), { disableYield: true }),
        keepAlive(link, lender.dialect),
        expulsion,
      ]),
    );
    const reason = describeEnd(end);
    part(reason);
    if (lender.manifest !== undefined) revision++;
    const message = cutTo(`this lender was dropped, as ${reason}`, LONGEST_MESSAGE);
    lender.tell({ kind: "goodbye", message, isFinal: false });
    return yield* end;
  }, Effect.scoped);

  const take: LendingHost["take"] = (arrival) =>
    void run(
      Effect.catch(serve(arrival), (end) =>
        Effect.andThen(
          lent.refresh(),
          Effect.logWarning(
            `The link to the lender "${arrival.principal.name}" has ended: ${asSentence(describeEnd(end))}`,
          ),
        ),
      ),
    );

  return {
    take,
    apply: lent.apply,
    lenders: () => registry.all,
    listenAt: (path) =>
      listenPrivately(path, (socket) =>
        take({ principal: LOCAL, link: overSocket(socket, FRAME_BYTES.belay) }),
      ),
  };
});
