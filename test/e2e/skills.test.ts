import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { serveModern, withExtensions } from "../support/ModernClient.ts";
import { Workspace } from "../support/Workspace.ts";

const TWO = {
  a: { env: { WORDS: "As a says." } },
  b: { env: { WORDS: "As b says." }, isolation: "shared" },
};

test("two servers' skills of one URI stay apart, and every digest holds", async () => {
  const client = serveModern(withExtensions(TWO).withDaemon(), {});
  const { skills } = await client.ask("skills/list");
  expect(skills.map(({ uri }) => uri)).toEqual([
    "skill://a.belay/beans/SKILL.md",
    "skill://b.belay/beans/SKILL.md",
  ]);
  expect(skills[0].resources[0].digest).not.toBe(skills[1].resources[0].digest);
  for (const skill of skills) {
    expect((await client.ask("skills/get", { uri: skill.uri })).skill).toEqual(skill);
    for (const { uri, digest } of skill.resources) {
      const [file] = (await client.ask("resources/read", { uri })).contents;
      expect([file.uri, `sha256:${createHash("sha256").update(file.text).digest("hex")}`]).toEqual([
        uri,
        digest,
      ]);
    }
  }
  const { resources } = await client.ask("resources/directory/read", {
    uri: "skill://b.belay/beans/notes",
  });
  expect(resources).toMatchObject([{ uri: "skill://b.belay/beans/notes/kinds.md" }]);
});

test("profiles, policy and the journal hold for skills", async () => {
  const rest = {
    profiles: { one: { excludeServers: ["b"] } },
    policy: [{ resources: "a.skill://beans/*", action: "deny" }],
  };
  const workspace = withExtensions({ ...TWO, c: {} }, rest);
  const client = await workspace.serve({ flags: ["--profile", "one"] });
  const { skills } = (await client.request("skills/list")).result;
  expect(skills.map(({ uri }) => new URL(uri).host)).toEqual(["a.belay", "c.belay"]);
  const get = (server) =>
    client.request("skills/get", { uri: `skill://${server}.belay/beans/SKILL.md` });
  expect((await get("a")).error.message).toContain("denies");
  expect((await get("b")).error.code).toBe(-32602);
  expect((await get("c")).result.skill.frontmatter.name).toBe("beans");
  await expect
    .poll(async () => (await workspace.json("calls")).map(({ method }) => method))
    .toEqual(Array(3).fill("skills/get"));
});

test("asking for skills starts no server that is known to have none", async () => {
  const workspace = Workspace.with({ plain: {} });
  await workspace.run("list plain");
  const starts = workspace.ledger("started").length;
  expect(starts).toBeGreaterThan(0);
  expect((await serveModern(workspace, {}).ask("skills/list")).skills).toEqual([]);
  expect(workspace.ledger("started")).toHaveLength(starts);
});
