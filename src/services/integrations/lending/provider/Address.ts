import { connect, type Socket } from "node:net";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { WebSocket } from "ws";
import { whyNotSocketPath } from "../../../../native/socket/LocalSocket.ts";
import {
  agentThrough,
  describeProxy,
  onTunnelRefused,
  proxyFor,
} from "../../../../native/socket/Proxy.ts";
import { hasUserInfo, isLoopback } from "../../../../native/socket/WebAddress.ts";
import { LinkClosed } from "../../../../protocol/Transport.ts";
import { HOST_PATH } from "../wire/Dialect.ts";
import { type JsonSocket, overSocket, overWebSocket } from "../wire/JsonSocket.ts";
import { LendFailed, type LendOptions } from "./Options.ts";

/** `shown` is for logs, so it has no part of a URL that could be a key. */
export type Address = { readonly shown: string } & (
  | { readonly _tag: "Socket"; readonly path: string }
  | {
      readonly _tag: "Web";
      readonly url: URL;
      readonly token: string;
      readonly proxy: URL | undefined;
    }
);

const FORMS = "Give ws://HOST:PORT, wss://HOST or the path of a socket";

const REFUSALS: Readonly<Record<number, string>> = {
  401: "the host does not know this token. Make one there with `belay token create NAME --role lender`",
  403: "the host refuses this token or this name for it. The token needs the role lender, and a name has to be in the host's --allow-host",
};

const wrong = (reason: string): Result.Result<never, LendFailed> =>
  Result.fail(new LendFailed({ why: "options", reason }));

export const parseAddress = (options: LendOptions): Result.Result<Address, LendFailed> => {
  const { to, token } = options;
  if (!to.includes("://")) {
    if (/^(\s*|[^/\\]+:\d+(\/.*)?)$/.test(to)) return wrong(`"${to}" is no address. ${FORMS}`);
    const fault = whyNotSocketPath(to);
    return fault ? wrong(fault) : Result.succeed({ _tag: "Socket", path: to, shown: to });
  }
  const url = URL.parse(to.replace(/^http/i, "ws"));
  if (url === null || !/^wss?:$/.test(url.protocol))
    return wrong(`that is no address of a host. ${FORMS}`);
  if (hasUserInfo(url))
    return wrong("the address has a user or a password. Give the token by itself");
  if (!token)
    return wrong(
      "a lender token is needed. Make one on the host with `belay token create NAME --role lender`, and give it as BELAY_TOKEN",
    );
  if (!/^[!-~]+$/.test(token))
    return wrong("the token has a space or another character that a header cannot carry");
  if (url.protocol === "ws:" && !isLoopback(url) && options.allowCleartext !== true)
    return wrong(
      `the token and every call would travel in clear to ${url.hostname}. Use wss:// or a tunnel, or on a network that you trust pass --allow-cleartext`,
    );
  // The address that `serve --http` prints will do.
  url.pathname = url.pathname.replace(/^\/$|\/mcp\/?$/, HOST_PATH);
  url.hash = "";
  return Result.match(proxyFor(url, process.env), {
    onSuccess: (proxy) => Result.succeed({ _tag: "Web", url, token, proxy, shown: url.origin }),
    onFailure: wrong,
  });
};

export const dial = Effect.fnUntraced(function* (
  address: Address,
  maxBytes: number,
): Effect.fn.Return<JsonSocket, LinkClosed | LendFailed, Scope.Scope> {
  if (address._tag === "Socket") {
    const socket = yield* Effect.acquireRelease(
      Effect.sync(() => connect({ path: address.path }).on("error", () => {})),
      (opened) => Effect.sync(() => opened.destroy()),
    );
    // A failure to connect is reported by the first read.
    return yield* overSocket(socket, maxBytes);
  }
  const { url, proxy } = address;
  const agent = proxy && (yield* agentThrough(proxy, url));
  const unreachable = (why: string): Effect.Effect<never, LinkClosed> =>
    new LinkClosed({ reason: proxy ? `${describeProxy(proxy)}: ${why}` : why });
  const { link, socket } = yield* Effect.callback<
    { link: WebSocket; socket: Socket },
    LinkClosed | LendFailed
  >((resume) => {
    const opening = new WebSocket(url, {
      agent,
      headers: { authorization: `Bearer ${address.token}` },
      maxPayload: maxBytes,
      perMessageDeflate: false,
      finishRequest: (request) => {
        onTunnelRefused(request, (why) => resume(unreachable(why)));
        request.end();
      },
    });
    opening
      .on("error", ({ message, code }: NodeJS.ErrnoException) =>
        resume(unreachable(message || String(code))),
      )
      .on("upgrade", (response) =>
        opening.on("open", () => {
          opening.pause();
          resume(Effect.succeed({ link: opening, socket: response.socket }));
        }),
      )
      .on("unexpected-response", (_request, { statusCode = 0 }) => {
        const reason = REFUSALS[statusCode];
        resume(
          reason === undefined
            ? new LinkClosed({ reason: `it answered with HTTP status ${statusCode}` })
            : new LendFailed({ why: "refused", reason }),
        );
        opening.terminate();
      });
    return Effect.sync(() => opening.terminate());
  });
  return yield* overWebSocket(link, socket);
});
