import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";

export const hasKeyring =
  process.env.CI !== undefined || spawnSync("gnome-keyring-daemon", ["--version"]).status === 0;

/** GNOME's Secret Service on a bus of the workspace's own, which starts nothing by itself. */
export const startKeychain = async (workspace) => {
  const home = workspace.path("keyring");
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const address = `unix:path=${home}/bus`;
  const policy =
    '<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>';
  writeFileSync(
    `${home}/bus.conf`,
    `<busconfig><type>session</type><listen>${address}</listen>${policy}</busconfig>`,
  );
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    XDG_RUNTIME_DIR: home,
    DBUS_SESSION_BUS_ADDRESS: address,
  };
  const start = (command, ...args) => {
    const child = spawn(command, args, { env, stdio: ["pipe", "pipe", "ignore"] });
    const ended = once(child, "exit");
    const stop = () => (child.kill("SIGKILL"), ended);
    onTestFinished(stop);
    return { child, stop };
  };
  await once(
    start("dbus-daemon", `--config-file=${home}/bus.conf`, "--print-address").child.stdout,
    "data",
  );
  const tool = (...args) =>
    execFileSync("secret-tool", args, { env, encoding: "utf8", input: "up", stdio: "pipe" });
  const unlock = async () => {
    const daemon = start(
      "gnome-keyring-daemon",
      "--foreground",
      "--unlock",
      "--components=secrets",
    );
    daemon.child.stdin.end("a password");
    await expect.poll(() => tool("store", "--label=probe", "probe", "1")).toBe("");
    return daemon.stop;
  };
  Object.assign(workspace.env, { BELAY_KEYCHAIN: "", DBUS_SESSION_BUS_ADDRESS: address });
  return { tool, unlock, stop: await unlock() };
};
