import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { condaBin } from "./install.mjs";

const NOBODY = 65534;

export const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
};

/** A PostgreSQL of the test's own, on loopback. */
export const startPostgres = async () => {
  const folder = mkdtempSync(join(tmpdir(), "belay-postgres-"));
  // It refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(folder, NOBODY, NOBODY);
  const options = { ...user, cwd: folder, env: {}, stdio: ["ignore", "ignore", "pipe"] };
  execFileSync(condaBin("initdb"), ["-D", folder, "-U", "test", "-E", "UTF8", "-N"], options);
  const port = await freePort();
  const args = ["-D", folder, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-F"];
  const url = `postgres://test:test@127.0.0.1:${port}/postgres?sslmode=disable`;
  let stop;
  const start = async () => {
    const server = spawn(condaBin("postgres"), args, { ...options, stdio: "ignore" });
    const exited = once(server, "exit");
    stop = () => (server.kill("SIGINT"), exited);
    await expect.poll(() => spawnSync(condaBin("pg_isready"), ["-d", url]).status).toBe(0);
  };
  onTestFinished(async () => {
    await stop();
    rmSync(folder, { recursive: true });
  });
  await start();
  const sql = (statements) =>
    execFileSync(condaBin("psql"), ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements, url], {
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  return { url, sql, start, stop: () => stop() };
};
