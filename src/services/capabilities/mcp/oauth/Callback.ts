import { randomBytes } from "node:crypto";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { untilListening } from "../../../../native/socket/LocalSocket.ts";
import { isLoopback } from "../../../../native/socket/WebAddress.ts";

/** Where the browser is to come back to. Port 0 takes any that is free. */
export interface Return {
  readonly port: number;
  /** The address as registered with the provider. A port in it overrides `port`. */
  readonly redirectUri?: string | undefined;
}

const RETURN_ADDRESS = /^(http:\/\/(?:\[[^\]]*\]|[^/?#:@]+))(?::(\d+))?([/?][^#]*)?$/i;

export const isReturnAddress = (address: string): boolean =>
  RETURN_ADDRESS.test(address) && URL.canParse(address) && isLoopback(new URL(address));

/** The errors of listening on `::1` on a machine with no IPv6. */
const NO_SUCH_ADDRESS = new Set(["EADDRNOTAVAIL", "EAFNOSUPPORT"]);

class CannotListen extends Data.TaggedError("CannotListen")<{ readonly reason: string }> {}

export interface Callback {
  readonly url: string;
  readonly state: string;
  /** The first request that carries the right `state`. Its page stays blank until `reply`. */
  readonly visited: Effect.Effect<
    {
      readonly query: URLSearchParams;
      readonly reply: (text: string, isSignedIn: boolean) => Effect.Effect<void>;
    },
    { readonly reason: string }
  >;
}

// Plain text, because an error's words come from whoever made the link.
const show = (response: ServerResponse, status: number, text: string): void =>
  void response
    .writeHead(status, {
      "content-type": "text/plain; charset=utf-8",
      "x-content-type-options": "nosniff",
      "cache-control": "no-store",
      connection: "close",
    })
    .end(`${text}\n`);

export const listen = Effect.fnUntraced(function* ({
  port: wanted,
  redirectUri = "http://127.0.0.1/callback",
}: Return): Effect.fn.Return<Callback, CannotListen, Scope.Scope> {
  if (!isReturnAddress(redirectUri))
    return yield* new CannotListen({
      reason:
        'its "oauth.redirectUri" is not an http:// address on this machine, such as http://localhost:3118/callback. Register one like that with the provider',
    });
  // Providers compare the text, so it is not passed through `URL`, which would add a slash.
  const [, start, writtenPort, rest = ""] = RETURN_ADDRESS.exec(redirectUri) ?? [];
  const { hostname, pathname } = new URL(redirectUri);
  const state = randomBytes(32).toString("base64url");
  const redirect = Deferred.makeUnsafe<Effect.Success<Callback["visited"]>>();

  const answer: RequestListener = (request, response) => {
    const url = URL.parse(request.url ?? "", redirectUri);
    if (url?.pathname !== pathname) return show(response, 404, "Not found.");
    const reply = (text: string): Effect.Effect<void> =>
      Effect.callback((resume) => {
        if (response.destroyed) return resume(Effect.void);
        show(
          response.on("close", () => resume(Effect.void)),
          200,
          text,
        );
      });
    const isAwaited =
      url.searchParams.get("state") === state &&
      Deferred.doneUnsafe(redirect, Effect.succeed({ query: url.searchParams, reply }));
    if (!isAwaited) show(response, 400, "This is not the sign-in that belay is waiting for.");
  };

  let port = Number(writtenPort ?? wanted);
  // A browser may take `localhost` for either, and whoever had the other would get the code.
  const hosts = hostname === "localhost" ? ["127.0.0.1", "::1"] : [hostname.replace(/[[\]]/g, "")];
  for (const [index, host] of hosts.entries()) {
    const server = createServer(answer);
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()));
    yield* untilListening(server, () => server.listen(port, host)).pipe(
      Effect.map(() => (port = (server.address() as AddressInfo).port)),
      Effect.catch(({ code = "", message }: NodeJS.ErrnoException) =>
        index > 0 && NO_SUCH_ADDRESS.has(code)
          ? Effect.void
          : new CannotListen({
              reason: `belay cannot wait for the browser (${message}). Free that port, or change "oauth.${writtenPort ? "redirectUri" : "callbackPort"}"`,
            }),
      ),
    );
  }
  return { url: `${start}:${port}${rest}`, state, visited: Deferred.await(redirect) };
});

/** The listener for the OAuth redirect: by default in this process. */
export class Redirects extends Context.Reference<{
  readonly listen: (
    to: Return,
  ) => Effect.Effect<Callback, { readonly reason: string }, Scope.Scope>;
}>("belay/Redirects", { defaultValue: () => ({ listen }) }) {}
