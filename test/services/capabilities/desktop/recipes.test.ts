import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { build } from "rolldown";
import { it } from "@effect/vitest";
import { afterEach, beforeAll, beforeEach, describe, expect, onTestFinished } from "vitest";
import { ownedName } from "../../../../src/native/process/Owner.ts";
import { holdLock } from "../../../../src/native/files/TicketLock.ts";
import { sha256 } from "../../../../src/internal/Digest.ts";
import { recipeStore } from "../../../../src/services/capabilities/desktop/RecipeStore.ts";
import { inProject } from "../../../support/Workspace.ts";

const app = "mousepad";
const draft = {
  name: "save",
  structureHash: sha256("structure"),
  revision: null,
  kind: "click",
  selector: { role: "button", name: "Save" },
  expect: { selector: { name: "Saved" }, exists: true },
};

let folder, store, own, path, tickets;
beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), "belay-recipes-"));
  store = recipeStore(folder);
  own = join(folder, "recipes", sha256(app));
  path = join(own, "save.json");
  tickets = join(own, ".lock");
});
afterEach(() => fs.rmSync(folder, { recursive: true, force: true }));

describe("a recipe", () => {
  it.live("is kept privately with exactly its fields, for its application only", () =>
    Effect.gen(function* () {
      const recipe = yield* store.learn(app, { ...draft, action: undefined, title: "a.txt" });
      expect(JSON.parse(fs.readFileSync(path, "utf8"))).toStrictEqual({
        ...draft,
        schema: 1,
        appHash: sha256(app),
        verifiedAt: expect.stringMatching(/^20.*Z$/),
        verifiedCount: 1,
      });
      expect([path, own].map((entry) => fs.statSync(entry).mode & 0o777)).toEqual([0o600, 0o700]);
      expect(yield* store.read(app, "save")).toEqual(recipe);
      expect(yield* store.read("another", "save")).toBeUndefined();
      expect(yield* store.list("another")).toEqual([]);
    }),
  );

  it.live("counts while it is the same, and not once it is replaced or forgotten", () =>
    Effect.gen(function* () {
      const first = yield* store.learn(app, draft);
      const reordered = { ...draft, selector: { name: "Save", role: "button" } };
      expect((yield* store.learn(app, reordered)).verifiedCount).toBe(2);
      expect((yield* store.countRun(app, first)).verifiedCount).toBe(3);

      const second = yield* store.learn(app, { ...draft, revision: sha256("2.0") });
      expect(second.verifiedCount).toBe(1);
      expect(yield* store.countRun(app, first)).toBeUndefined();
      expect(yield* store.read(app, "save")).toEqual(second);

      expect(yield* store.forget(app, "save")).toBe(true);
      expect(yield* store.forget(app, "save")).toBe(false);
      expect(yield* store.countRun(app, second)).toBeUndefined();
      expect(fs.existsSync(path)).toBe(false);
    }),
  );

  it.live.each([
    { name: "../save" },
    { name: "-save" },
    { name: "a".repeat(81) },
    { structureHash: "abc" },
    { kind: "secondary" },
    { action: "expand" },
    { selector: { label: "Save" } },
    { expect: { exists: true } },
  ])("is refused with %j, and nothing is written", (change) =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(store.learn(app, { ...draft, ...change }))).kind).toBe("invalid");
      expect(fs.readdirSync(folder)).toEqual([]);
    }),
  );

  it.live("is not reached by a name that is a path", () =>
    Effect.gen(function* () {
      yield* store.learn(app, draft);
      const name = `../${sha256(app)}/save`;
      expect((yield* Effect.flip(store.read(app, name))).kind).toBe("invalid");
      expect((yield* Effect.flip(store.forget(app, name))).kind).toBe("invalid");
    }),
  );

  it.live.each([
    ["cut short", (recipe) => JSON.stringify(recipe).slice(0, 90)],
    ["given another field", (recipe) => JSON.stringify({ ...recipe, value: "x" })],
    ["renamed", (recipe) => JSON.stringify({ ...recipe, name: "other" })],
    ["another application's", (recipe) => JSON.stringify({ ...recipe, appHash: sha256("x") })],
  ])("that is %s is damaged, and can be relearned", ([_, damage]) =>
    Effect.gen(function* () {
      const sound = yield* store.learn(app, { ...draft, name: "open" });
      fs.writeFileSync(path, damage(yield* store.learn(app, draft)));
      expect((yield* Effect.flip(store.read(app, "save"))).message).toMatch(/is damaged.*Relearn/);
      expect(yield* store.list(app)).toEqual([
        { name: "open", recipe: Result.succeed(sound) },
        { name: "save", recipe: Result.fail("damaged") },
      ]);
      expect((yield* store.learn(app, draft)).verifiedCount).toBe(1);
    }),
  );

  it.live("of schema 1 is found, read and counted on", () =>
    Effect.gen(function* () {
      fs.cpSync(inProject("test/fixtures/recipes-v1"), join(folder, "recipes"), {
        recursive: true,
      });
      const recipe = yield* store.read("galculator", "eight");
      expect(recipe).toMatchObject({
        kind: "click",
        selector: { role: "button", name: "8" },
        expect: { selector: { role: "textbox" }, field: "value", includes: "8" },
      });
      expect((yield* store.countRun("galculator", recipe)).verifiedCount).toBe(2);
    }),
  );

  it.live("of a later schema is refused and left as it is", () =>
    Effect.gen(function* () {
      const recipe = yield* store.learn(app, draft);
      fs.writeFileSync(path, '{"schema":2}');
      for (const attempt of [
        store.read(app, "save"),
        store.learn(app, draft),
        store.countRun(app, recipe),
        store.forget(app, "save"),
      ]) {
        expect((yield* Effect.flip(attempt)).kind).toBe("later-schema");
      }
      expect(fs.readFileSync(path, "utf8")).toBe('{"schema":2}');
    }),
  );
});

describe.skipIf(process.platform !== "linux")("writers in several processes", () => {
  // Bundled, because Node 20 runs no TypeScript and the library's build need not hold the store.
  let file;
  beforeAll(async () => {
    const bundle = fs.mkdtempSync(join(tmpdir(), "belay-writer-"));
    file = join(bundle, "writer.mjs");
    const input = inProject("test/fixtures/recipe-writer.mjs");
    await build({ input, platform: "node", output: { file } });
    return () => fs.rmSync(bundle, { recursive: true });
  });

  const writer = async (options) => {
    const task = JSON.stringify({ folder, app, draft, times: 1, ...options });
    const child = spawn(process.execPath, [file, task], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const ended = once(child, "exit");
    await once(child.stdout, "readable");
    return { child, ended };
  };

  it.live("lose no count and tear no file, though one is killed as it writes", () =>
    Effect.gen(function* () {
      yield* store.learn(app, draft);
      const writers = yield* Effect.promise(() =>
        Promise.all([1, 2, 3].map(() => writer({ times: 25 }))),
      );
      const killed = yield* Effect.promise(() => writer({ signal: "SIGKILL" }));
      expect(yield* Effect.promise(() => killed.ended)).toEqual([null, "SIGKILL"]);
      expect(fs.readdirSync(tickets)).toHaveLength(1);
      expect((yield* store.read(app, "save")).verifiedCount).toBe(1);

      for (const { child } of writers) child.stdin.end();
      for (const { ended } of writers)
        expect(yield* Effect.promise(() => ended)).toEqual([0, null]);
      expect((yield* store.read(app, "save")).verifiedCount).toBe(76);
      expect(fs.readdirSync(own, { recursive: true }).toSorted()).toEqual([".lock", "save.json"]);
    }),
  );

  it.live("never take the lock of one that has been stopped for an hour", () =>
    Effect.gen(function* () {
      const { child, ended } = yield* Effect.promise(() => writer({ signal: "SIGSTOP" }));
      yield* Effect.promise(() =>
        expect.poll(() => fs.readFileSync(`/proc/${child.pid}/stat`, "utf8")).toContain(") T "),
      );
      const longAgo = new Date(Date.now() - 3_600_000);
      fs.utimesSync(join(tickets, fs.readdirSync(tickets)[0]), longAgo, longAgo);

      const error = yield* Effect.flip(recipeStore(folder, 200).learn(app, draft));
      expect(error.kind).toBe("busy");
      expect(error.message).toContain(tickets);

      child.kill("SIGCONT");
      expect(yield* Effect.promise(() => ended)).toEqual([0, null]);
      expect((yield* store.learn(app, draft)).verifiedCount).toBe(2);
    }),
  );

  it.live("take the lock of a dead one whose process id is in use again", () =>
    Effect.gen(function* () {
      fs.mkdirSync(tickets, { recursive: true });
      fs.writeFileSync(join(tickets, ownedName().replace(/\w+$/, "00000000")), "");
      fs.writeFileSync(join(tickets, ".DS_Store"), "");
      expect((yield* store.learn(app, draft)).verifiedCount).toBe(1);
    }),
  );

  it.live("wait for a silent one on another machine, which other users of the lock do not", () =>
    Effect.gen(function* () {
      fs.mkdirSync(tickets, { recursive: true });
      const ticket = join(tickets, ownedName().replace(/^\w+/, "00000000"));
      fs.writeFileSync(ticket, "");
      fs.utimesSync(ticket, 0, 0);
      expect((yield* Effect.flip(recipeStore(folder, 100).learn(app, draft))).kind).toBe("busy");
      yield* Effect.scoped(holdLock(tickets));
      expect(fs.readdirSync(tickets)).toEqual([]);
    }),
  );
});
