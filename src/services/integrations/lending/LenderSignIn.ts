import { request } from "node:http";
import { json } from "node:stream/consumers";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { describeCause } from "../../../internal/Format.ts";
import {
  type Callback,
  isReturnAddress,
  Redirects,
  type Return,
} from "../../capabilities/mcp/oauth/Callback.ts";
import { SignInPage } from "../../capabilities/mcp/oauth/SignInPage.ts";
import { type HostRecord, readRecords, SIGN_IN_PATH } from "./HostRecord.ts";
import { LendingTiming } from "./Timing.ts";

class RelayFailed extends Data.TaggedError("RelayFailed")<{ readonly reason: string }> {}

const Presenters = Schema.Array(
  Schema.Struct({ identity: Schema.String, name: Schema.String, canListen: Schema.Boolean }),
);
const Listening = Schema.Struct({
  url: Schema.String.check(Schema.makeFilter(isReturnAddress)),
  state: Schema.String,
});
const Redirect = Schema.Struct({ query: Schema.String });
const Refusal = Schema.Struct({ error: Schema.Struct({ message: Schema.String }) });

/** A lender that shows sign-in pages, with the host that it is connected to. */
export type Presenter = (typeof Presenters.Type)[number] & { readonly via: HostRecord };

const ask = <A>(
  { host, port, secret }: HostRecord,
  body: object,
  answer: Schema.Codec<A>,
): Effect.Effect<A, RelayFailed> =>
  Effect.tryPromise({
    // Not `fetch`, which gives up on an answer sooner than a user may take.
    try: (signal) =>
      new Promise<unknown>((resolve, reject) => {
        const headers = { authorization: `Bearer ${secret}` };
        request({ host, port, path: SIGN_IN_PATH, method: "POST", headers, signal, agent: false })
          .on("response", (response) => resolve(json(response)))
          .on("error", reject)
          .end(JSON.stringify(body));
      }),
    catch: (error) => `the host does not answer (${describeCause(error)})`,
  }).pipe(
    Effect.flatMap((value) =>
      Schema.is(Refusal)(value)
        ? Effect.fail(value.error.message)
        : Effect.mapError(Schema.decodeUnknownEffect(answer)(value), () => "its answer is invalid"),
    ),
    Effect.mapError((why) => new RelayFailed({ reason: `the lender could not help: ${why}` })),
  );

/** Finds the presenters of every `serve --http` that this user runs on this machine. */
export const findPresenters = Effect.fnUntraced(function* (
  stateFolder: string,
): Effect.fn.Return<ReadonlyArray<Presenter>> {
  const { lenderHello } = yield* LendingTiming;
  const ofHost = (via: HostRecord): Effect.Effect<ReadonlyArray<Presenter>> =>
    ask(via, {}, Presenters).pipe(
      Effect.map((found) => found.map((presenter) => ({ ...presenter, via }))),
      Effect.timeout(lenderHello),
      Effect.orElseSucceed(() => []),
    );
  const all = yield* Effect.forEach(readRecords(stateFolder), ofHost, { concurrency: 8 });
  return all.flat();
});

/** Runs one sign-in in a lender's browser. `say` prints messages for the local user. */
export const throughLender = (
  { via, identity, name, canListen }: Presenter,
  say: (words: string) => void,
): Layer.Layer<never> => {
  const call = <A>(
    method: string,
    input: object,
    answer: Schema.Codec<A>,
  ): Effect.Effect<A, RelayFailed> => ask(via, { identity, method, input }, answer);
  const announce = (server: string, url: URL): void =>
    say(
      `Sign in to "${server}" where the lender "${name}" runs. If no page opens there, go to: ${url.href}`,
    );

  // Epoch 39 can only open the page, so the browser has to be able to come back to this machine.
  if (!canListen)
    return SignInPage.layer(({ server, url }) => {
      announce(server, url);
      return call("open_external", { url: url.href }, Schema.Unknown).pipe(
        Effect.match({ onSuccess: () => {}, onFailure: ({ reason }) => say(reason) }),
      );
    });

  const page = Deferred.makeUnsafe<{ readonly server: string; readonly url: URL }>();
  const listen = Effect.fnUntraced(function* (to: Return) {
    const { lenderHello } = yield* LendingTiming;
    const { url, state } = yield* call("listen", to, Listening);
    let isFinished = false;
    const finish = (isSignedIn: boolean): Effect.Effect<void> =>
      Effect.suspend(() => {
        if (isFinished) return Effect.void;
        isFinished = true;
        const told = call("finish", { state, isSignedIn }, Schema.Unknown);
        return Effect.ignore(Effect.interruptible(Effect.timeout(told, lenderHello)));
      });
    yield* Effect.addFinalizer(() => finish(false));
    const visited: Callback["visited"] = Effect.gen(function* () {
      const shown = yield* Deferred.await(page);
      announce(shown.server, shown.url);
      const input = { state, url: shown.url.href, server: shown.server };
      const query = new URLSearchParams((yield* call("await_redirect", input, Redirect)).query);
      return { query, reply: (_text, isSignedIn) => finish(isSignedIn) };
    });
    return { url, state, visited };
  });
  return Layer.merge(
    Layer.succeed(Redirects, { listen }),
    SignInPage.layer((shown) => Effect.asVoid(Deferred.succeed(page, shown))),
  );
};
