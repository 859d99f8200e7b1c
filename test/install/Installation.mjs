import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { root } from "../../scripts/project.mjs";

// `npm run` passes on its settings, and a PATH through which the checkout's programs would be found.
// The certificates stay, since npm may need them to reach its registry.
const outside = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_|BELAY_|NODE_(?!EXTRA_CA_CERTS$)|INIT_CWD$)/.test(name),
  ),
);
const outsidePath = process.env.PATH.split(delimiter).filter(
  (path) => !path.includes("node_modules"),
);

/** Makes a repository of a folder, and gives its URL. */
export const commitAll = (cwd) => {
  const settings = ["user.name=test", "user.email=test@example.com", "commit.gpgsign=false"];
  const git = (...args) =>
    execFileSync("git", [...settings.flatMap((setting) => ["-c", setting]), ...args], { cwd });
  git("init", "--quiet");
  git("add", "--all");
  git("commit", "--quiet", "--message", "Snapshot");
  return `git+${pathToFileURL(cwd)}`;
};

/** An empty app outside the checkout, with its own belay home and global prefix, on one Node. */
export class Installation {
  constructor(folder, node = process.execPath) {
    this.app = join(folder, "app");
    this.prefix = join(folder, "prefix");
    this.config = join(folder, "belay.json");
    const bins = [join(this.app, "node_modules/.bin"), join(this.prefix, "bin"), dirname(node)];
    this.env = {
      ...outside,
      PATH: [...bins, ...outsidePath].join(delimiter),
      BELAY_HOME: join(folder, "home"),
      BELAY_CONFIG: this.config,
      npm_config_prefix: this.prefix,
      npm_config_prefer_offline: "true",
    };
    cpSync(join(root, "test/install/app"), this.app, { recursive: true });
    mkdirSync(join(this.prefix, "lib"), { recursive: true });
    this.write("package.json", { name: "app", private: true, type: "module" });
  }

  write(name, value) {
    writeFileSync(join(this.app, name), JSON.stringify(value));
  }

  spawn([command, ...args], { env, ...options } = {}) {
    return spawn(command, args, {
      cwd: this.app,
      env: { ...this.env, ...env },
      stdio: ["ignore", "pipe", "pipe"],
      timeout: 600_000,
      ...options,
    });
  }

  async attempt(line, options) {
    const child = this.spawn(line, options);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { code, stdout, stderr };
  }

  /** What a command prints. It has to succeed. */
  async run(line, options) {
    const { code, stdout, stderr } = await this.attempt(line, options);
    assert.equal(code, 0, `${line.join(" ")} ended with ${code}:\n${stdout}${stderr}`);
    return stdout.trim();
  }

  belay(...args) {
    return this.run(["belay", ...args], { timeout: 90_000 });
  }
}
