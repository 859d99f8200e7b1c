import { randomBytes } from "node:crypto";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { untilListening } from "../../../native/Listening.ts";

const HOST = "127.0.0.1";
const PATH = "/callback";

class CannotListen extends Data.TaggedError("CannotListen")<{ readonly reason: string }> {}

export interface Callback {
  readonly url: string;
  readonly state: string;
  /** The first visit that brings `state` back. Its page stays blank until `reply`. */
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

/** Where the browser comes back to after a sign-in. Port 0 takes any that is free. */
export const listen = Effect.fnUntraced(function* (
  port: number,
): Effect.fn.Return<Callback, CannotListen, Scope.Scope> {
  const state = randomBytes(32).toString("base64url");
  const visit = Deferred.makeUnsafe<Effect.Success<Callback["visited"]>>();

  const server = createServer((request, response) => {
    const url = URL.parse(request.url ?? "", `http://${HOST}`);
    if (url?.pathname !== PATH) return show(response, 404, "Not found.");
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
      Deferred.doneUnsafe(visit, Effect.succeed({ query: url.searchParams, reply }));
    if (!isAwaited) show(response, 400, "This is not the sign-in that belay is waiting for.");
  });
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()));
  yield* Effect.mapError(
    untilListening(server, () => server.listen(port, HOST)),
    ({ message }) =>
      new CannotListen({
        reason: `belay cannot wait for the browser (${message}). Free that port, or change "oauth.callbackPort"`,
      }),
  );
  const url = `http://${HOST}:${(server.address() as AddressInfo).port}${PATH}`;
  return { url, state, visited: Deferred.await(visit) };
});

/** Who waits for the browser: by default this process. */
export class Redirects extends Context.Reference<{
  readonly listen: (
    port: number,
  ) => Effect.Effect<Callback, { readonly reason: string }, Scope.Scope>;
}>("belay/Redirects", { defaultValue: () => ({ listen }) }) {}
