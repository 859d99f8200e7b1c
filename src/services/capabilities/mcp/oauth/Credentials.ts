import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type { Secrets } from "../../../../native/process/Tail.ts";
import { isObject } from "../../../../protocol/Json.ts";
import type { OAuthClient } from "../../../../protocol/RemoteAddress.ts";
import { RequestFailed } from "../../../../protocol/Transport.ts";
import { ClientEnvironment } from "../../../config/ClientEnvironment.ts";
import { type Address, quote } from "../remote/Address.ts";
import type { Remedy } from "../remote/Rejection.ts";
import { type Grant, type GrantStore, grantStore } from "./GrantStore.ts";
import { NO_SCOPES, withDemand } from "./Scopes.ts";

const SIGN_IN_DEADLINE = "1 minute";

type Lookup = Effect.Effect<Grant | undefined, RequestFailed>;

/** The tokens that a connection uses. It signs in by itself only with client credentials. */
export interface Credentials {
  readonly stored: Effect.Effect<Grant | undefined>;

  readonly peek: GrantStore["peek"];
  /** The stored grant, refreshed first if it is due. */
  readonly fresh: Lookup;
  /** A new grant to replace one that the server refused, if one can be had. */
  readonly replace: (refused: Grant | undefined) => Lookup;
  /** Ends when no refresh is under way. */
  readonly settled: Effect.Effect<void>;
  /** What the provider said when it last refused a refresh, to follow a clause. Empty if it has not. */
  readonly whyEnded: () => string;
  /** What the user can do when the server will not let belay in. */
  readonly remedy: Remedy;
  /** Notes scopes that the server wants, for the next sign-in, and says what the user can do. */
  readonly demand: (scopes: ReadonlyArray<string>) => Effect.Effect<Remedy>;
  readonly secrets: () => Secrets;
}

const none = Effect.succeed<Grant | undefined>(undefined);

const WITHOUT_OAUTH: Credentials = {
  stored: none,
  peek: () => undefined,
  fresh: none,
  replace: () => none,
  settled: Effect.void,
  whyEnded: () => "",
  remedy: "check-entry",
  demand: () => Effect.succeed("check-entry"),
  secrets: () => ({}),
};

const secretsOfGrant = ({ accessToken, refreshToken = "", issuer: { client } }: Grant): string =>
  [accessToken, refreshToken, isObject(client) ? client.client_secret : ""].join("\n");

export const make = (
  address: Address,
  environment = ClientEnvironment.defaultValue(),
): Credentials => {
  if (!address.signsIn) return WITHOUT_OAUTH;
  const store = grantStore(address.url, address.account);
  let renewal: Fiber.Fiber<Grant | undefined, RequestFailed> | undefined;
  // Requests in flight may still carry the one before.
  let lastSeen: ReadonlyArray<Grant> = [];
  const secrets = (): Secrets => ({ "oauth.token": lastSeen.map(secretsOfGrant).join("\n") });

  const quoted = (reason: string): string => quote(reason, { ...address.secrets, ...secrets() });
  let whyEnded = "";

  const stored = Effect.map(store.read, (grant) => {
    if (grant !== undefined && grant.stamp !== lastSeen[0]?.stamp) {
      lastSeen = [grant, ...lastSeen.slice(0, 1)];
      whyEnded = "";
    }
    return grant;
  });

  const refreshOnce = Effect.fnUntraced(
    function* (due: Grant, refreshToken: string) {
      // The SDK is loaded only for this.
      const { refresh } = yield* Effect.promise(() => import("./Issuer.ts"));
      const unchanged = Effect.map(store.read, (grant) =>
        grant?.stamp === due.stamp ? grant : undefined,
      );
      const renew = Effect.gen(function* () {
        if ((yield* unchanged) === undefined) return;
        const next = yield* Effect.result(
          Effect.provideService(refresh(due, refreshToken), ClientEnvironment, environment),
        );
        if (next._tag === "Failure") {
          const { reason, isRefusal, isFinal } = next.failure;
          if (isRefusal !== true && !isFinal) return yield* next.failure;
          whyEnded = `, and its provider would not renew the sign-in (${quoted(reason)})`;
          if (!isFinal) return;
        }
        // A process that was suspended meanwhile has lost the lock.
        const old = yield* unchanged;
        if (old === undefined) return;
        yield* next._tag === "Failure" ? store.remove : store.write({ ...old, ...next.success });
      });
      yield* store.locked(renew);
      const grant = yield* stored;
      return grant?.stamp === due.stamp ? undefined : grant;
    },
    Effect.mapError(
      ({ reason }) =>
        new RequestFailed({
          delivery: "not-sent",
          reason: `its sign-in could not be refreshed (${quoted(reason)})`,
        }),
    ),
  );

  const { machineClient } = address;
  const signInOnce = Effect.fnUntraced(
    function* (client: OAuthClient, due: Grant | undefined) {
      const { signInAsClient } = yield* Effect.promise(() => import("./ClientCredentials.ts"));
      const current = yield* store.read;
      // What is stored says where its secret may be sent.
      if (store.whyClosed() !== "") return undefined;
      if (current?.stamp === due?.stamp)
        yield* store.write(yield* signInAsClient(address, client, due));
      return yield* stored;
    },
    Effect.provideService(ClientEnvironment, environment),
    Effect.timeoutOrElse({
      duration: SIGN_IN_DEADLINE,
      orElse: () => Effect.fail({ reason: "no answer in time" }),
    }),
    store.locked,
    Effect.mapError(
      ({ reason }) =>
        new RequestFailed({
          delivery: "not-sent",
          reason: `its client could not sign in (${quoted(reason)})`,
        }),
    ),
  );
  const renewalOf = (grant: Grant | undefined): Lookup | undefined => {
    if (machineClient !== undefined) return signInOnce(machineClient, grant);
    return grant?.refreshToken === undefined ? undefined : refreshOnce(grant, grant.refreshToken);
  };

  const replace = Effect.fnUntraced(function* (refused: Grant | undefined) {
    const grant = yield* stored;
    if (grant?.stamp !== refused?.stamp) return grant;
    const renew = renewalOf(grant);
    if (renew === undefined) return undefined;
    // Detached: a call that is cancelled must not drop the answer to a single-use token.
    if (renewal === undefined || renewal.pollUnsafe() !== undefined)
      renewal = yield* Effect.forkDetach(renew);
    return yield* Fiber.join(renewal);
  });

  const demand = (wanted: ReadonlyArray<string>): Effect.Effect<Remedy> =>
    Effect.gen(function* () {
      const grant = yield* store.read;
      if (grant === undefined || wanted.length === 0) return "add-scope";
      const scopes = grant.scopes ?? NO_SCOPES;
      yield* store.write({ ...grant, scopes: withDemand(scopes, wanted) });
      // Advice to sign in again would send an agent in circles.
      return wanted.every((scope) => scopes.asked.includes(scope)) ? "check-account" : "sign-in";
    }).pipe(
      store.locked,
      Effect.orElseSucceed((): Remedy => "add-scope"),
    );

  return {
    stored,
    peek: store.peek,
    replace,
    whyEnded: () => store.whyClosed() || whyEnded,
    remedy: machineClient ? "check-client" : "sign-in",
    demand: machineClient ? () => Effect.succeed("check-client") : demand,
    secrets,
    fresh: Effect.gen(function* () {
      const grant = yield* stored;
      const isDue = (grant?.refreshAtMs ?? Infinity) <= (yield* Clock.currentTimeMillis);
      if (!isDue) return grant;
      // It is refreshed early, so it may still be good. If it is not, the 401 brings another try.
      return (yield* Effect.orElseSucceed(replace(grant), () => grant)) ?? (yield* stored);
    }),
    settled: Effect.suspend(() =>
      renewal === undefined ? Effect.void : Effect.asVoid(Fiber.await(renewal)),
    ),
  };
};
