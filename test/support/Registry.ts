import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { onTestFinished } from "vitest";
import { RawClient } from "./RawClient.ts";
import { inProject, Workspace } from "./Workspace.ts";

export const PACKAGE = "@test/packaged";

/** Writes the package's files into a folder. */
export const writePackage = (folder, version, manifest = {}) => {
  const whole = { name: PACKAGE, version, bin: { "packaged-mcp": "main.cjs" }, ...manifest };
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/package.json`, JSON.stringify(whole));
  copyFileSync(inProject("test/fixtures/packaged-server.cjs"), `${folder}/main.cjs`);
  chmodSync(`${folder}/main.cjs`, 0o755);
  return whole;
};

/** A workspace with its own home folder, whose launchers use an npm registry on loopback. */
export class RegistryWorkspace extends Workspace {
  downloads = 0;
  #versions = {};
  #tarballs = new Map();

  static async open(path = []) {
    const workspace = new RegistryWorkspace();
    const server = createServer((request, response) => workspace.#answer(request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    workspace.url = `http://127.0.0.1:${server.address().port}`;
    const { BELAY_HOME, BELAY_CONFIG, TMPDIR, PATH } = workspace.env;
    workspace.env = {
      BELAY_HOME,
      BELAY_CONFIG,
      TMPDIR,
      HOME: workspace.path("user"),
      PATH: [...path, dirname(process.execPath), PATH].join(":"),
    };
    for (const name of ["user", "project"]) mkdirSync(workspace.path(name));
    workspace.setNpmrc("");
    return workspace;
  }

  setNpmrc(lines) {
    const own = `registry=${this.url}\nupdate-notifier=false\naudit=false\nfetch-retries=0\n`;
    writeFileSync(this.path("user/.npmrc"), own + lines);
  }

  publish(version, manifest) {
    const folder = this.path(`published/${version}`);
    const whole = writePackage(`${folder}/package`, version, manifest);
    const tarball = execFileSync("tar", ["-cz", "-C", folder, "package"]);
    const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
    const dist = { tarball: `${this.url}/${PACKAGE}/-/packaged-${version}.tgz`, integrity };
    this.#versions[version] = { ...whole, dist };
    this.#tarballs.set(new URL(dist.tarball).pathname, tarball);
    return this;
  }

  #answer({ url }, response) {
    if (this.#tarballs.has(url)) return (this.downloads++, response.end(this.#tarballs.get(url)));
    if (decodeURIComponent(url) !== `/${PACKAGE}`) return response.writeHead(404).end("{}");
    const versions = Object.keys(this.#versions);
    const time = Object.fromEntries(versions.map((version) => [version, "2020-01-01T00:00:00Z"]));
    const tags = { latest: versions.at(-1) };
    return response
      .setHeader("content-type", "application/json")
      .end(JSON.stringify({ name: PACKAGE, "dist-tags": tags, versions: this.#versions, time }));
  }

  /** Makes this command line the server `p`, with all of the client's variables. */
  use(command, ...args) {
    this.line = { command, args };
    return this.configure({ mcpServers: { p: { command, args, inheritEnv: true } } });
  }

  /** Starts a session through belay, and gives what the server says of its start. It stays open. */
  async throughBelay(cwd = this.path("project")) {
    const client = await this.serve({ cwd });
    return { client, ...(await describe(client, "p__describe")) };
  }

  async directly(cwd = this.path("project")) {
    const client = new RawClient(this.spawn(this.line.args, { command: [this.line.command], cwd }));
    await client.request("initialize", { protocolVersion: "2025-11-25" });
    const described = await describe(client, "describe");
    client.child.stdin.end();
    await client.child.ended;
    return described;
  }
}

const describe = async (client, name) => {
  const { result } = await client.request("tools/call", { name });
  if (result.isError) throw new Error(result.content[0].text);
  return result.structuredContent;
};

export const hasNoLauncher = ({ parent }) => parent.includes("cli.cjs serve");

/** What has to be the same with and without belay. A shell sets `_`, `SHLVL` and `PWD` as it goes. */
export const howStarted = ({ version, file, args, cwd, env }) => {
  const { _, SHLVL: _level, PWD: _folder, BELAY_SERVING: _lineage, ...variables } = env;
  return { version, file, args, cwd, variables };
};
