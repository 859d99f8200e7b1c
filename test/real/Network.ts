import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { onTestFinished } from "vitest";

/** No host has it, so what is sent there vanishes with no error. */
const NOWHERE = "02:00:00:00:00:00";

const ip = ({ enter }, ...lines) => {
  const [command, ...args] = [...enter, "ip", "-batch", "-"];
  execFileSync(command, args, { input: lines.join("\n") });
};

/** It lasts as long as a process of the test's, and so do its links. */
const namespace = async () => {
  const holder = spawn("unshare", ["--net", "sh", "-c", "echo; exec cat"]);
  const ended = once(holder, "exit");
  onTestFinished(() => (holder.kill(), ended));
  await Promise.race([
    once(holder.stdout, "data"),
    ended.then(() =>
      Promise.reject(new Error("This test makes network namespaces, and needs root.")),
    ),
  ]);
  return { pid: holder.pid, enter: ["nsenter", `--target=${holder.pid}`, "--net"] };
};

/** Hosts in network namespaces, on a bridge that only they and this machine are on. */
export const startNetwork = async () => {
  // The range that is set aside for testing networks.
  const subnet = randomInt(256);
  const hub = await namespace();
  ip(hub, "link add name switch type bridge", "link set switch up");
  const hosts = [];
  const plug = (host, device) => {
    const number = hosts.push(host);
    host.address = `198.18.${subnet}.${number}`;
    ip(
      host,
      `link add name ${device} type veth peer name port${number} netns ${hub.pid}`,
      `address add ${host.address}/24 dev ${device}`,
      `link set ${device} up`,
    );
    ip(hub, `link set port${number} master switch up`);
    return host;
  };
  plug({ enter: [] }, `belay${hub.pid}`);

  return {
    addHost: async () => {
      const host = await namespace();
      ip(host, "link set lo up");
      return plug(host, "eth0");
    },
    /** Drops all between a host and others, both ways: by default all but this machine. Gives the function that mends it. */
    cut: (host, others = hosts.slice(1).filter((other) => other !== host)) => {
      const bothWays = (line) =>
        others.forEach((other) => (ip(host, line(other)), ip(other, line(host))));
      bothWays(
        ({ address }) => `neighbour replace ${address} dev eth0 lladdr ${NOWHERE} nud permanent`,
      );
      return () => bothWays(({ address }) => `neighbour delete ${address} dev eth0`);
    },
  };
};
