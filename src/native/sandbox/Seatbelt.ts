import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { orNothing } from "../../internal/OrNothing.ts";
import { realPath } from "../files/Files.ts";
import { LaunchFailed } from "../process/Launch.ts";
import type { Backend } from "./Backend.ts";
import { type Egress, MOST_CONNECTIONS } from "./Egress.ts";
import type { Rule } from "./FileAccess.ts";
import { isLoopbackName } from "./Hosts.ts";

// For macOS, where it has not been run. A process there has no network of its own, so it is given a proxy.

const BASE = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))`;

const VERBS = {
  none: ["deny file-read* file-write*"],
  read: ["allow file-read*", "deny file-write*"],
  write: ["allow file-read* file-write*"],
};

/** Paths go in as parameters, so that none is ever read as part of the profile. */
export const profileOf = (
  rules: ReadonlyArray<Rule>,
  ports: ReadonlyArray<number>,
): ReadonlyArray<string> => {
  const lines = [
    BASE,
    ...rules.flatMap(({ access }, at) => [
      ...VERBS[access].map((verb) => `(${verb} (subpath (param "P${at}")))`),
      `(deny file-write-unlink (literal (param "P${at}")))`,
    ]),
    ...ports.map((port) => `(allow network-outbound (remote tcp "localhost:${port}"))`),
  ];
  return [...rules.flatMap(({ path }, at) => ["-D", `P${at}=${path}`]), "-p", lines.join("\n")];
};

const LONGEST_HEAD = 64 * 1024;
const refusal = (status: string): string =>
  `HTTP/1.1 ${status}\r\nproxy-authenticate: Basic\r\nconnection: close\r\ncontent-length: 0\r\n\r\n`;

/** Reads only a connection's first request. Whatever follows goes to the same host. */
const takeRequest = (client: Socket, egress: Egress, credentials: string): void => {
  let read = "";
  const onData = (chunk: Buffer): void => {
    read += chunk.toString("latin1");
    const end = read.indexOf("\r\n\r\n");
    if (end === -1 && read.length > LONGEST_HEAD) client.destroy();
    if (end === -1) return;
    client.off("data", onData).pause();
    const [first = "", ...headers] = read.slice(0, end).split("\r\n");
    const [method, target = "", version] = first.split(" ");
    const url = URL.parse(method === "CONNECT" ? `http://${target}` : target);
    const port = Number(url?.port || 80);
    if (
      !headers.some(
        (line) => /^proxy-authorization: *basic +(\S+)/i.exec(line)?.[1] === credentials,
      )
    )
      return void client.end(refusal("407 Proxy Authentication Required"));
    if (url === null || !egress.admits(url.hostname, port))
      return void client.end(refusal("403 Forbidden"));
    const kept = headers.filter((line) => !/^(proxy-[\w-]+|connection):/i.test(line));
    const head = [
      `${method} ${url.pathname}${url.search} ${version}`,
      ...kept,
      "connection: close",
      "",
      "",
    ];
    if (method === "CONNECT") client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.unshift(
      Buffer.from((method === "CONNECT" ? "" : head.join("\r\n")) + read.slice(end + 4), "latin1"),
    );
    egress.carry(client, url.hostname, port);
  };
  client.on("error", () => {}).on("data", onData);
};

/** An HTTP proxy on loopback, which other users could reach too, and so has a password. */
export const openProxy = Effect.fnUntraced(function* (egress: Egress) {
  const password = randomBytes(16).toString("hex");
  const server = yield* Effect.acquireRelease(
    Effect.sync(() =>
      createServer({ allowHalfOpen: true }, (client) =>
        takeRequest(client, egress, btoa(`belay:${password}`)),
      ),
    ),
    (own) => Effect.sync(() => own.close()),
  );
  server.maxConnections = MOST_CONNECTIONS;
  yield* Effect.tryPromise({
    try: () => once(server.listen(0, "127.0.0.1"), "listening"),
    catch: () => new LaunchFailed({ problem: "its sandbox's proxy cannot listen on loopback" }),
  });
  return new URL(`http://belay:${password}@127.0.0.1:${(server.address() as AddressInfo).port}`);
});

export const seatbelt: Backend = Effect.fnUntraced(function* ({ access, cwd, egress }) {
  const proxy = yield* openProxy(egress);
  const temporary = yield* Effect.acquireRelease(
    Effect.try({
      try: () => realPath(mkdtempSync(join(tmpdir(), "belay-sandbox-"))),
      catch: () => new LaunchFailed({ problem: "its sandbox's temporary folder cannot be made" }),
    }),
    (path) => Effect.sync(() => orNothing(() => rmSync(path, { recursive: true }))),
  );
  const local = egress.allowed
    .filter(({ pattern }) => isLoopbackName(pattern))
    .flatMap(({ ports }) => ports);
  const proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(
    (name): [string, string] => [name, proxy.href],
  );
  return {
    command: "/usr/bin/sandbox-exec",
    args: profileOf(
      [...access.rules, { path: temporary, access: "write" }],
      [Number(proxy.port), ...local],
    ),
    variables: { ...Object.fromEntries(proxies), NODE_USE_ENV_PROXY: "1", TMPDIR: temporary },
    prelude: {
      line: 'cd "$SANDBOX_CWD" || exit; unset SANDBOX_CWD',
      variables: { SANDBOX_CWD: cwd },
    },
  };
});
