import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Tokens } from "../../src/services/http/Tokens.ts";
import { grantStore } from "../../src/services/remote/oauth/GrantStore.ts";
import { inProject, Workspace } from "../support/Workspace.ts";

// Every later belay has to read these files, so they are never changed or made anew.
const FIXTURE = inProject("test/fixtures/state-v1");

const withFixture = () => {
  const workspace = new Workspace();
  const state = workspace.path("home/state");
  cpSync(FIXTURE, state, { recursive: true });
  return { workspace, state };
};

const expectNewerIsSkipped = (path, read) => {
  const newer = JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), version: 2 });
  writeFileSync(path, newer);
  expect(read()).toBeUndefined();
  expect(readFileSync(path, "utf8")).toBe(newer);
};

test("tokens of format version 1 keep their roles, and one of a newer format lets nobody in", async () => {
  const { workspace, state } = withFixture();
  const tokens = new Tokens(state, undefined);
  expect(["default", "laptop", "me"].map((name) => tokens.find(`made-up-${name}`))).toMatchObject([
    { name: "default", role: "client" },
    { name: "laptop", role: "lender" },
    { name: "me", role: "admin" },
  ]);
  expect((await workspace.json("token show")).token).toBe("made-up-default");
  expectNewerIsSkipped(`${state}/tokens/me.json`, () =>
    new Tokens(state, undefined).find("made-up-me"),
  );
});

test("a sign-in of format version 1 is found by its URL and read whole, and a newer one is skipped", () => {
  const { workspace, state } = withFixture();
  vi.stubEnv("BELAY_HOME", workspace.env.BELAY_HOME);
  onTestFinished(() => vi.unstubAllEnvs());
  const path = `${state}/oauth/${readdirSync(`${state}/oauth`)[0]}`;
  const { peek } = grantStore(new URL("https://mcp.example.com/mcp"));
  expect(peek()).toEqual(JSON.parse(readFileSync(path, "utf8")).grant);
  expectNewerIsSkipped(path, peek);
});
