import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as Effect from "effect/Effect";
import { sha256 } from "../../../internal/Digest.ts";
import { orNothing } from "../../../internal/OrNothing.ts";
import { makePrivateFolder, realPath } from "../../../native/files/Files.ts";
import { foldersAbove, isWithin } from "../../../native/files/Links.ts";
import { userFolders } from "../../../native/files/UserFolders.ts";
import type { Launch } from "../../../native/process/Launch.ts";
import { type OwnedProcess, Processes } from "../../../native/process/Processes.ts";
import type { Grants, Rule } from "../../../native/sandbox/FileAccess.ts";
import { installationOf } from "../../../native/sandbox/Installation.ts";
import { spawnConfined } from "../../../native/sandbox/Sandbox.ts";
import { socketFolderPath } from "../../../native/socket/SocketRegistry.ts";
import { under } from "../../config/Credentials.ts";
import { isAmbient } from "../../config/OrdinaryVariables.ts";
import type { SandboxOptions } from "../../config/SandboxConfig.ts";
import { LAUNCHERS } from "./launchers/Launchers.ts";
import { PROBE_NAME, withoutLauncher } from "./launchers/Resolver.ts";

// From a server's `sandbox` to what it may reach, while its package is installed and while it runs.

const CERTIFICATES = /^(NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE)$/;
const FOR_LAUNCHERS = /^(npm_config_|pnpm_config_|UV_|BUN_|COREPACK_)/i;

const isCredential = (name: string, value: string): boolean =>
  /:\/\/[^/\s]*@/.test(value) || /auth$/i.test(name) || under(name, value).length > 0;

/** Through these a process could act as the user, outside its sandbox. */
const sessionSockets = (): ReadonlyArray<string> => {
  const { XDG_RUNTIME_DIR, SSH_AUTH_SOCK, DBUS_SESSION_BUS_ADDRESS = "" } = process.env;
  const bus = /path=([^,;]+)/.exec(DBUS_SESSION_BUS_ADDRESS)?.[1];
  const usual = [
    "/run/user",
    "/run/dbus",
    "/run/systemd/private",
    "/run/docker.sock",
    "/tmp/.X11-unix",
  ];
  return [...usual, ...[XDG_RUNTIME_DIR, SSH_AUTH_SOCK, bus].flatMap((path) => path ?? [])];
};

const grantsFor = (
  launch: Launch,
  sandbox: SandboxOptions,
  companions: ReadonlyArray<string>,
): Grants => {
  const { cwd, env } = launch;
  const home = homedir();
  const full = (paths: ReadonlyArray<string> = []): ReadonlyArray<string> =>
    paths.map((path) => resolve(cwd, path));
  // Some clients start their servers in the home folder, or in the root.
  const working = isWithin(realPath(cwd), realPath(home)) ? [] : [cwd];
  const write = full(sandbox.write ?? working);
  const folders = userFolders();
  const own = [folders.config, folders.cache, folders.state, socketFolderPath(folders.state)];
  // Or the server could make one of them.
  for (const folder of own) orNothing(() => makePrivateFolder(folder));
  const surroundings = { home: realPath(home), writable: write.map(realPath) };
  const others = [process.execPath, ...companions].map((command) => ({
    ...launch,
    command,
    args: [],
  }));
  return {
    home,
    project: cwd,
    read: [...working, ...full(sandbox.read)],
    write,
    installation: [
      ...[launch, ...others].flatMap((each) => installationOf(each, surroundings)),
      ...full(
        Object.entries(env).flatMap(([name, path]) =>
          CERTIFICATES.test(name) && path ? path : [],
        ),
      ),
    ],
    denyRead: [...full(sandbox.denyRead), ...sessionSockets()],
    denyWrite: [...full(sandbox.denyWrite), dirname(fileURLToPath(import.meta.resolve("#page")))],
    guarded: [...own, ...full(sandbox.guarded)],
    referred: sandbox.referred ?? [],
    exempt: [],
  };
};

/** The user's own caches are hidden, and one that a server could write would infect all others. */
const cachesIn = (folder: string): Launch["env"] =>
  Object.fromEntries(
    [
      "npm_config_cache",
      "UV_CACHE_DIR",
      "BUN_INSTALL_CACHE_DIR",
      "XDG_CACHE_HOME",
      "XDG_DATA_HOME",
      "XDG_STATE_HOME",
    ].map((name) => [name, join(folder, name.toLowerCase())]),
  );

/** The registries that the user's hidden `.npmrc` names, as variables. Its tokens stay behind. */
const registriesOf = (home: string): Launch["env"] => {
  const text = orNothing(() => readFileSync(join(home, ".npmrc"), "utf8")) ?? "";
  const lines = text.matchAll(
    /^[ \t]*((?:@[\w.-]+:)?registry)[ \t]*=[ \t]*(https?:\/\/[^\s@$]+)[ \t\r]*$/gm,
  );
  return Object.fromEntries(
    [...lines].flatMap(([, key, url = ""]) =>
      ["npm", "pnpm"].map((tool) => [`${tool}_config_${key}`, url]),
    ),
  );
};

const registryHosts = ({ command, args, env }: Launch): ReadonlyArray<string> => {
  const named = Object.entries(env).flatMap(([name, value]) =>
    /(registry|index(_url)?)$/i.test(name) ? value : [],
  );
  const flagged = args.join(" ").matchAll(/--(?:registry|(?:default-)?index(?:-url)?)[= ](\S+)/g);
  return [
    ...(basename(command) === "uvx" ? ["pypi.org", "*.pythonhosted.org"] : ["*.npmjs.org"]),
    ...[...named, ...Array.from(flagged, ([, url = ""]) => url)].flatMap(
      (url) => URL.parse(url)?.host ?? [],
    ),
  ];
};

/**
 * Starts a server in its sandbox. A package is first installed in another, which reaches its registry
 * but has none of the server's folders and secrets, so that no code has both.
 */
export const startSandboxed = Effect.fnUntraced(function* (
  launch: Launch,
  sandbox: SandboxOptions,
) {
  const { network = [] } = sandbox;
  const name = basename(launch.command);
  const isLauncher = Object.hasOwn(LAUNCHERS, name);
  const folder = join(userFolders().cache, "sandboxes");
  const grants = grantsFor(
    launch,
    sandbox,
    isLauncher ? [name === "uvx" ? "python3" : "node"] : [],
  );
  const early: Array<string> = [];
  let log = (line: string): unknown => early.push(line);
  const common = { folder, report: (line: string) => log(line) };
  const start = (started: Launch, changes: Partial<Grants> = {}) =>
    Effect.tap(
      spawnConfined(started, { ...common, network, grants: { ...grants, ...changes } }),
      ({ stderr }) =>
        Effect.sync(() => {
          log = (line) => stderr.push(Buffer.from(line));
          early.forEach(log);
        }),
    );
  if (!isLauncher) return { server: yield* start(launch), launcher: undefined };

  const own = join(folder, sha256(JSON.stringify([launch.command, launch.args])).slice(0, 32));
  const [packages, fallback] = [join(own, "packages"), join(own, "fallback")];
  const temporary = join(packages, "temporary");
  for (const each of [temporary, fallback]) orNothing(() => makePrivateFolder(each));
  const pythons = launch.env.UV_PYTHON_INSTALL_DIR ?? join(grants.home, ".local/share/uv/python");
  const settings = name === "uvx" ? { UV_PYTHON_INSTALL_DIR: pythons } : registriesOf(grants.home);
  // By these a project's own copy wins.
  const copies = foldersAbove(launch.cwd).flatMap((above) =>
    ["package.json", "node_modules"].map((each) => join(above, each)),
  );
  const installation = [
    ...grants.installation,
    ...(name === "uvx" ? [pythons] : copies.filter((path) => realPath(path) === path)),
  ];

  const harmless = Object.entries(launch.env).filter(
    ([key, value]) => isAmbient(key) || (FOR_LAUNCHERS.test(key) && !isCredential(key, value)),
  );
  const installing = {
    ...launch,
    env: { ...settings, ...Object.fromEntries(harmless), ...cachesIn(packages) },
  };
  const exempt: ReadonlyArray<Rule> = [
    { path: packages, access: "write" },
    { path: join(own, PROBE_NAME), access: "read" },
  ];
  const whileInstalling = {
    ...common,
    temporary,
    network: [...network, ...registryHosts(installing)],
    grants: {
      ...grants,
      installation,
      exempt,
      write: [],
      read: grants.read.filter((path) => basename(path) === ".npmrc"),
    },
  };
  let installer = undefined as OwnedProcess | undefined;
  const direct = yield* Effect.updateService(
    withoutLauncher(installing, own),
    Processes,
    (processes) => ({
      spawn: (probing: Launch) =>
        spawnConfined(probing, whileInstalling).pipe(
          Effect.tap((started) => Effect.sync(() => (installer = started))),
          Effect.provideService(Processes, processes),
        ),
    }),
  );

  const words = direct === undefined ? installer?.stderr.text({}) : undefined;
  if (words) log(`belay: its package could not be installed apart:\n${words}\n`);

  const added = Object.entries(direct?.env ?? {}).filter(
    ([key, value]) => installing.env[key] !== value,
  );
  const server = yield* direct === undefined
    ? start(
        { ...launch, env: { ...settings, ...launch.env, ...cachesIn(fallback) } },
        { installation, exempt: [{ path: fallback, access: "write" }] },
      )
    : start(
        { ...direct, env: { ...launch.env, ...Object.fromEntries(added) } },
        { installation, exempt: [{ path: packages, access: "read" }] },
      );
  return { server, launcher: { name, program: direct?.command ?? null } };
});
