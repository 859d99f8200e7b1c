import {
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from "@modelcontextprotocol/client";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { JsonObject } from "../../../../protocol/Json.ts";
import { MODERN_REVISION } from "../../../../protocol/Mcp.ts";
import { mirrorHeaders, REVISION_HEADER } from "../../../../protocol/McpHeaders.ts";
import { declaring } from "../../../../protocol/Modern.ts";
import type { RemoteAddress } from "../../../../protocol/RemoteAddress.ts";
import { type Address, parseAddress, quote } from "../remote/Address.ts";
import * as Http from "../remote/Http.ts";
import { holdsSignIn } from "./GrantStore.ts";
import { askIssuer } from "./Issuer.ts";

type Probe = Omit<Http.HttpRequest, "url">;

const post = (message: JsonObject, headers: Probe["headers"] = {}): Probe => ({
  method: "POST",
  headers: { ...headers, "content-type": "application/json" },
  body: JSON.stringify({ jsonrpc: "2.0", id: 0, ...message }),
});

const MODERN_LIST = {
  method: "tools/list",
  params: declaring({}, { capabilities: {}, logLevel: undefined }),
};

/** One probe for each kind of server, since some reject a foreign request before they ask for a token. */
const PROBES: ReadonlyArray<Probe> = [
  post({ method: "ping" }),
  post(MODERN_LIST, { [REVISION_HEADER]: MODERN_REVISION, ...mirrorHeaders(MODERN_LIST) }),
  // A server with only the older transport guards its stream.
  { method: "GET", headers: {} },
];

/** What the server's 401 says about where to sign in, and for what. It runs nothing there. */
export const askForChallenge = Effect.fnUntraced(function* ({
  url,
  headers,
}: Address): Effect.fn.Return<
  ReturnType<typeof extractWWWAuthenticateParams> & { readonly isRefused: boolean },
  Http.HttpError,
  Scope.Scope
> {
  const send = yield* Http.make(url);
  const accept = "application/json, text/event-stream";
  let [challenge, isRefused] = ["", false];
  for (const probe of PROBES) {
    const reply = yield* send({ ...probe, url, headers: { ...headers, ...probe.headers, accept } });
    challenge = reply.headers["www-authenticate"] ?? challenge;
    if ((isRefused = reply.statusCode === 401)) break;
  }
  const answer = new Response(null, { headers: { "www-authenticate": challenge } });
  return { ...extractWWWAuthenticateParams(answer), isRefused };
}, Effect.scoped);

const PATIENCE_SECONDS = 10;

/** Why a server that belay holds no sign-in for may need one, as a clause. It runs nothing there. */
export const signInNeed = Effect.fnUntraced(
  function* (remote: RemoteAddress & { readonly headersHelper?: string | undefined }) {
    const address = yield* parseAddress(remote, {});
    if (!address.signsIn || address.machineClient || holdsSignIn(remote)) return undefined;
    if (remote.oauth && remote.oauth.clientId) return "it has a client for signing in";
    if (remote.headersHelper !== undefined) return undefined;
    const { isRefused } = yield* Effect.mapError(askForChallenge(address), ({ reason }) => ({
      reason: quote(reason, address.secrets),
    }));
    if (isRefused) return "it asks for a sign-in";
    // With a key of its own, or in its address, it has been let in.
    if (Object.keys(remote.headers ?? {}).length > 0 || address.url.search !== "") return undefined;
    // Some servers list their tools for anybody, and ask only at a call.
    const metadata = yield* Effect.option(
      askIssuer((fetchFn) => discoverOAuthProtectedResourceMetadata(address.url, {}, fetchFn)),
    );
    return metadata._tag === "Some" ? "it offers a sign-in" : undefined;
  },
  Effect.timeoutOrElse({
    duration: `${PATIENCE_SECONDS} seconds`,
    orElse: () => Effect.fail({ reason: `no answer within ${PATIENCE_SECONDS} s` }),
  }),
  Effect.catch(({ reason }) =>
    Effect.succeed(`it could not be asked whether it needs a sign-in (${reason})`),
  ),
);
