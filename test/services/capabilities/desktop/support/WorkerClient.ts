import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { assert, vi } from "vitest";
import { inProject } from "../../../../support/Workspace.ts";

const until = (look) => vi.waitUntil(look, { timeout: 15_000, interval: 25 });

/** The real worker process, on a private display. */
export class WorkerClient {
  #waiting = [];
  #lastId = 0;
  #trees = new Map();

  constructor(display, backend, env = {}) {
    this.stopFile = join(display.folder, randomUUID(), "stop");
    this.process = display.spawn(process.execPath, [inProject("dist/worker.js"), backend], {
      env: { TMPDIR: display.folder, ...env },
      stdio: ["pipe", "pipe", "ignore"],
    });
    createInterface({ input: this.process.stdout }).on("line", (line) =>
      this.#waiting.shift()(JSON.parse(line)),
    );
  }

  /** The whole reply to one line. */
  write(line) {
    this.process.stdin.write(`${line}\n`);
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  async ask(operation, args = {}) {
    const requestId = ++this.#lastId;
    const head = { requestId, operation, excludedApps: [], stopFile: this.stopFile };
    const reply = await this.write(JSON.stringify({ ...head, ...args }));
    assert.equal(reply.requestId, requestId);
    return reply.result;
  }

  /** The first window of a process, once it has one. */
  async windowOf({ pid }) {
    let found;
    const find = async () =>
      (found = (await this.ask("windows")).windows?.find((each) => each.pid === pid));
    await until(find);
    return found;
  }

  /** The first element with these fields, once there is one. Trees are slow, so the last is tried first. */
  async element(window, fields) {
    const find = () =>
      this.#trees
        .get(window.id)
        ?.toSorted(labelsLast)
        .find((each) => Object.entries(fields).every(([key, value]) => each[key] === value));
    const look = async () => {
      this.#trees.set(window.id, (await this.ask("tree", { window, withBounds: true })).elements);
      return find();
    };
    if (find() === undefined) await until(look);
    return find();
  }
}

/** Starts fixtures/panel.py. `events()` is its ledger, and `typed()` the keys that its canvas got. */
export const openPanel = async (display, options, env = {}) => {
  const ledger = join(display.folder, `${randomUUID()}.jsonl`);
  const args = [inProject("test/fixtures/panel.py"), JSON.stringify({ ...options, ledger })];
  const panel = await display.open("/usr/bin/python3", args, { env });
  panel.events = () =>
    existsSync(ledger) ? readFileSync(ledger, "utf8").split("\n").slice(0, -1).map(JSON.parse) : [];
  panel.typed = () =>
    panel
      .events()
      .map(({ type, name }) => (type === "key" ? name : ""))
      .join("");
  return panel;
};

export const text = (value) => ({ _tag: "Text", text: value });

export const wait = (ms) => ({ _tag: "Wait", ms });

export const keyDown = (key) => ({ _tag: "Key", key, isDown: true });

export const chord = (...keys) => [
  ...keys.map(keyDown),
  ...keys.toReversed().map((key) => ({ _tag: "Key", key, isDown: false })),
];

export const click = (to, button = "left", count = 1) => [
  { _tag: "Move", to },
  ...Array.from({ length: 2 * count }, (_, at) => ({
    _tag: "Button",
    button,
    isDown: at % 2 === 0,
  })),
];

export const middleOf = ({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 });

/** The keys and buttons that synthetic input has down, by the X server's account. */
export const heldOn = (display) =>
  ["keyboard", "pointer"].flatMap((device) => {
    const state = display.run("xinput", "query-state", `Virtual core XTEST ${device}`);
    assert.include(state, "=up");
    return state.match(/\S+=down/g) ?? [];
  });

/** A field may have the name of the label beside it. */
export const labelsLast = (one, other) => (one.role === "text") - (other.role === "text");
