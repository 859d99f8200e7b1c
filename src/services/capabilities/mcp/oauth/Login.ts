import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { asSentence } from "../../../../internal/Format.ts";
import type { Secrets } from "../../../../native/process/Tail.ts";
import type { RemoteAddress } from "../../../../protocol/RemoteAddress.ts";
import { ClientEnvironment } from "../../../config/ClientEnvironment.ts";
import { parseAddress, quote } from "../remote/Address.ts";

export class LoginFailed extends Schema.TaggedError<LoginFailed>()("LoginFailed", {
  server: Schema.String,
  action: Schema.Literals(["sign in to", "sign out of"]),
  reason: Schema.String,
}) {
  override get message(): string {
    return `Could not ${this.action} "${this.server}": ${asSentence(this.reason)}`;
  }
}

/** The same options as `mcpServer` takes for a remote server. */
export interface RemoteServer extends RemoteAddress {
  readonly name: string;
  readonly secrets?: Secrets | undefined;
}

/**
 * Signs in through the `SignInPage`, and saves the tokens for every belay of this user.
 *
 * @example
 * yield* login({ name: "docs", url: "https://example.com/mcp" });
 */
export const login = Effect.fnUntraced(function* (
  remote: RemoteServer,
): Effect.fn.Return<void, LoginFailed> {
  const failed = ({ reason }: { readonly reason: string }): LoginFailed =>
    new LoginFailed({ server: remote.name, action: "sign in to", reason });
  const client = remote.oauth || {};
  const secrets = { ...remote.secrets, "oauth.clientSecret": client.clientSecret ?? "" };
  const address = yield* Effect.mapError(parseAddress(remote, secrets), failed);
  if (!address.signsIn) {
    const why = remote.oauth === false ? '"oauth": false' : "an authorization of its own";
    return yield* failed({ reason: `its entry has ${why}, so no token would be used` });
  }
  if (address.machineClient !== undefined) {
    const credentials = (yield* Effect.promise(() => import("./Credentials.ts"))).make(
      address,
      yield* ClientEnvironment,
    );
    return yield* Effect.mapBoth(Effect.flatMap(credentials.stored, credentials.replace), {
      onFailure: failed,
      onSuccess: () => {},
    });
  }
  const { signIn } = yield* Effect.promise(() => import("./SignIn.ts"));
  yield* Effect.mapError(signIn(remote.name, address, client), ({ reason }) =>
    failed({ reason: quote(reason, address.secrets) }),
  );
});

/**
 * Forgets a server's tokens, and tells whether there were any.
 *
 * @example
 * yield* logout({ name: "docs", url: "https://example.com/mcp" });
 */
export const logout = (remote: RemoteServer): Effect.Effect<boolean, LoginFailed> =>
  Effect.gen(function* () {
    const { url, account } = yield* parseAddress(remote, {});
    // Not imported above, because finding the user's folders opens this process's stdio.
    const store = (yield* Effect.promise(() => import("./GrantStore.ts"))).grantStore(url, account);
    // Under the lock, or a refresh that is under way would bring them back.
    return yield* store.locked(
      Effect.suspend(() => Effect.as(store.remove, store.peek() !== undefined)),
    );
  }).pipe(
    Effect.mapError(
      ({ reason }) => new LoginFailed({ server: remote.name, action: "sign out of", reason }),
    ),
  );
