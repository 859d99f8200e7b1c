import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { removeJson, setJson } from "../../src/services/config/editing/JsonEdits.ts";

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

test("a file of comments alone keeps them", () => {
  expect(setJson("// mine", ["m", "a"], 1)).toBe('// mine\n{\n  "m": {\n    "a": 1\n  }\n}\n');
});
