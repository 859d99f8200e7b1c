import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { Household } from "./Household.ts";
import { inProject } from "./Workspace.ts";

export const canSandbox =
  process.env.CI !== undefined ||
  spawnSync("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "true"]).status === 0;

const NOBODY = { uid: 65_534, gid: 65_534 };

/** Root can also try another user, if that one can reach this project. */
export const USERS = [
  ["this user", {}],
  ...(process.getuid?.() === 0 &&
  spawnSync(process.execPath, [inProject("dist/cli.cjs"), "--version"], { ...NOBODY, cwd: "/" })
    .status === 0
    ? [["another user", NOBODY]]
    : []),
];

export const KEY = "a dummy key";
export const SHELL = {
  command: process.execPath,
  args: [inProject("test/fixtures/shell-server.cjs")],
};

/** A user with a key in the home folder, and this entry as the server `s`. */
export const confine = async (
  entry,
  { user = {}, files = {}, env = {}, cwd = "./", flags = [] } = {},
) => {
  const home = new Household(
    { "~/.ssh/id": KEY, "./notes": "mine", "other/file": "theirs", ...files },
    env,
  );
  home.write("home/belay.json", {
    mcpServers: { s: typeof entry === "function" ? entry(home) : entry },
  });
  if (user.uid !== undefined) execFileSync("chown", ["-R", `${user.uid}:${user.gid}`, home.folder]);
  const client = await home.serve({ cwd: home.at(cwd), flags, ...user });
  const run = async (command) => {
    const { isError, text, error } = await client.call("s__run", { command });
    if (error) throw new Error(error.message);
    return isError ? new Error(text) : text;
  };
  return { home, client, run };
};

/** A site on loopback that says its name. */
export const site = async (name) => {
  const server = createServer((_request, response) => ((server.hits += 1), response.end(name)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(server, { hits: 0, port: server.address().port });
};

/** Commands that print a page, with no word of any proxy. */
export const FETCHERS = {
  // Its fetch may never settle if a connection is closed at once.
  node: (url) =>
    `"${process.execPath}" -e 'process.exitCode = 1; fetch(process.argv[1]).then((r) => r.text()).then((t) => { process.stdout.write(t); process.exitCode = 0 })' ${url}`,
  python: (url) =>
    `/usr/bin/python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode(), end="")' ${url}`,
};
