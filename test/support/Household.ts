import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parse } from "jsonc-parser";
import { loadConfig } from "../../src/services/config/Config.ts";
import { isWindows, Workspace } from "./Workspace.ts";

/** A user with a home folder (`user/`), a project (`my projé/`) and no variables but those given. */
export class Household extends Workspace {
  project = this.path("my projé");

  constructor(files = {}, env = {}) {
    super();
    const { PATH } = process.env;
    const ofWindows = isWindows && { USERPROFILE: this.path("user") };
    this.env = {
      PATH,
      ...ofWindows,
      HOME: this.path("user"),
      BELAY_HOME: this.path("home"),
      ...env,
    };
    mkdirSync(this.project);
    for (const [name, content] of Object.entries(files)) this.write(name, content);
  }

  /** `~/` is the home folder and `./` the project. */
  at(name) {
    return this.path(name.replace(/^~\//, "user/").replace(/^\.\//, "my projé/"));
  }

  write(name, content) {
    mkdirSync(dirname(this.at(name)), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(this.at(name), isRaw ? content : JSON.stringify(content, null, 2));
    return this;
  }

  text(name) {
    return readFileSync(this.at(name), "utf8");
  }

  json(name) {
    return parse(this.text(name));
  }

  belay(args) {
    return this.run(args, { cwd: this.project });
  }

  async belayJson(args) {
    return JSON.parse((await this.belay(`${args} --json`)).stdout);
  }

  /** The configuration, with each server as its definition or its problem. */
  load(name) {
    const { success, failure } = loadConfig({
      named: name && this.at(name),
      folders: { config: this.path("home"), state: this.path("home/state") },
      cwd: this.project,
      environment: this.env,
    });
    if (failure) return { error: failure.message };
    const servers = Array.from(success.servers, ([key, one]) => [key, one.success ?? one.failure]);
    return {
      ...success,
      servers: Object.fromEntries(servers),
      policy: success.policy.map(({ where: _where, ...rule }) => rule),
      skipped: [...success.skipped.keys()],
    };
  }
}
