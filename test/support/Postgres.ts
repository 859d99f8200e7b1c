import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { freePort } from "./FreePort.mjs";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;

const program = (name) => join(DEBIAN, String(Math.max(...readdirSync(DEBIAN))), "bin", name);

/** Debian's PostgreSQL, for one test. It is on loopback, or on a host of the test's own network. */
export const startPostgres = async ({ address = "127.0.0.1", enter = [] } = {}) => {
  const folder = mkdtempSync(join(tmpdir(), "belay-postgres-"));
  // It refuses to run as root.
  const isRoot = process.getuid() === 0;
  const asUser = isRoot
    ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"]
    : [];
  if (isRoot) chownSync(folder, NOBODY, NOBODY);
  const run = (how, name, ...args) => {
    const [command, ...rest] = [...enter, ...asUser, program(name), "-D", folder, ...args];
    return how(command, rest, { cwd: folder, env: { PATH: process.env.PATH }, stdio: "ignore" });
  };
  run(execFileSync, "initdb", "-U", "test", "-E", "UTF8", "-N");
  writeFileSync(
    join(folder, "pg_hba.conf"),
    "host all test samenet trust\nhost all all samenet scram-sha-256\n",
  );
  const port = await freePort();
  const url = `postgres://test:test@${address}:${port}/postgres?sslmode=disable`;
  let stop;
  const start = async () => {
    const server = run(spawn, "postgres", "-h", address, "-p", String(port), "-k", "", "-F");
    const exited = once(server, "exit");
    stop = () => (server.kill("SIGINT"), exited);
    await expect.poll(() => spawnSync(program("pg_isready"), ["-d", url]).status).toBe(0);
  };
  onTestFinished(async () => {
    await stop();
    rmSync(folder, { recursive: true });
  });
  await start();
  const sql = (statements) =>
    execFileSync(program("psql"), ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements, url], {
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  return { url, sql, start, stop: () => stop() };
};
