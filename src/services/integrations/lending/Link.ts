import * as Effect from "effect/Effect";
import { Timing } from "../../../actor/Timing.ts";
import { keepNewest } from "../../../internal/Collections.ts";
import { LinkClosed } from "../../../protocol/Transport.ts";
import type { Dialect } from "./wire/Dialect.ts";
import { onWire } from "./wire/Frames.ts";
import type { JsonSocket, SocketEnd } from "./wire/JsonSocket.ts";

const REMEMBERED_IDS = 1024;

/** The ids of the latest invocations to have ended, whose frames may still be on their way. */
export class RecentIds {
  readonly #ids = new Set<string>();

  has(id: string): boolean {
    return this.#ids.has(id);
  }

  add(id: string): void {
    this.#ids.add(id);
    keepNewest(this.#ids, REMEMBERED_IDS);
  }
}

const SILENT_ROUNDS = 3;

/** Fails when the other end has gone silent. It counts rounds, so a machine that slept gets to ask first. */
export const keepAlive = Effect.fnUntraced(function* (
  link: JsonSocket,
  dialect: Dialect,
): Effect.fn.Return<never, LinkClosed> {
  const timing = yield* Timing;
  // Epoch 39 has no ping on a socket, where the system tells of a peer's death.
  if (link.ping === undefined && dialect === "maka") return yield* Effect.never;
  const ping = link.ping ?? (() => link.write(onWire({ kind: "ping" })));
  for (let silentRounds = 0; silentRounds < SILENT_ROUNDS;) {
    const before = link.bytesRead();
    yield* Effect.sleep(timing.keepAlive);
    silentRounds = link.bytesRead() === before ? silentRounds + 1 : 0;
    ping();
  }
  return yield* new LinkClosed({ reason: "it has stopped answering" });
});

export const describeEnd = (end: SocketEnd): string =>
  end._tag === "Violation" ? `it broke the protocol: ${end.reason}` : end.reason;
