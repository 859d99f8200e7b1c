import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { editJson } from "../../../src/services/config/edit/TextEdits.ts";
import { stowSecrets, withSecrets } from "../../../src/services/config/edit/Secrets.ts";
import { Workspace } from "../../support/Workspace.ts";

const setJson = (text, at, value) => editJson(text, [{ at, value }]);
const removeJson = (text, at) => setJson(text, at, undefined);

const GAPS = ["", " ", "\n", "/* c, } */", ' // c "a", }\n', "\r\n\t// c\r\n\t"];

/** One object with each kind of gap at each place between its tokens, with and without a last comma. */
const layouts = [[], [","]].flatMap((last) => {
  const tokens = ["", '{"m":', "{", '"a": 1', ",", '"b": {}', ",", '"c": 3', ...last, "}", "}"];
  return GAPS.flatMap((gap) => [
    tokens.join(gap),
    ...tokens.map((_, at) => tokens.with(at, tokens[at] + gap).join("")),
  ]);
});

const read = (text) => {
  const errors = [];
  const value = parse(text, errors, { allowTrailingComma: true });
  return { errors, value, comments: text.match(/\/\*.*?\*\/|\/\/.*/g) };
};

test.each(["a", "b", "c"])("removing %s keeps the rest and every comment, in any layout", (key) => {
  for (const text of layouts) {
    const expected = read(text);
    delete expected.value.m[key];
    expect(read(removeJson(text, ["m", key])), text).toEqual(expected);
  }
});

test.each(["a", "new"])("setting %s keeps the rest and every comment, in any layout", (key) => {
  for (const text of layouts) {
    const expected = read(text);
    expected.value.m[key] = { list: ["$&"] };
    expect(read(setJson(text, ["m", key], { list: ["$&"] })), text).toEqual(expected);
  }
});

test("a switch that is set and removed leaves every layout's values and comments", () => {
  for (const text of layouts) {
    const expected = read(text);
    const set = setJson(text, ["m", "on"], false);
    expect(read(removeJson(set, ["m", "on"])), text).toEqual(expected);
    expected.value.m.on = false;
    expect(read(set), text).toEqual(expected);
  }
});

test("any mix of changes at once gives what they give one by one, in any layout", () => {
  const choices = (at) => [[], [{ at, value: undefined }], [{ at, value: { to: at } }]];
  const mixes = [
    ["m", "a"],
    ["m", "b", "x"],
    ["m", "c"],
    ["m", "d"],
    ["n", "e"],
  ].reduce(
    (sofar, at) => sofar.flatMap((mix) => choices(at).map((choice) => [...mix, ...choice])),
    [[]],
  );
  for (const [index, text] of layouts.entries())
    for (const mix of mixes.filter((_, at) => (at + index) % 7 === 0)) {
      const oneByOne = mix.reduce((sofar, { at, value }) => setJson(sofar, at, value), text);
      expect(read(editJson(text, mix)), text).toEqual(read(oneByOne));
    }
});

test("a file of comments alone keeps them", () => {
  expect(setJson("// mine", ["m", "a"], 1)).toBe('// mine\n{\n  "m": {\n    "a": 1\n  }\n}\n');
});

const stow = (entry) => {
  const folders = { state: new Workspace().folder };
  const stowed = stowSecrets("s", entry, folders).success;
  return { stowed, restored: withSecrets(stowed, folders) };
};

test.each([
  { env: { PAT: "hush", PASS: "hush", DB_PW: "hush", apiKey: "hush", APIKEY: "/hush" } },
  { env: { CONNECTION: "Server=a;Pwd=hush", OPTIONS: '{"token": "hush"}' } },
  { env: { A: "eyJhush1234.e30.x", B: "-----BEGIN PRIVATE KEY-----\nhush" } },
  { env: { A: "postgres://me:hush@${HOST}/db", B: "postgres://${USER}:hush@db" } },
  { args: ["--api-key=hush", "--pat", "hush", "--header", "Authorization: Basic hush"] },
  { args: ["hush4f9Xq2Lm7Zp0Rt5Vw8Yb", "https://hush4f9Xq2Lm7Zp0Rt5Vw8Yb@host/"] },
  { url: "https://host/s/hush4f9Xq2Lm7Zp0Rt5Vw8Yb/mcp" },
  { url: "https://host/hush/3f2b8c1e-7a4d-4e9b-b1c6-5d8e2f0a9c73" },
  { url: "https://${HOST}/mcp?a=1&sig=hush" },
])("a secret that is written out leaves the entry, and nothing is lost (%#)", (entry) => {
  const { stowed, restored } = stow(entry);
  expect(JSON.stringify(stowed)).not.toContain("hush");
  expect(restored).toEqual(entry);
});

test("what only resembles a secret stays readable", () => {
  const entry = {
    args: [
      "--max-tokens=4096",
      "--key-file",
      "/etc/key.pem",
      "--auth",
      "none",
      "@scope/keycloak-mcp@1.2.3",
      `git+https://host/repo@${"1a2b".repeat(10)}`,
      `/nix/store/${"1a2b".repeat(8)}/bin`,
    ],
    env: { AUTHOR: "me", KEYBOARD: "us", PATH: "/bin", APP_CREDENTIALS: "~/key.json" },
    headers: { Authorization: "Bearer ${TOKEN}" },
    url: "https://me:${PASSWORD}@host/mcp?key=${KEY}",
  };
  expect(stow(entry).stowed).toEqual(entry);
});
