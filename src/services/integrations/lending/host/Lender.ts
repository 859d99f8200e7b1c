import { randomUUID } from "node:crypto";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { groupBy } from "../../../../internal/Collections.ts";
import {
  type CallError,
  ConnectionLost,
  DeadlineExceeded,
  NotAccepted,
} from "../../../../protocol/Errors.ts";
import { jsonBytes } from "../../../../protocol/Json.ts";
import type { Channel } from "../../../runtime/Capability.ts";
import { RecentIds } from "../Link.ts";
import { LendingTiming } from "../Timing.ts";
import { type Dialect, MAKA, Violation } from "../wire/Dialect.ts";
import { type HostFrame, onWire, readFromHost } from "../wire/Frames.ts";
import type { JsonSocket } from "../wire/JsonSocket.ts";
import type { LentTool, Manifest, Offer } from "../wire/Manifest.ts";
import { type Answer, Invocation, type Terms } from "./Invocation.ts";

/** Whom the host has let in: the holder of a token, or whoever can reach its socket. */
export interface Principal {
  readonly key: string;
  /** The name to show to people. */
  readonly name: string;
}

type CallInfo<Kind> = Omit<Extract<HostFrame, { kind: Kind }>, "invocationId" | "registrationId">;

export interface Offered {
  readonly lender: Lender;
  readonly offer: Offer;
  readonly tool: LentTool;
}

/** One link to a lender, as its host sees it. */
export class Lender {
  readonly principal: Principal;
  /** The same across reconnections, and never the same for two principals. */
  readonly identity: string;
  readonly dialect: Dialect;
  readonly link: JsonSocket;
  readonly linkId = randomUUID();
  manifest: Manifest | undefined;
  /** Its tools, by `serverId`. */
  offered: ReadonlyMap<string, ReadonlyArray<Offered>> = new Map();
  hasRegistered = false;
  readonly #live = new Map<string, { invocation: Invocation; registrationId: string }>();
  readonly #ended = new RecentIds();
  /** Registrations that have been replaced, and that calls still use. */
  readonly #retired = new Set<string>();
  #lostBecause: string | undefined;

  constructor(link: JsonSocket, dialect: Dialect, principal: Principal, instanceId: string) {
    this.link = link;
    this.dialect = dialect;
    this.principal = principal;
    this.identity = JSON.stringify([principal.key, instanceId]);
  }

  /** Sends a frame of belay's dialect, if the lender speaks it. */
  tell(frame: Extract<HostFrame, { kind: "session_release" | "goodbye" | "pong" }>): void {
    if (this.dialect === "belay") this.#send(frame);
  }

  holds(registrationId: string): boolean {
    return this.manifest?.registrationId === registrationId || this.#retired.has(registrationId);
  }

  register(manifest: Manifest | undefined): void {
    if (this.manifest !== undefined) this.#retired.add(this.manifest.registrationId);
    this.manifest = manifest;
    this.hasRegistered = true;
    const offered = (manifest?.offers ?? []).flatMap((offer) =>
      offer.tools.map((tool) => ({ lender: this, offer, tool })),
    );
    this.offered = groupBy(offered, ({ tool }) => tool.serverId);
    this.#releaseRetired();
  }

  receive(frame: Answer): Violation | void {
    const known = this.#live.get(frame.invocationId);
    if (known !== undefined) return known.invocation.receive(frame);
    if (!this.#ended.has(frame.invocationId))
      return new Violation({ reason: `a "${frame.kind}" frame is for no call` });
  }

  lose(reason: string): void {
    this.#lostBecause ??= reason;
    for (const { invocation } of this.#live.values()) invocation.lose(this.#lostBecause);
  }

  /** Ends when the lender has accepted. It does nothing until the channel's `send` admits the call. */
  readonly invoke = Effect.fnUntraced(
    { self: this },
    function* (
      this: Lender,
      asked: CallInfo<"call"> | CallInfo<"service_call">,
      settings: Terms,
    ): Effect.fn.Return<Channel, CallError, Scope.Scope> {
      const { lenderAnswer } = yield* LendingTiming;
      const invocationId = randomUUID();
      const invocation = new Invocation(this.dialect, settings);
      let refusal: CallError | undefined;
      yield* Effect.addFinalizer(() => Effect.sync(() => this.#release(invocationId)));
      yield* this.link
        .whenRoom(() => {
          const registrationId = this.manifest?.registrationId ?? "";
          const frame = { ...asked, invocationId, registrationId };
          refusal = this.#refusalOf(frame, settings.capability);
          if (refusal !== undefined) return;
          this.#live.set(invocationId, { invocation, registrationId });
          this.#send(frame);
        })
        .pipe(
          Effect.flatMap(() => (refusal ? Effect.fail(refusal) : invocation.accepted)),
          Effect.timeoutOrElse({
            duration: lenderAnswer,
            orElse: () =>
              new DeadlineExceeded({
                delivery: "not-sent",
                afterMs: Duration.toMillis(lenderAnswer),
              }),
          }),
        );
      return {
        send: Effect.suspend(() => {
          if (!invocation.isOver) this.#send({ kind: "admitted", invocationId });
          return invocation.outcome;
        }),
      };
    },
  );

  #refusalOf(frame: HostFrame, capability: string): CallError | undefined {
    const reason = this.#lostBecause ?? (this.manifest ? undefined : "it offers nothing now");
    if (reason !== undefined)
      return new ConnectionLost({ capability, reason, delivery: "not-sent" });
    if (this.dialect === "maka" && this.#live.size >= MAKA.calls)
      return new NotAccepted({ cause: `its lender takes only ${MAKA.calls} calls at a time` });
    // One call that is too large must not cost the lender its link.
    const value = onWire(frame);
    const read = readFromHost(this.dialect, { value, bytes: jsonBytes(value) + 1 });
    return Result.isFailure(read)
      ? new NotAccepted({ cause: `it is more than its lender takes: ${read.failure.reason}` })
      : undefined;
  }

  #release(invocationId: string): void {
    const known = this.#live.get(invocationId);
    if (known === undefined) return;
    this.#live.delete(invocationId);
    this.#ended.add(invocationId);
    if (!known.invocation.isAnswered) this.#send({ kind: "cancel", invocationId });
    this.#send({ kind: "release", invocationId });
    this.#releaseRetired();
  }

  #releaseRetired(): void {
    for (const registrationId of this.#retired) {
      if ([...this.#live.values()].some((each) => each.registrationId === registrationId)) continue;
      this.#retired.delete(registrationId);
      this.#send({ kind: "registration_release", registrationId });
    }
  }

  #send(frame: HostFrame): void {
    this.link.write(onWire(frame));
  }
}
