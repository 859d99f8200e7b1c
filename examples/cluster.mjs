// A database and two nodes on this machine, until Ctrl+C: node examples/cluster.mjs
// It needs PostgreSQL's programs on the PATH, or where Debian puts them, and keeps nothing.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  chmodSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;
const cli = fileURLToPath(new URL("../cli.cjs", import.meta.resolve("belay-runtime")));
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN) : [];
const PATH = [process.env.PATH, ...versions.map((version) => join(DEBIAN, version, "bin"))].join(
  delimiter,
);
const [password, token, secret] = [1, 2, 3].map(() => randomBytes(24).toString("hex"));

const folder = mkdtempSync(join(tmpdir(), "belay-cluster-"));
const children = [];
const start = (command, args, options) => {
  // Detached, so that Ctrl+C reaches only this script, which ends the nodes before their database.
  const child = spawn(command, args, { ...options, detached: true });
  children.unshift({ child, exited: once(child, "exit") });
  return child;
};
const stopped = Promise.race(
  ["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => once(process, signal)),
);

try {
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const home = join(folder, "postgres");
  mkdirSync(home, { mode: 0o700 });
  chmodSync(folder, 0o711);
  if (user.uid) chownSync(home, NOBODY, NOBODY);
  writeFileSync(join(home, "password"), password);
  const asDatabase = { ...user, cwd: home, env: { PATH }, stdio: "ignore" };
  execFileSync(
    "initdb",
    ["-D", "data", "-U", "belay", "-A", "scram-sha-256", "--pwfile", "password"],
    asDatabase,
  );
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const port = String(probe.address().port);
  await once(probe.close(), "close");
  const postgres = start(
    "postgres",
    ["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""],
    asDatabase,
  );
  while (
    postgres.exitCode === null &&
    spawnSync("pg_isready", ["-h", "127.0.0.1", "-p", port], asDatabase).status !== 0
  )
    await sleep(100);

  for (const name of ["first", "second"]) {
    const env = {
      ...process.env,
      PGPASSWORD: password,
      BELAY_CLUSTER_SECRET: secret,
      BELAY_TOKEN: token,
      BELAY_HOME: join(folder, name),
    };
    const flags = [
      "--http",
      "--json",
      "--port",
      "0",
      "--config",
      join(import.meta.dirname, "belay.json"),
    ];
    const node = start(
      process.execPath,
      [cli, "serve", ...flags, "--cluster", `postgres://belay@127.0.0.1:${port}/postgres`],
      { env, stdio: ["ignore", "pipe", "inherit"] },
    );
    const [printed] = await Promise.race([once(node.stdout, "data"), children[0].exited]);
    console.log(`The ${name} node: ${JSON.parse(printed).url}`);
  }
  console.log(`Either takes any session, with this token: ${token}`);
  await stopped;
} finally {
  for (const { child, exited } of children) await (child.kill("SIGINT"), exited);
  rmSync(folder, { recursive: true });
}
