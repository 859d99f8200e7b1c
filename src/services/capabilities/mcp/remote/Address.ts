import { unescape } from "node:querystring";
import * as Effect from "effect/Effect";
import { redact, type Secrets } from "../../../../native/process/Tail.ts";
import { basicAuthorization, hasUserInfo, isWebUrl } from "../../../../native/socket/WebAddress.ts";
import { IMPLEMENTATION } from "../../../../protocol/Mcp.ts";
import {
  accountOf,
  machineClientOf,
  type OAuthClient,
  type RemoteAddress,
} from "../../../../protocol/RemoteAddress.ts";
import { Unreachable } from "./Http.ts";

/** A path segment shorter than this is taken for a word, not a key. */
const SHORTEST_KEY_IN_PATH = 16;
const LONGEST_QUOTE = 400;

export interface Address {
  /** The URL without its user and password, which are in `headers`. */
  readonly url: URL;
  /** Header names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** False where OAuth is turned off, or the entry brings an authorization of its own. */
  readonly signsIn: boolean;
  /** Which of the sign-ins to this URL is meant. */
  readonly account: string | undefined;
  readonly machineClient: OAuthClient | undefined;
  readonly secrets: Secrets;
}

/** Every part of an address that may be a key, as a server might quote it. */
const secretsOf = (url: URL, headers: Address["headers"]): Secrets => {
  const inUrl = [
    url.username,
    url.password,
    ...url.pathname.split("/").filter((part) => part.length >= SHORTEST_KEY_IN_PATH),
    ...url.search
      .slice(1)
      .split("&")
      .map((pair) => pair.slice(pair.indexOf("=") + 1)),
  ].flatMap((part) => [part, unescape(part)]);
  // `redact` takes each line of a value as a secret of its own.
  const inHeaders = Object.entries(headers).map(([name, value]) => [
    `headers.${name}`,
    `${value}\n${value.replace(/^\S+ +/, "")}`,
  ]);
  return { ...Object.fromEntries(inHeaders), "url.secret": inUrl.join("\n") };
};

export const parseAddress = (
  address: RemoteAddress,
  secrets: Secrets,
): Effect.Effect<Address, Unreachable> => {
  const url = URL.parse(address.url);
  if (url === null || !isWebUrl(url))
    return new Unreachable({ reason: 'its "url" is not an http:// or https:// address' });
  const headers: Record<string, string> = {};
  if (hasUserInfo(url)) headers.authorization = basicAuthorization(url);
  for (const [name, value] of Object.entries(address.headers ?? {}))
    headers[name.toLowerCase()] = value.trim();
  const found = secretsOf(url, headers);
  url.username = url.password = url.hash = "";
  return Effect.succeed({
    url,
    headers: { "user-agent": `${IMPLEMENTATION.name}/${IMPLEMENTATION.version}`, ...headers },
    signsIn: address.oauth !== false && headers.authorization === undefined,
    account: accountOf(address),
    machineClient: machineClientOf(address),
    secrets: {
      "oauth.clientSecret": machineClientOf(address)?.clientSecret ?? "",
      ...secrets,
      ...found,
    },
  });
};

/** A server's words as one short line. Redacts before it cuts, so that no half of a secret is left. */
export const quote = (text: string, secrets: Secrets): string =>
  redact(text, secrets).replace(/\s+/g, " ").trim().slice(0, LONGEST_QUOTE);
