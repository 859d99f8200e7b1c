import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";

export interface Pool<A> {
  /** The one with this key, made if nobody has it. It lasts until its last holder's scope closes. */
  readonly hold: <R>(
    key: string,
    create: Effect.Effect<A, never, Scope.Scope | R>,
  ) => Effect.Effect<A, never, Scope.Scope | R>;
  readonly held: () => ReadonlyArray<A>;
}

/** Where there is no pool, each holder makes its own. */
export const holdOrMake = <A, R>(
  pool: Option.Option<Pool<A>>,
  key: string,
  create: Effect.Effect<A, never, Scope.Scope | R>,
): Effect.Effect<A, never, Scope.Scope | R> =>
  Option.isSome(pool) ? pool.value.hold(key, create) : create;

interface Place<A> {
  readonly scope: Scope.Closeable;
  readonly made: Deferred.Deferred<A>;
  readonly gone: Deferred.Deferred<void>;
  value: A | undefined;
  holders: number;
}

/** Shares things by key, and ends each before its successor is made. */
export const make = <A>(): Pool<A> => {
  const places = new Map<string, Place<A>>();

  const enter = <R>(
    key: string,
    create: Effect.Effect<A, never, Scope.Scope | R>,
  ): Effect.Effect<Place<A>, never, R> =>
    Effect.suspend(() => {
      const known = places.get(key);
      // Two processes of one definition may want the same port or lock, so the old one goes first.
      if (known?.holders === 0)
        return Effect.andThen(Deferred.await(known.gone), enter(key, create));
      if (known !== undefined) {
        known.holders++;
        return Effect.succeed(known);
      }
      const place: Place<A> = {
        scope: Scope.makeUnsafe(),
        made: Deferred.makeUnsafe(),
        gone: Deferred.makeUnsafe(),
        value: undefined,
        holders: 1,
      };
      places.set(key, place);
      return Scope.provide(create, place.scope).pipe(
        Effect.map((value) => (place.value = value)),
        Deferred.into(place.made),
        Effect.as(place),
      );
    });

  const leave = (key: string, place: Place<A>): Effect.Effect<void> =>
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
    held: () =>
      [...places.values()].flatMap(({ value, holders }) =>
        holders > 0 && value !== undefined ? [value] : [],
      ),
  };
};
