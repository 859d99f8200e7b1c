import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import type { SharedServer } from "./SharedServer.ts";

interface Service {
  /** The server with this key, made if nobody has it. It lasts until its last holder's scope closes. */
  readonly hold: <R>(
    key: string,
    create: Effect.Effect<SharedServer, never, Scope.Scope | R>,
  ) => Effect.Effect<SharedServer, never, Scope.Scope | R>;
  readonly servers: () => ReadonlyArray<SharedServer>;
}

interface Place {
  readonly scope: Scope.Closeable;
  readonly made: Deferred.Deferred<SharedServer>;
  readonly gone: Deferred.Deferred<void>;
  server: SharedServer | undefined;
  holders: number;
}

const make = (): Service => {
  const places = new Map<string, Place>();

  const enter = <R>(
    key: string,
    create: Effect.Effect<SharedServer, never, Scope.Scope | R>,
  ): Effect.Effect<Place, never, R> =>
    Effect.suspend(() => {
      const known = places.get(key);
      // Two processes of one definition may want the same port or lock, so the old one goes first.
      if (known?.holders === 0)
        return Effect.andThen(Deferred.await(known.gone), enter(key, create));
      if (known !== undefined) {
        known.holders++;
        return Effect.succeed(known);
      }
      const place: Place = {
        scope: Scope.makeUnsafe(),
        made: Deferred.makeUnsafe(),
        gone: Deferred.makeUnsafe(),
        server: undefined,
        holders: 1,
      };
      places.set(key, place);
      return Scope.provide(create, place.scope).pipe(
        Effect.map((server) => (place.server = server)),
        Deferred.into(place.made),
        Effect.as(place),
      );
    });

  const leave = (key: string, place: Place): Effect.Effect<void> =>
    Effect.suspend(() => {
      if (--place.holders > 0) return Effect.void;
      const forget = Effect.sync(
        () => places.delete(key) && Deferred.doneUnsafe(place.gone, Effect.void),
      );
      return Effect.ensuring(Scope.close(place.scope, Exit.void), forget);
    });

  return {
    hold: (key, create) =>
      Effect.flatMap(
        Effect.acquireRelease(enter(key, create), (place) => leave(key, place)),
        ({ made }) => Deferred.await(made),
      ),
    servers: () =>
      [...places.values()].flatMap(({ server, holders }) => (holders > 0 && server) || []),
  };
};

/** Lets configurations that define a server alike share it. Without this service none is shared. */
export class ServerPool extends Context.Service<ServerPool, Service>()("belay/ServerPool") {
  static readonly layer = Layer.sync(this, make);
}
