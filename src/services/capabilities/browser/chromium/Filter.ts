import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../../../internal/Format.ts";
import { untilListening } from "../../../../native/socket/LocalSocket.ts";
import type { Refusal } from "../Origins.ts";
import { BrowserUnavailable } from "./Executable.ts";

const MAX_CONNECTIONS = 1024;
const SILENCE_MS = 30_000;
const TLS_HANDSHAKE = 0x16;

// SOCKS 5, as far as Chromium uses it: no authentication, and CONNECT to a name.
const NO_AUTHENTICATION = Buffer.from([5, 0]);
const CONNECT_TO_NAME = Buffer.from([5, 1, 0, 3]);
const GRANTED = Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);

export interface Filter {
  /** The address for the browser's proxy setting. */
  readonly address: string;
  /** Cuts the connections that the rules no longer allow. */
  readonly review: () => void;
}

/** Calls `next` once that many bytes have come. */
const take = (socket: Socket, count: number, next: (bytes: Buffer) => void): void => {
  const bytes = count === 0 ? Buffer.alloc(0) : (socket.read(count) as Buffer | null);
  if (bytes === null) socket.once("readable", () => take(socket, count, next));
  else if (bytes.length < count) socket.destroy();
  else next(bytes);
};

/** SOCKS names no scheme, so the request is granted, and the first byte then tells http from https. */
const readOrigin = (client: Socket, next: (origin: URL, first: Buffer) => void): void => {
  const readTarget = (target: Buffer): void => {
    const name = target.subarray(0, -2).toString();
    const authority = `${name.includes(":") ? `[${name}]` : name}:${target.readUInt16BE(target.length - 2)}`;
    client.write(GRANTED);
    take(client, 1, (first) => {
      const origin = `${first[0] === TLS_HANDSHAKE ? "https" : "http"}://${authority}`;
      if (URL.canParse(origin)) next(new URL(origin), first);
      else client.destroy();
    });
  };
  take(client, 2, (greeting) =>
    take(client, greeting.readUInt8(1), () => {
      client.write(NO_AUTHENTICATION);
      take(client, 5, (request) => {
        if (!request.subarray(0, 4).equals(CONNECT_TO_NAME)) client.destroy();
        else take(client, request.readUInt8(4) + 2, readTarget);
      });
    }),
  );
};

const dial = ({ hostname, port, protocol }: URL): Socket =>
  connect({
    // Browsers take these names for this machine, and not every resolver does.
    host: /(^|\.)localhost\.?$/.test(hostname) ? "localhost" : hostname.replace(/^\[|\]$/g, ""),
    port: Number(port || (protocol === "https:" ? 443 : 80)),
    noDelay: true,
  });

/**
 * A proxy on loopback that connects only to origins that are not refused. Every kind of request
 * needs a connection, whoever makes it, and one that is cut can never pass for a page.
 */
export const holdFilter = Effect.fnUntraced(function* (
  refusal: Refusal,
): Effect.fn.Return<Filter, BrowserUnavailable, Scope.Scope> {
  const clients = new Map<Socket, URL | undefined>();
  const server = createServer({ noDelay: true }, (client) => {
    clients.set(client, undefined);
    client.on("error", () => {}).on("close", () => clients.delete(client));
    client.setTimeout(SILENCE_MS, () => client.destroy());
    readOrigin(client, (origin, first) => {
      if (refusal(origin) !== undefined) return void client.destroy();
      clients.set(client.setTimeout(0), origin);
      const upstream = dial(origin).on("error", () => client.destroy());
      client.on("close", () => upstream.destroy());
      upstream.write(first);
      client.pipe(upstream);
      upstream.pipe(client);
    });
  });
  server.maxConnections = MAX_CONNECTIONS;

  yield* Effect.acquireRelease(
    Effect.mapError(
      untilListening(server, () => server.listen(0, "127.0.0.1")),
      (error) => {
        const reason = `The filter for origins could not be started: ${describeCause(error)}`;
        return new BrowserUnavailable({ reason });
      },
    ),
    () =>
      Effect.sync(() => {
        server.close();
        for (const client of clients.keys()) client.destroy();
      }),
  );
  return {
    address: `socks5://127.0.0.1:${(server.address() as AddressInfo).port}`,
    review: () => {
      for (const [client, origin] of clients)
        if (origin !== undefined && refusal(origin) !== undefined) client.destroy();
    },
  };
});
