import { expect, test } from "vitest";
import { matchesAnyOf } from "../../../src/internal/Globs.ts";
import { clip } from "../../../src/internal/Format.ts";
import { credentialsOf } from "../../../src/services/config/Capabilities.ts";
import { DIALECTS } from "../../../src/services/config/import/Dialects.ts";
import { withSecrets } from "../../../src/services/config/edit/Secrets.ts";
import { hasReference, mapLiterals } from "../../../src/services/config/Variables.ts";
import { Variables } from "../../../src/services/config/Variables.ts";
import { unlessItHangs } from "../../fuzz/Fuzz.ts";
import { Household } from "../../support/Household.ts";

// Each is so long that reading it to the end from every opening would take minutes.
const unclosed = (opening) => opening.repeat(30_000).padEnd(3_000_000, "x");
const expand = (text) => new Variables({ cwd: "/", environment: { A: "a" } }, "/").expand(text);

test.each([
  ["claude-code", "${A}", "${A:-"],
  ["claude-code", "${A}", "${input:"],
  ["cursor", "${env:A}", "${config:"],
  ["gemini", "${A}", "${A:-"],
  ["windsurf", "${env:A}", "${file:"],
  ["opencode", "{env:A}", "{file:"],
])("after %s's %s, any number of unclosed %s stay as they are", (client, reference, opening) => {
  const rest = unclosed(opening);
  const read = () =>
    expand(DIALECTS[client].syntax(reference + rest, { file: "/f", key: "args" }).success);
  expect(unlessItHangs(read).success === `a${rest}`).toBe(true);
});

test("unclosed references are plain text to belay's own file and to its edits", () => {
  const text = unclosed("${file:${A:-${");
  const readings = unlessItHangs(() => [
    expand(text).success,
    mapLiterals(text, (stretch) => stretch),
    withSecrets({ args: [text] }, { state: "/none" }).args[0],
  ]);
  expect(readings.map((reading) => reading === text)).toEqual([true, true, true]);
  expect(unlessItHangs(() => hasReference(text))).toBe(false);
});

test("a key is found in an address that has any number of others within it", () => {
  const url = `https://a.test/?key=hunter22&to=${"://b".repeat(15_000)}`.padEnd(3_000_000, ".");
  expect(unlessItHangs(() => credentialsOf({ url }))).toContain("hunter22");
});

test("escapes and Gemini's bare variables still count after the last closing brace", () => {
  expect(expand("${A}:$${A:-").success).toBe("a:${A:-");
  const rewritten = DIALECTS.gemini.syntax("${A}:$A:${A:-", { file: "/f", key: "args" });
  expect(expand(rewritten.success).success).toBe("a:a:${A:-");
});

test("a client's rule with many stars is matched without trying every way to share a name out", () => {
  const [name, stars] = ["a".repeat(60), "*a".repeat(30)];
  const home = new Household({
    "./.mcp.json": { mcpServers: { [name]: { url: `http://127.0.0.1/${name}` } } },
    "./.claude/settings.json": {
      deniedMcpServers: [{ serverUrl: `${stars}b` }],
      permissions: { deny: [`mcp__${stars}__write`, `mcp__${stars}b__read`] },
    },
  });
  const { excludeTools } = unlessItHangs(() => home.load("./.mcp.json")).servers[name];
  expect(["write", "read"].filter(matchesAnyOf(excludeTools))).toEqual(["write"]);
});

test("a text is not cut between the halves of a character", () => {
  expect([2, 3, 4].map((length) => clip("a😀b", length))).toEqual(["a…", "a😀…", "a😀b"]);
});
