import { mkdirSync, writeFileSync } from "node:fs";
import { stringify as toToml } from "smol-toml";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/services/config/Config.ts";
import { Workspace } from "../support/Workspace.ts";
import { blowsUp } from "./Fuzz.ts";

const many = (count, value) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`key${at}`, value]));
const servers = (count) => many(count, { command: "run" });

/** A file's name, and what it holds with `count` keys in one object. */
const FILES = {
  servers: ["belay.json", (count) => ({ mcpServers: servers(count) })],
  "wrong servers": ["belay.json", (count) => ({ mcpServers: many(count, { command: 1 }) })],
  "unknown keys": ["belay.json", (count) => ({ mcpServers: {}, ...many(count, 1) })],
  "wrong variables": [
    "belay.json",
    (count) => ({ mcpServers: { s: { command: "run", env: many(count, []) } } }),
  ],
  "servers with nothing around them": ["other.json", servers],
  "servers of Claude Code": [
    "other.json",
    (count) => ({ mcpServers: servers(count), projects: many(count, {}) }),
  ],
  "servers of Codex": ["config.toml", (count) => ({ mcp_servers: servers(count) })],
  "servers of Gemini": [
    "other.json",
    (count) => ({ mcpServers: servers(count), mcp: { excluded: [] } }),
  ],
  "servers of opencode": ["other.json", (count) => ({ mcp: servers(count) })],
  "servers of VS Code": ["other.json", (count) => ({ servers: servers(count) })],
  "servers of Zed": ["other.json", (count) => ({ context_servers: servers(count) })],
};

test.each(Object.entries(FILES))(
  "thousands of %s are read in time that is in proportion to their number",
  (_, [name, holding]) => {
    const { folder } = new Workspace();
    const load = (named) =>
      loadConfig({
        named,
        cwd: folder,
        environment: { HOME: folder },
        folders: { config: folder, cache: folder, state: folder },
      }).success;
    const fileWith = (count) => {
      const [path, value] = [`${folder}/${count}/${name}`, holding(count)];
      mkdirSync(`${folder}/${count}`, { recursive: true });
      writeFileSync(path, name.endsWith(".toml") ? toToml(value) : JSON.stringify(value, null, 1));
      return path;
    };

    const { servers: read, warnings } = load(fileWith(3));
    const said = [...read].flatMap(([server, { failure }]) => [server, failure]);
    expect([...said, ...warnings].join()).toContain("key2");
    expect(blowsUp(load, fileWith, 4000)).toBe(false);
  },
);
