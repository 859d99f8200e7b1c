import { writeFileSync } from "node:fs";
import { Result } from "effect";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as fromToml, stringify as toToml } from "smol-toml";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/services/config/Config.ts";
import { DIALECTS } from "../../src/services/config/import/Dialects.ts";
import { ForeignEntry } from "../../src/services/config/import/ForeignEntry.ts";
import { editJson, editToml } from "../../src/services/config/edit/TextEdits.ts";
import { parseEnvFile } from "../../src/services/config/EnvFile.ts";
import { literal } from "../../src/services/config/Variables.ts";
import { Variables } from "../../src/services/config/Variables.ts";
import { Workspace } from "../support/Workspace.ts";
import { anyJson, anyText, fuzz, mutated } from "./Fuzz.ts";

const expand = (text) =>
  new Variables({ cwd: "/", environment: { A: "${A}" } }, "/").expand(text).success;

test("text that has been escaped expands to itself, and what a variable holds is left alone", () =>
  fuzz(
    (dice) => dice.text(["$", "{", "}", "${A}", "$${", ":-", "env:", "A", "${$}"]),
    (text) => expect(expand(`\${A}${literal(text)}`)).toBe(`\${A}${text}`),
  ));

test.each([
  ["claude-code", "${A}"],
  ["cursor", "${env:A}"],
  ["gemini", "${A}"],
  ["windsurf", "${env:A}"],
  ["opencode", "{env:A}"],
])("%s's references are expanded, and the text around them stays", (client, reference) =>
  fuzz(
    (dice) => [0, 1].map(() => dice.text(["$", "{", "}", "${", "$${", "-", " "], 4)),
    ([before, after]) => {
      const place = { file: "/f", key: "args" };
      const rewritten = DIALECTS[client].syntax(`${before}${reference}${after}`, place);
      expect(expand(rewritten.success)).toBe(`${before}\${A}${after}`);
    },
  ),
);

test("a .env file gives back its values, and a damaged one gives values or a line", () =>
  fuzz(
    (dice) => {
      const values = dice.some(4, (at) => [`K${at}`, dice.text([..."ab =#$é"], 5)]);
      const lines = values.map(([name, value]) => {
        const quote = dice.pick(/[ #]/.test(value) ? [..."'\""] : ["", ..."'\""]);
        const start = dice.pick(["", "  ", "export ", "# note\n", "\n"]);
        return `${start}${name}=${quote}${value}${quote}`;
      });
      return { values: Object.fromEntries(values), text: lines.join(dice.pick(["\n", "\r\n"])) };
    },
    ({ values, text }, dice) => {
      expect(parseEnvFile(text).success).toEqual(values);
      expect(Result.isResult(parseEnvFile(mutated(dice, text)))).toBe(true);
    },
  ));

test("an edit of JSON with comments changes its own key and no other", () =>
  fuzz(
    (dice) => {
      const gap = () => dice.pick(["", " ", "\n", "\r\n\t", "/* , } */", '// "k0": {\n']);
      const members = dice.some(3, (at) => `${gap()}"k${at}"${gap()}:${gap()}[${at}]${gap()}`);
      const last = members.length > 0 ? dice.pick(["", ","]) : "";
      return { text: `${gap()}{${members.join(",")}${last}${gap()}}`, key: `k${dice.below(4)}` };
    },
    ({ text, key }) => {
      const read = (edited) => {
        const errors = [];
        return [parseJsonc(edited, errors, { allowTrailingComma: true }), errors];
      };
      const { [key]: _, ...others } = read(text)[0];
      expect(read(editJson(text, [{ at: [key] }]))).toEqual([others, []]);
      expect(read(editJson(text, [{ at: [key], value: { a: 1 } }]))).toEqual([
        { ...others, [key]: { a: 1 } },
        [],
      ]);
    },
  ));

test("an edit of TOML finds each statement, whatever its strings and comments hold", () =>
  fuzz(
    (dice) => {
      const within = (...more) => dice.text([..."[]{}#= ", "k0", ...more], 5);
      const gap = () => dice.pick(["", " ", "\n", `#${within('"', "'")}\r\n`]);
      const value = (depth) =>
        dice.pick([
          () => `"${within("'", '\\"', "\\\\")}"`,
          () => `'${within('"', "\\")}'`,
          () => `"""${within("\n", "'", '\\"""x', "\\\n")}${dice.pick(["", '"', '""'])}"""`,
          () => `${"'".repeat(3)}${within("\n", '"', "\\")}${"'".repeat(3 + dice.below(3))}`,
          () => (depth > 2 ? "1" : `[${dice.some(2, () => gap() + value(depth + 1)).join()}]`),
          () => (depth > 2 ? "1" : `{ a = ${value(depth + 1)} }`),
        ])();
      const lines = dice.some(4, (at) => `${gap()}k${at} = ${value(0)}${gap()}`);
      return { text: `[t]\nlast = 1\n${lines.join("\n")}`, key: `k${dice.below(4)}` };
    },
    ({ text, key }) => {
      const { [key]: _, ...others } = fromToml(text).t;
      expect(fromToml(editToml(text, [{ at: ["t", key] }])).t).toEqual(others);
    },
  ));

const ENTRY_KEYS = Object.keys(ForeignEntry.fields);
const ROOT_KEYS = [
  ..."policy limits desktop browser journal pinTools toolMode version mcp tools".split(" "),
  ..."projects permissions deniedMcpServers allowedMcpServers inputs agent".split(" "),
];
const WORDS = [
  ...ENTRY_KEYS,
  ..."action deny exclude excluded allowed servers path stdio sse serverName * ${A} ${".split(" "),
  "http://127.0.0.1/",
];

const configuration = (dice) => {
  const odd = (keys) =>
    Object.fromEntries(dice.some(2, () => [dice.pick(keys), anyJson(dice, WORDS, 2)]));
  const entry = () => ({
    ...dice.pick([{ command: "run", args: [anyText(dice)] }, { url: "http://127.0.0.1/" }]),
    ...odd(ENTRY_KEYS),
  });
  const [container] = dice.pick(Object.values(DIALECTS)).container;
  const servers = Object.fromEntries(
    dice.some(3, () => [dice.pick(["a", anyText(dice)]), entry()]),
  );
  const root = { [container]: servers, ...(dice.oneIn(2) && odd(ROOT_KEYS)) };
  const isToml = container === "mcp_servers";
  const text = isToml
    ? toToml(JSON.parse(JSON.stringify(root, (_, value) => value ?? 0)))
    : JSON.stringify(root, null, 1);
  const name = isToml ? "config.toml" : dice.pick(["belay.json", "other.json", "other.json"]);
  return { name, text: dice.oneIn(3) ? mutated(dice, text) : text };
};

test("a configuration in any dialect is read, or refused in a sentence that names its file", () => {
  const { folder } = new Workspace();
  const sources = {
    cwd: folder,
    environment: { HOME: folder, A: "a" },
    folders: { config: folder, cache: folder, state: folder },
  };
  return fuzz(configuration, ({ name, text }) => {
    writeFileSync(`${folder}/${name}`, text);
    const loaded = loadConfig({ ...sources, named: name });
    const problems = Result.isFailure(loaded)
      ? [loaded.failure.message]
      : [...loaded.success.servers.values()].flatMap(({ failure }) => failure ?? []);
    expect(problems.filter((problem) => !problem.includes(name))).toEqual([]);
  });
});
