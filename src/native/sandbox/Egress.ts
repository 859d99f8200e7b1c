import { lookup } from "node:dns/promises";
import { EventEmitter, once } from "node:events";
import { BlockList, connect, type Socket } from "node:net";

import { pipeline } from "node:stream/promises";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { Env } from "../Platform.ts";
import { agentThrough, proxyFor } from "../socket/Proxy.ts";
import { type AllowedHost, covering, describeHost, parseHost } from "./Hosts.ts";

const MOST_REPORTED = 64;
/** Each takes two of belay's descriptors. */
export const MOST_CONNECTIONS = 256;

const rangesOf = (...ranges: ReadonlyArray<string>): BlockList => {
  const list = new BlockList();
  for (const [network = "", bits] of ranges.map((range) => range.split("/")))
    list.addSubnet(network, Number(bits), network.includes(":") ? "ipv6" : "ipv4");
  return list;
};

const OF_THIS_MACHINE = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "::/127", "fe80::/10"];
const PRIVATE = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];

/** Anyone can make a name lead to this machine, so only a name that is given in full may. */
const barredFor = (items: ReadonlyArray<AllowedHost>): BlockList => {
  if (items.some(({ pattern }) => !pattern.startsWith("*"))) return rangesOf();
  return rangesOf(
    ...OF_THIS_MACHINE,
    ...(items.every(({ pattern }) => pattern === "*") ? PRIVATE : []),
  );
};

/** A sandbox's way out. belay makes each connection, and passes its bytes on unread. */
export interface Egress {
  readonly allowed: ReadonlyArray<AllowedHost>;
  /** Whether a host is allowed, on this port or with none on any. A refusal is reported. */
  readonly admits: (host: string, port?: number) => boolean;
  /** Joins a connection from the sandbox to a host, or ends it. */
  readonly carry: (client: Socket, host: string, port: number) => void;
}

/** `variables` may name the proxy that the server would have used. */
export const make = Effect.fnUntraced(function* (
  network: ReadonlyArray<string>,
  variables: Env,
  report: (line: string) => void,
): Effect.fn.Return<Egress, never, Scope.Scope> {
  const fork = yield* FiberSet.makeRuntime();
  const allowed = network.flatMap((text) => parseHost(text) ?? []);
  const reported = new Set<string>();

  const refuse = (host: string, port: number | undefined): void => {
    const item = describeHost(host, port);
    // The server chose this text.
    if (parseHost(item) === undefined || host.includes("*")) return;
    if (reported.has(item) || reported.size >= MOST_REPORTED) return;
    reported.add(item);
    report(
      `belay: the sandbox refused ${item}. To allow it, add to its "sandbox": "network": ["${item}"]\n`,
    );
  };
  const itemsFor = (host: string, port: number | undefined): ReadonlyArray<AllowedHost> =>
    covering(allowed, host).filter(({ ports }) => port === undefined || ports.includes(port));
  const admits: Egress["admits"] = (host, port) =>
    itemsFor(host, port).length > 0 || (refuse(host, port), false);

  const dial = Effect.fnUntraced(function* (host: string, port: number) {
    const url = yield* Effect.fromNullishOr(
      URL.parse(`${port === 80 ? "http" : "https"}://${host}:${port}`),
    );
    const proxy = yield* Effect.fromResult(proxyFor(url, variables));
    if (proxy !== undefined) {
      const agent = (yield* agentThrough(
        proxy,
        new URL("https://tunnel"),
      )) as unknown as Tunnelling;
      return yield* Effect.tryPromise(() => agent.connect(new EventEmitter(), { host, port }));
    }
    const barred = barredFor(itemsFor(host, port));
    const found = yield* Effect.tryPromise(() => lookup(host, { all: true }));
    if (found.some(({ address, family }) => barred.check(address, family === 6 ? "ipv6" : "ipv4")))
      return yield* Effect.fail(refuse(host, port));
    const socket = connect({
      host,
      port,
      allowHalfOpen: true,
      noDelay: true,
      autoSelectFamily: true,
      lookup: (_host, _options, done) => done(null, found),
    });
    yield* Effect.addFinalizer(() => Effect.sync(() => socket.destroy()));
    return yield* Effect.as(
      Effect.tryPromise(() => once(socket, "connect")),
      socket,
    );
  });

  const carry: Egress["carry"] = (client, host, port) => {
    client.on("error", () => {});
    if (!admits(host, port)) return void client.resetAndDestroy();
    const join = (server: Socket): Effect.Effect<unknown, unknown> =>
      Effect.tryPromise(() =>
        Promise.all([pipeline(client, server), pipeline(server, client)]),
      ).pipe(Effect.ensuring(Effect.sync(() => server.destroy())));
    fork(
      Effect.flatMap(dial(host, port), join).pipe(
        Effect.scoped,
        // A plain close would look like an answer with nothing in it.
        Effect.onError(() => Effect.sync(() => client.destroyed || client.resetAndDestroy())),
        Effect.ignore,
      ),
    );
  };

  return { allowed, admits, carry };
});

/** What the proxies' agents have beyond Node's. */
interface Tunnelling {
  connect(request: EventEmitter, to: { host: string; port: number }): Promise<Socket>;
}
