import { Socket as DatagramSocket } from "node:dgram";
import { Server } from "node:net";
import { delimiter, join } from "node:path";
import { decode, encode, RECURSION_AVAILABLE, type Answer } from "dns-packet";
import * as Effect from "effect/Effect";
import { orNothing } from "../../internal/OrNothing.ts";
import { replaceFile } from "../files/AtomicFile.ts";
import {
  fileStats,
  isOrdinaryFile,
  isPresent,
  makePrivateFolder,
  realPath,
} from "../files/Files.ts";
import { LaunchFailed } from "../process/Launch.ts";
import type { Backend } from "./Backend.ts";
import { type Egress, MOST_CONNECTIONS } from "./Egress.ts";
import { accessAt, type FileAccess } from "./FileAccess.ts";

// The sandbox has a network of its own, with nothing but loopback. belay is its name server, gives each
// allowed name an address there, and listens on those. So a program needs to know of no proxy.

const TEMPORARY = "/dev/shm";
const DEVICES = ["null", "zero", "full", "random", "urandom"].map((name) => `/dev/${name}`);
const STREAMS = { fd: "", stdin: "/0", stdout: "/1", stderr: "/2" };

const NAME_FILES = {
  hosts: "127.0.0.1 localhost\n",
  "resolv.conf": "nameserver 127.0.0.1\n",
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
};

/** Runs first in the sandbox, to make the sockets there and hand them to belay. Then it ends, and costs no memory. */
const OPEN_SOCKETS = `
const ports = process.argv.slice(1).map(Number);
let left = ports.length + 1;
function handOver() { process.send("", this, () => --left || process.exit()); }
process.on("uncaughtException", ({ code }) => {
  if (ports.length > 0) console.error("bwrap: the sandbox may not listen on its own network (" + code + ")");
  process.exit(ports.length > 0 ? 1 : 0);
});
require("dgram").createSocket("udp4").bind(53, "127.0.0.1", handOver);
for (const port of ports) require("net").createServer().listen(port, "0.0.0.0", handOver);`;

/** The usual places come first, since a project may put a folder of its own on the PATH. */
const findBubblewrap = (access: FileAccess): string | undefined =>
  ["/usr/bin", "/usr/local/bin", ...(process.env.PATH?.split(delimiter) ?? [])]
    .map((folder) => realPath(join(folder, "bwrap")))
    .find((path) => isOrdinaryFile(path) && accessAt(access.rules, path) !== "write");

const mountsFor = (
  { rules, links }: FileAccess,
  cwd: string,
  folder: string,
): ReadonlyArray<string> => {
  const isEmptied = ({ path, access }: FileAccess["rules"][number]): boolean =>
    access === "none" && fileStats(path)?.isDirectory() === true;
  const emptied = rules.filter(
    (rule, at) => isEmptied(rule) && rules.findLastIndex(({ path }) => path === rule.path) === at,
  );
  const nameFiles = Object.entries(NAME_FILES).filter(([name]) => isPresent(`/etc/${name}`));
  makePrivateFolder(folder);
  for (const [name, text] of nameFiles)
    if (!isPresent(join(folder, name))) replaceFile(join(folder, name), text);
  return [
    rules.flatMap((rule) =>
      isEmptied(rule)
        ? ["--tmpfs", rule.path]
        : [
            rule.access === "write" ? "--bind" : "--ro-bind",
            rule.access === "none" ? "/dev/null" : rule.path,
            rule.path,
          ],
    ),
    [...links].flatMap(([link, target]) => ["--symlink", target, link]),
    nameFiles.flatMap(([name]) => ["--ro-bind", join(folder, name), realPath(`/etc/${name}`)]),
    ["--dir", cwd, "--chdir", cwd, "--proc", "/proc"],
    // For another user than root, `--dev` would nest a second user namespace, which could not listen on low ports.
    ["--tmpfs", "/dev", "--tmpfs", TEMPORARY],
    DEVICES.flatMap((path) => ["--dev-bind", path, path]),
    Object.entries(STREAMS).flatMap(([name, end]) => [
      "--symlink",
      `/proc/self/fd${end}`,
      `/dev/${name}`,
    ]),
    // Or a write to a hidden place would seem to work, and be lost.
    [
      ...emptied.map(({ path }) => path),
      "/dev",
      ...(accessAt(rules, "/") === "none" ? ["/"] : []),
    ].flatMap((path) => ["--remount-ro", path]),
  ].flat();
};

const MOST_NAMES = 2 ** 16;
const NO_SUCH_NAME = 3;

/** Answers the sandbox's questions about names, and takes its connections. */
const networkOf = (egress: Egress): ((socket: unknown) => void) => {
  const addresses = new Map<string, string>();
  const names = new Map<string | undefined, string>();
  const addressOf = (name: string): string | undefined => {
    if (!egress.admits(name)) return undefined;
    const count = addresses.size;
    if (!addresses.has(name) && count < MOST_NAMES) {
      const address = `127.200.${count >> 8}.${count & 255}`;
      addresses.set(name, address);
      names.set(address, name);
    }
    return addresses.get(name);
  };
  const answer = (message: Buffer): Buffer => {
    const { id, questions: [question] = [] } = decode(message);
    const { name = "", type } = question ?? {};
    const data = name.endsWith(".arpa") ? undefined : addressOf(name.toLowerCase());
    const answers: Array<Answer> =
      data !== undefined && type === "A" ? [{ type, name, data, ttl: 60 }] : [];
    const flags = RECURSION_AVAILABLE | (data === undefined ? NO_SUCH_NAME : 0);
    return encode({ type: "response", id, flags, questions: question ? [question] : [], answers });
  };

  return (socket) => {
    if (socket instanceof DatagramSocket)
      socket.on("message", (message, { port, address }) =>
        orNothing(() => socket.send(answer(message), port, address)),
      );
    if (!(socket instanceof Server)) return;
    Object.assign(socket, { allowHalfOpen: true, noDelay: true, maxConnections: MOST_CONNECTIONS });
    socket.on("connection", (client) => {
      const { localAddress = "", localPort = 0 } = client;
      const isLocalhost =
        localAddress === "127.0.0.1" &&
        egress.allowed.some(
          ({ pattern, ports }) => pattern === "localhost" && ports.includes(localPort),
        );
      egress.carry(
        client,
        names.get(localAddress) ?? (isLocalhost ? "localhost" : localAddress),
        localPort,
      );
    });
  };
};

export const bubblewrap: Backend = Effect.fnUntraced(function* ({
  access,
  cwd,
  egress,
  folder,
  isInstalling,
}) {
  const command = findBubblewrap(access);
  if (command === undefined)
    return yield* new LaunchFailed({
      problem: "its sandbox needs bubblewrap, which is not installed",
      advice: 'Install the package "bubblewrap"',
    });
  const mounts = yield* Effect.try({
    try: () => mountsFor(access, cwd, folder),
    catch: () =>
      new LaunchFailed({
        problem: `its sandbox needs files in ${folder}, which cannot be written`,
      }),
  });
  const serve = networkOf(egress);
  const sockets: Array<Server | DatagramSocket> = [];
  let isClosed = false;
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      isClosed = true;
      for (const socket of sockets) socket.close();
    }),
  );
  const ports = [...new Set(egress.allowed.flatMap((host) => host.ports))].join(" ");
  return {
    command,
    // It stays in belay's process group, with no parent to die with, so that a server gets its time to end.
    args: [
      ...["user", "ipc", "pid", "net", "uts", "cgroup-try"].map((kind) => `--unshare-${kind}`),
      ..."--cap-drop ALL --cap-add CAP_NET_BIND_SERVICE".split(" "),
      ...(isInstalling ? ["--tmpfs", "/tmp"] : []),
      ...mounts,
      "--",
    ],
    variables: { TMPDIR: TEMPORARY },
    prelude: {
      line: `(cd / && exec "$SANDBOX_NODE" -e "$SANDBOX_SCRIPT" ${ports} </dev/null) || exit
exec 4>&-; unset NODE_CHANNEL_FD NODE_CHANNEL_SERIALIZATION_MODE SANDBOX_NODE SANDBOX_SCRIPT`,
      variables: { SANDBOX_NODE: process.execPath, SANDBOX_SCRIPT: OPEN_SOCKETS },
    },
    onSocket: (socket) => {
      socket.on("error", () => {});
      if (isClosed) return void socket.close();
      sockets.push(socket);
      serve(socket);
    },
  };
});
