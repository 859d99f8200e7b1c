import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Scope from "effect/Scope";
import { hasUserInfo, isLoopback } from "../../../../native/socket/WebAddress.ts";
import type { JsonObject } from "../../../../protocol/Json.ts";
import * as Callback from "../../../capabilities/mcp/oauth/Callback.ts";
import { SignInPage } from "../../../capabilities/mcp/oauth/SignInPage.ts";
import { check, Count, type Dialect, quoted, text } from "../wire/Dialect.ts";
import type { Work } from "./Invocations.ts";

/** How long to wait for a redirect: a little longer than the host waits for its user. */
const LONGEST_LISTENING = "11 minutes";
const MOST_LISTENERS = 4;

const url = text(8192);
const state = text(128);

const OpenExternal = Schema.Struct({ url, stateHint: Schema.optionalKey(text(1024)) });
const Listen = Schema.Struct({
  port: Count.check(Schema.isLessThanOrEqualTo(65_535)),
  redirectUri: Schema.optionalKey(url),
});
const Await = Schema.Struct({ state, url, server: text(256) });
const Finish = Schema.Struct({ state, isSignedIn: Schema.Boolean });

interface Listener {
  readonly callback: Callback.Callback;
  readonly scope: Scope.Closeable;
  reply?: Effect.Success<Callback.Callback["visited"]>["reply"];
}

type Method = (
  input: JsonObject,
  accept: Effect.Effect<void>,
) => Effect.Effect<JsonObject, string | { readonly reason: string }>;

const decode = <A>(schema: Schema.Codec<A>, input: JsonObject): Effect.Effect<A, string> =>
  Effect.fromResult(Result.mapError(check("The input", schema, input), ({ reason }) => reason));

/** The `oauth_presentation` service of one link. Tokens stay with the host. */
export const make = Effect.fnUntraced(function* (
  dialect: Dialect,
): Effect.fn.Return<(method: string, input: JsonObject) => Work, never, Scope.Scope> {
  const scope = yield* Effect.scope;
  const { show } = yield* SignInPage;
  const listeners = new Map<string, Listener>();

  const toPage = (address: string): Effect.Effect<URL, string> => {
    const page = URL.parse(address);
    const isSafe =
      page?.protocol === "https:" ||
      (dialect === "belay" && page?.protocol === "http:" && isLoopback(page));
    return page !== null && isSafe && !hasUserInfo(page)
      ? Effect.succeed(page)
      : Effect.fail("A sign-in page has to be an https:// address with no user or password.");
  };

  const find = (wanted: string): Effect.Effect<Listener, string> =>
    Effect.mapError(Effect.fromNullishOr(listeners.get(wanted)), () => "No such sign-in is open.");

  const close = (listener: Listener): Effect.Effect<void> => Scope.close(listener.scope, Exit.void);

  const openExternal: Method = Effect.fnUntraced(function* (input, accept) {
    const page = yield* toPage((yield* decode(OpenExternal, input)).url);
    yield* accept;
    yield* show({ server: page.host, url: page });
    return { kind: "presented" };
  });

  // The state is made here, so a host gets no redirect but that of its own sign-in.
  const listen: Method = Effect.fnUntraced(function* (input, accept) {
    const to = yield* decode(Listen, input);
    const port = URL.parse(to.redirectUri ?? "")?.port || String(to.port);
    yield* accept;
    // One whose command was killed must not stand in the way of the next.
    for (const [index, old] of [...listeners.values()].toReversed().entries())
      if (index >= MOST_LISTENERS - 1 || URL.parse(old.callback.url)?.port === port)
        yield* close(old);
    const own = yield* Scope.fork(scope);
    const expiry = Effect.delay(
      Effect.forkIn(Scope.close(own, Exit.void), scope),
      LONGEST_LISTENING,
    );
    yield* Effect.forkIn(expiry, own);
    const callback = yield* Effect.onError(Scope.provide(Callback.listen(to), own), () =>
      Scope.close(own, Exit.void),
    );
    listeners.set(callback.state, { callback, scope: own });
    yield* Scope.addFinalizer(
      own,
      Effect.sync(() => listeners.delete(callback.state)),
    );
    return { kind: "listening", url: callback.url, state: callback.state };
  });

  const awaitRedirect: Method = Effect.fnUntraced(function* (input, accept) {
    const asked = yield* decode(Await, input);
    const page = yield* toPage(asked.url);
    const listener = yield* find(asked.state);
    yield* accept;
    const shown = show({ server: quoted(asked.server).slice(1, -1), url: page });
    const { query, reply } = yield* Effect.onInterrupt(
      Effect.raceFirst(listener.callback.visited, Effect.andThen(shown, Effect.never)),
      () => close(listener),
    );
    listener.reply = reply;
    return { kind: "redirect", query: query.toString() };
  });

  const finish: Method = Effect.fnUntraced(function* (input, accept) {
    const asked = yield* decode(Finish, input);
    const listener = yield* find(asked.state);
    yield* accept;
    const words = asked.isSignedIn
      ? "You are signed in. You can close this page."
      : "The sign-in failed. belay says why where you started it.";
    yield* Effect.ensuring(
      listener.reply?.(words, asked.isSignedIn) ?? Effect.void,
      close(listener),
    );
    return { kind: "finished" };
  });

  const methods = new Map<string, Method>([["open_external", openExternal]]);
  if (dialect === "belay")
    methods.set("listen", listen).set("await_redirect", awaitRedirect).set("finish", finish);

  return (method, input) =>
    ({ accept }) =>
      methods
        .get(method)?.(input, accept)
        .pipe(
          Effect.map((structuredContent) => ({ content: [], structuredContent })),
          Effect.mapError((error) => (typeof error === "string" ? error : error.reason)),
        ) ?? Effect.fail(`There is no method "${method}".`);
});
