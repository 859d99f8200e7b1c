import * as Context from "effect/Context";
import * as Effect from "effect/Effect";

/** What the user could do to be let in. */
export type Remedy = "sign-in" | "add-scope" | "check-account" | "check-entry" | "check-client";

/** A server's rejection of belay's credentials. */
export interface Rejection {
  readonly reason: string;
  readonly remedy: Remedy;
}

/** Receives each rejection as data. A call's error has only its message. */
export class OnRejection extends Context.Reference<(rejection: Rejection) => void>(
  "belay/OnRejection",
  { defaultValue: () => () => {} },
) {}

/** Gives a failure of `work` with the last rejection by a server that `work` connected to. */
export const withRejection = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, { readonly error: E; readonly rejection: Rejection | undefined }, R> =>
  Effect.suspend(() => {
    let rejection: Rejection | undefined;
    return work.pipe(
      Effect.provideService(OnRejection, (latest) => (rejection = latest)),
      Effect.mapError((error) => ({ error, rejection })),
    );
  });

/** The advice for a remedy. `signIn` is the sentence that says how to sign in. */
export const adviceFor = (remedy: Remedy, signIn: string): string =>
  ({
    "sign-in": signIn,
    "add-scope": `Add it to "oauth.scopes". ${signIn}`,
    "check-account": "The last sign-in asked for that already. Check what the account is allowed",
    "check-entry": 'Check the credentials in its "headers", "headersHelper" or "url"',
    "check-client": 'Check the "clientId", "clientSecret" and "scopes" in its "oauth"',
  })[remedy];
