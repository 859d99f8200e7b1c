import { setMaxListeners } from "node:events";
import type { Agent, ClientRequest } from "node:http";
import { BlockList, isIP } from "node:net";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import type { Env } from "../Platform.ts";
import { isLoopback } from "./WebAddress.ts";

const isSecure = ({ protocol }: URL): boolean => protocol === "https:" || protocol === "wss:";

/** The first of these variables that is set, in either case. */
const firstSet = (variables: Env, ...names: ReadonlyArray<string>): string | undefined =>
  names.flatMap((name) => [name.toLowerCase(), name]).find((name) => variables[name]?.trim());

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

const isInRange = (host: string, [network = "", bits]: ReadonlyArray<string>): boolean =>
  Result.try(() => {
    const range = new BlockList();
    range.addSubnet(network, Number(bits), familyOf(network));
    return range.check(host, familyOf(host));
  }).pipe(Result.getOrElse(() => false));

/** One item of `NO_PROXY`: `*`, a domain with all below it, an address or a range, and perhaps a port. */
const exempts = (item: string, url: URL): boolean => {
  const host = url.hostname.replace(/^\[|\]$|\.$/g, "");
  if (item.includes("/")) return isInRange(host, item.split("/"));
  const [, written = item, port] = isIP(item) ? [] : (/^\[?(.*?)\]?(?::(\d+))?$/.exec(item) ?? []);
  if (port !== undefined && port !== (url.port || (isSecure(url) ? "443" : "80"))) return false;
  const domain = written.replace(/^\*?\.|\.$/g, "");
  return domain === "*" || host === domain || host.endsWith(`.${domain}`);
};

/** The proxy that these variables name for an address, if any. Fails with why it cannot be used. */
export const proxyFor = (url: URL, variables: Env): Result.Result<URL | undefined, string> => {
  // The MCP clients, unlike curl, also use HTTP_PROXY for TLS.
  const name = isSecure(url)
    ? firstSet(variables, "HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY")
    : firstSet(variables, "HTTP_PROXY", "ALL_PROXY");
  const exemptions = variables[firstSet(variables, "NO_PROXY") ?? ""]?.toLowerCase() ?? "";
  const isOwn = isLoopback(url) || /^(0\.0\.0\.0|\[::\]|.+\.localhost)$/.test(url.hostname);
  if (name === undefined || isOwn) return Result.succeed(undefined);
  if (exemptions.match(/[^\s,]+/g)?.some((item) => exempts(item, url)))
    return Result.succeed(undefined);
  const written = variables[name]?.trim() ?? "";
  const proxy = URL.parse(written.includes("://") ? written : `http://${written}`);
  return proxy !== null && /^(https?|socks(4a?|5h?)?):$/.test(proxy.protocol)
    ? Result.succeed(proxy)
    : Result.fail(`${name} is not the http://, https:// or socks5:// address of a proxy`);
};

/** A proxy's address without its user and password. */
export const describeProxy = ({ protocol, host }: URL): string => `the proxy ${protocol}//${host}`;

interface Options {
  readonly keepAlive?: boolean;
  readonly keepAliveMsecs?: number;
  /** The certificate authorities to trust, for a proxy that uses TLS itself. */
  readonly ca?: Array<string>;
}

/** Connects through `proxy` until the scope closes. All but plain HTTP goes through a tunnel. */
export const agentThrough = Effect.fnUntraced(function* (
  proxy: URL,
  target: URL,
  options: Options = {},
): Effect.fn.Return<Agent, never, Scope.Scope> {
  // An agent does not count a socket as its own while it waits for the proxy's answer.
  const signal = yield* Effect.abortSignal;
  setMaxListeners(0, signal);
  const all = { ...options, signal };
  const load = async (): Promise<Agent> => {
    if (proxy.protocol.startsWith("socks"))
      return new (await import("socks-proxy-agent")).SocksProxyAgent(proxy, options);
    return target.protocol === "http:"
      ? new (await import("http-proxy-agent")).HttpProxyAgent(proxy, all)
      : new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, all);
  };
  return yield* Effect.acquireRelease(Effect.promise(load), (agent) =>
    Effect.sync(() => agent.destroy()),
  );
});

/** Reports a proxy's refusal to tunnel, which the agent would present as the server's answer. */
export const onTunnelRefused = (request: ClientRequest, refused: (why: string) => void): void =>
  void request.on("proxyConnect", (answer: { statusCode?: number; statusText?: string }) => {
    // For plain HTTP there is no tunnel, and so no status.
    if ((answer.statusCode ?? 200) !== 200)
      refused(`it answered ${answer.statusCode} ${answer.statusText}`.trim());
  });
