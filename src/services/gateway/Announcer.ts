import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type { JsonObject } from "../../protocol/Json.ts";
import { changeNotification, type ListKind, RESOURCE_UPDATED } from "../../protocol/Mcp.ts";

/** A server may name any number of URIs below one that is watched. */
const MAX_WAITING = 4096;

export interface Announcer {
  readonly listChanged: (kind: ListKind) => void;
  readonly resourceUpdated: (uri: string) => void;
  readonly run: Effect.Effect<never>;
}

/** Tells a client of changes, as fast as it reads. Repeats that pile up meanwhile are told once. */
export const make = (
  drained: Effect.Effect<void>,
  notify: (method: string, params: JsonObject | undefined) => void,
): Announcer => {
  const waiting = new Map<string, readonly [string, JsonObject | undefined]>();
  const hasNews = Latch.makeUnsafe(false);
  const add = (method: string, params?: { readonly uri: string }): void => {
    waiting.set(`${method} ${params?.uri}`, [method, params]);
    hasNews.openUnsafe();
  };
  const tellAll = Effect.gen(function* () {
    yield* hasNews.await;
    yield* drained;
    hasNews.closeUnsafe();
    for (const [method, params] of waiting.values()) notify(method, params);
    waiting.clear();
  });
  return {
    listChanged: (kind) => add(changeNotification(kind)),
    resourceUpdated: (uri) => {
      if (waiting.size < MAX_WAITING) add(RESOURCE_UPDATED, { uri });
    },
    run: Effect.forever(tellAll),
  };
};
