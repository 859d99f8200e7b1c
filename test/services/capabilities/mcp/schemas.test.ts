import { Ajv2020 } from "ajv/dist/2020.js";
import { Effect } from "effect";
import { it } from "@effect/vitest";
import { expect, test } from "vitest";
import { parseArguments } from "../../../../src/cli/CallArguments.ts";
import { Tail } from "../../../../src/native/process/Tail.ts";
import { JsonNumber } from "../../../../src/protocol/JsonNumber.ts";
import { JsonReader } from "../../../../src/protocol/json/JsonReader.ts";
import { parseJson } from "../../../../src/protocol/json/JsonText.ts";
import { foreignKeywords } from "../../../../src/services/integrations/lending/wire/StrictSchema.ts";
import { DEFAULT_LIMITS } from "../../../../src/protocol/Limits.ts";
import { exposeTools, vetAhead } from "../../../../src/services/runtime/ExposedTools.ts";
import { repairSchema } from "../../../../src/protocol/schema/SchemaRepair.ts";
import { checkArguments } from "../../../../src/services/capabilities/mcp/Arguments.ts";
import { compile } from "../../../../src/services/capabilities/mcp/Validator.ts";
import { blowsUp } from "../../../fuzz/Fuzz.ts";

const object = (properties, rest) => ({ type: "object", properties, ...rest });
const [string, number] = [{ type: "string" }, { type: "number" }];

test("a sound schema is left as it is", () => {
  const schema = object(
    { $ref: string, definitions: { default: { $ref: "#/data" } } },
    { required: ["$ref"] },
  );
  expect(repairSchema(schema)).toEqual({ schema, repairs: [] });
});

test.each([
  [undefined, { type: "object" }],
  [{ type: ["object", "null"] }, { type: "object" }],
  [
    {
      $ref: "#/$defs/a",
      $defs: { a: object({ x: { $ref: "#/$defs/b", description: "own" } }), b: number },
    },
    object({ x: { ...number, description: "own" } }),
  ],
  [
    { allOf: [object({ a: string }, { required: ["a"] }), object({ b: number })] },
    object({ a: string, b: number }, { required: ["a"] }),
  ],
  [
    {
      anyOf: [
        object({ k: { const: 1 }, a: string }, { required: ["k", "a"] }),
        object({ k: { const: 2 } }, { required: ["k"] }),
      ],
    },
    object(
      { k: { anyOf: [{ const: 1 }, { const: 2 }] }, a: { anyOf: [string, {}] } },
      { required: ["k"] },
    ),
  ],
  [object({ a: true, b: false }, { required: null }), object({ a: {} }, { required: [] })],
  [
    {
      $schema: "http://json-schema.org/draft-07/schema#",
      ...object({ a: { $ref: "#/definitions/pair" } }),
      definitions: { pair: { items: [string] } },
    },
    object({ a: { prefixItems: [string] } }),
  ],
])("a schema is repaired (%#)", (original, repaired) => {
  expect(repairSchema(original).schema).toEqual(repaired);
});

test.each([[string], [[]], [false], [{ anyOf: [string, number] }]])(
  "%j is not an object's schema",
  (schema) => {
    expect(repairSchema(schema)).toBeUndefined();
  },
);

test("a recursive schema keeps its definitions, and one that would explode is not inlined", () => {
  const node = object({ next: { $ref: "#/$defs/node" } });
  expect(repairSchema({ $ref: "#/$defs/node", $defs: { node } }).schema).toEqual({
    ...node,
    $defs: { node },
  });
  expect(repairSchema({ allOf: [{ $ref: "#" }] }).schema.type).toBe("object");

  const doubling = (level) => [
    `d${level}`,
    object({ a: { $ref: `#/$defs/d${level + 1}` }, b: { $ref: `#/$defs/d${level + 1}` } }),
  ];
  const $defs = {
    ...Object.fromEntries(Array.from({ length: 30 }, (_, level) => doubling(level))),
    d30: string,
  };
  const bomb = object({ a: { $ref: "#/$defs/d0" } }, { $defs });
  expect(repairSchema(bomb).schema).toEqual(bomb);
});

test("validation names every fault, and changes nothing", () => {
  const validate = compile(
    object(
      { a: { enum: [1, 2] }, "b/c": { items: number }, d: { default: 1 } },
      { required: ["toString"], additionalProperties: false },
    ),
  );
  const args = { a: 3, "b/c": [1, "x"], e: 1 };
  expect(validate(args).map(({ path, problem }) => `${path} ${problem}`)).toEqual([
    "a must be one of 1,2",
    "b/c[1] must be number",
    "toString is required",
    "e is not a known argument",
  ]);
  expect(args).toEqual({ a: 3, "b/c": [1, "x"], e: 1 });
});

test("what is valid is never refused for rounding or a format", () => {
  expect(
    compile(object({ price: { multipleOf: 0.01 }, at: { format: "uri" } }))({
      price: 19.99,
      at: "x",
    }),
  ).toEqual([]);
});

test("a pattern that would take for ever is left to the server", () => {
  const validate = compile(object({ a: { pattern: "^(a+)+$" } }));
  expect(validate({ a: "b" })).toHaveLength(1);
  expect(validate({ a: `${"a".repeat(60)}b` })).toEqual([]);
});

test("references that would take for ever are left to the server", () => {
  const twice = { allOf: [{ $ref: "#" }, { $ref: "#" }] };
  const validate = compile(object({ a: twice, b: string }));
  const nested = (depth) => (depth === 0 ? {} : { a: nested(depth - 1) });
  expect(validate({ ...nested(60), b: 1 })).toEqual([]);
  expect(validate({ b: 1 })).toHaveLength(1);
});

const DRAFT_4 = "http://json-schema.org/draft-04/schema#";
const DRAFT_7 = "http://json-schema.org/draft-07/schema#";
const closed = { additionalProperties: false };

/** Each is a schema and an object that it allows. */
const ALLOWED = Object.entries({
  "keywords beside an old draft's reference": [
    {
      $schema: DRAFT_7,
      ...object({ a: { $ref: "#/definitions/n", maximum: 1 } }),
      definitions: { n: number },
    },
    { a: 5 },
  ],
  "a later draft's keyword": [
    { $schema: DRAFT_7, ...object({ a: { prefixItems: [string] } }) },
    { a: [1] },
  ],
  "draft 4's exclusive bound": [
    { $schema: DRAFT_4, ...object({ a: { minimum: 1, exclusiveMinimum: true } }) },
    { a: 2 },
  ],
  "a reference into an old tuple": [
    {
      $schema: DRAFT_7,
      ...object({ items: { items: [number] }, b: { $ref: "#/properties/items/items/0" } }),
    },
    { items: [1, "x"], b: 2 },
  ],
  "a reference within dependencies": [
    {
      ...object({}),
      dependencies: { a: { $ref: "#/$defs/b" } },
      $defs: { b: { required: ["b"] } },
    },
    { a: 1, b: 1 },
  ],
  "a property that only one choice defines": [
    { anyOf: [object({ a: string }), object({ b: string })] },
    { a: 1 },
  ],
  "a choice that is true": [{ anyOf: [object({ a: string }, { required: ["a"] }), true] }, {}],
  "a property that a part's pattern evaluates": [
    { allOf: [{ patternProperties: { "^a": true } }], unevaluatedProperties: false },
    { a: 1 },
  ],
  "properties beside a reference to a closed object": [
    {
      ...object({ a: { $ref: "#/$defs/x", properties: { other: string } } }),
      $defs: { x: object({ b: number }, closed) },
    },
    { a: { b: 1 } },
  ],
  "a bound beside a reference, under not": [
    { ...object({ a: { not: { $ref: "#/$defs/x", maximum: 9 } } }), $defs: { x: { maximum: 1 } } },
    { a: 5 },
  ],
  "a reference to a root that may be null": [
    { type: ["object", "null"], properties: { next: { $ref: "#" } } },
    { next: null },
  ],
  "a reference to such a root by its id": [
    { $id: "urn:x:list", type: ["object", "null"], properties: { next: { $ref: "urn:x:list" } } },
    { next: null },
  ],
  "a reference into a merged part": [
    { allOf: [object({ a: number, b: { $ref: "#/allOf/0/properties/a" } })] },
    { b: 1 },
  ],
  "a reference within another id": [
    {
      ...object({
        a: { $id: "urn:x:a", ...object({ b: { $ref: "#/$defs/x" } }), $defs: { x: number } },
      }),
      $defs: { x: string },
    },
    { a: { b: 1 } },
  ],
  "tuples of which only one may fit": [
    object({ a: { oneOf: [{ prefixItems: [string] }, { prefixItems: [number] }] } }),
    { a: [1] },
  ],
});

test.each(ALLOWED)(
  "with %s, neither belay nor a client refuses what is valid",
  (_, [schema, value]) => {
    expect(compile(schema)(value)).toEqual([]);
    const tool = { name: "t", inputSchema: schema, outputSchema: schema };
    const [{ advertised }] = exposeTools([tool], {}, DEFAULT_LIMITS).tools.values();
    for (const shown of [advertised.inputSchema, advertised.outputSchema ?? {}])
      expect(new Ajv2020({ strict: false }).validate(shown, value)).toBe(true);
  },
);

test("an output schema that allows other results than objects is left out", () => {
  const outputOf = (outputSchema) =>
    exposeTools([{ name: "t", outputSchema }], {}, DEFAULT_LIMITS).tools.get("t").advertised
      .outputSchema;
  expect(outputOf({ anyOf: [object({}), object({})] })).toEqual(object({}));
  expect(outputOf({ anyOf: [object({}), { type: "array" }] })).toBeUndefined();
  expect(outputOf({ type: ["object", "null"] })).toBeUndefined();
});

test.each([
  ['{"type":"integer"}', "1234567890123456789", true],
  ['{"type":"integer","enum":[1],"minimum":1}', "1.0", true],
  ['{"exclusiveMinimum":9007199254740992}', "9007199254740993", true],
  ['{"exclusiveMaximum":9007199254740993}', "9007199254740992", true],
  ['{"not":{"const":9007199254740992}}', "9007199254740993", true],
  ['{"multipleOf":3}', "9007199254740993", true],
  ['{"uniqueItems":true}', "[9007199254740992,9007199254740993]", true],
  ['{"type":"number"}', "1e999", true],
  ['{"type":"string"}', "1234567890123456789", false],
  ['{"maximum":1.0}', "1234567890123456789", false],
  ['{"type":"integer"}', "1.50", false],
])("under %s, whether %s is sent goes by its digits: %s", (schema, value, isSent) => {
  const validate = compile(parseJson(`{"properties":{"a":${schema}}}`));
  expect(validate(parseJson(`{"a":${value}}`)).length === 0).toBe(isSent);
});

test("a member that is still bytes is left to the server, and those beside it are checked", () => {
  const reader = new JsonReader();
  reader.push(Buffer.from(JSON.stringify({ rows: Array(100_000).fill({}), mode: 1 })));
  const schema = object({ rows: { items: string }, mode: string }, { required: ["rows"] });
  expect(compile(schema)(reader.end())).toEqual([{ path: "mode", problem: "must be string" }]);
});

const listing = (count, make) => Array.from({ length: count }, (_, at) => make(at));

it.live("however many and long the faults, the message is short", () =>
  Effect.gen(function* () {
    const names = listing(20_000, (at) => `${"n".repeat(at < 50 ? 5000 : 1)}${at}`);
    const inputSchema = object({
      tags: { items: { enum: names } },
      rows: { items: { required: names } },
    });
    for (const args of [{ tags: Array(100).fill("x") }, { rows: listing(150_000, () => ({})) }]) {
      const checked = checkArguments(Object.keys(args)[0], { name: "t", inputSchema }, args);
      const { message } = yield* Effect.flip(checked);
      expect(message.length).toBeLessThan(10_000);
    }
  }),
);

test("past the budget the server judges, and the next call is checked again", () => {
  const validate = compile(object({ a: { items: number } }));
  const wrongAfter = (count) => ({ a: [...Array(count).fill(1), "x"] });
  expect(validate(wrongAfter(1_000_000))).toEqual([]);
  expect(validate(wrongAfter(1000))).toEqual([{ path: "a[1000]", problem: "must be number" }]);
});

it.live("a burst of costly checks is left to its server, and another server's are still made", () =>
  Effect.gen(function* () {
    const tool = { name: "t", inputSchema: object({ a: { items: number } }) };
    const args = { a: [...Array(5000).fill(1), "x"] };
    yield* checkArguments("", tool, {});
    const refuses = (server) => Effect.isFailure(checkArguments(server, tool, args));
    const burst = yield* Effect.replicateEffect(refuses("busy"), 2000);
    expect([burst[0], burst.includes(false), yield* refuses("other")]).toEqual([true, true, true]);
  }),
);

it.live(
  "a long list is vetted in turns, and none of its schemas grows past three times its size",
  () =>
    Effect.gen(function* () {
      const uses = (count) => ({
        ...object(Object.fromEntries(listing(count, (at) => [`p${at}`, { $ref: "#/$defs/a" }]))),
        $defs: { a: { anyOf: listing(300, () => ({})) } },
      });
      const tools = listing(1024, (at) => ({ name: `t${at}`, inputSchema: uses(1 + (at % 8)) }));
      let hasTurned = false;
      setImmediate(() => (hasTurned = true));
      yield* vetAhead(tools, DEFAULT_LIMITS);
      expect(hasTurned).toBe(true);
      const growths = Array.from(
        exposeTools(tools, {}, DEFAULT_LIMITS).tools.values(),
        ({ original, advertised }) =>
          JSON.stringify(advertised).length / JSON.stringify(original).length,
      );
      expect(Math.max(...growths)).toBeGreaterThan(1.5);
      expect(Math.max(...growths)).toBeLessThanOrEqual(3);
    }),
);

test.each([
  [string, ["01234"], "01234"],
  [string, ["true"], "true"],
  [string, ['{"a":1}'], '{"a":1}'],
  [string, ["a=b"], "a=b"],
  [string, [""], ""],
  [string, ["12345678901234567890"], "12345678901234567890"],
  [number, ["-1.5"], -1.5],
  [number, ["1e999"], new JsonNumber("1e999")],
  [{ type: "integer" }, ["12345678901234567890"], new JsonNumber("12345678901234567890")],
  [{ type: "integer", enum: [1, 2], maximum: 2 }, ["7"], 7],
  [{ type: "string", enum: ["a"] }, ["7"], "7"],
  [{ type: "boolean" }, ["false"], false],
  [{ type: ["integer", "null"] }, ["null"], null],
  [{ anyOf: [string, number] }, ["007"], "007"],
  [{ enum: [1, "2"] }, ["1"], 1],
  [{ enum: [1, "2"] }, ["2"], "2"],
  [{ type: "array", items: string }, ["1", "2"], ["1", "2"]],
  [{ type: "array", items: number }, ["[1,2]", "3"], [1, 2, 3]],
  [{ type: "object" }, ['{"a":1}'], { a: 1 }],
  [{}, ["12"], 12],
  [{}, ["1.10"], "1.10"],
])("under %j, the values %j are %j", (schema, texts, value) => {
  expect(
    parseArguments(
      texts.map((text) => `v=${text}`),
      undefined,
      object({ v: schema }),
    ).success,
  ).toStrictEqual({ v: value });
});

test.each([
  [["count"], undefined, /Write key=value/],
  [["count=1", "count=2"], undefined, /given twice/],
  [["cuont=1"], undefined, /Did you mean "count"/],
  [["elsewhere=1"], undefined, /It takes: count/],
  [[], "[1]", /must be a JSON object/],
])("the arguments %j %j are refused", (pairs, json, message) => {
  expect(parseArguments(pairs, json, object({ count: number })).failure).toMatch(message);
});

test("the end of stderr keeps the message, and loses stack frames and secrets", () => {
  const tail = new Tail();
  const frames = "    at run (file:///server.js:1:1)\n".repeat(20);
  for (const piece of [
    "x".repeat(100_000),
    '\nError: bad key top"se',
    `cret {"key":"top\\"secret"}\n${frames}`,
  ])
    tail.push(Buffer.from(piece));
  const text = tail.text({ KEY: 'top"secret', DEBUG: "1" });
  expect(text).toMatch(/^Error: bad key \$\{KEY\} \{"key":"\$\{KEY\}"\}$/);
  tail.push(Buffer.from("x".repeat(100_000)));
  expect(tail.text({})).toBe("x".repeat(1500));
});

const refs = (count, to) => Array.from({ length: count }, () => ({ $ref: `#/$defs/${to}` }));
const numbered = (count, valueOf) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [n, valueOf(n)]));

// At a share of 1, each is just within the size limit.
test.each(
  Object.entries({
    "a long chain of references": (share) => ({
      allOf: refs(1, 0),
      $defs: numbered(5500 * share, (n) => ({ allOf: refs(1, n + 1) })),
    }),
    "references that multiply": (share) => {
      const c = { description: "x".repeat(245_000 * share) };
      const many = (to) => ({ anyOf: refs(49 * share, to) });
      return object({ a: many("b") }, { $defs: { b: many("c"), c } });
    },
    "choices within choices": (share) => {
      const wide = object(numbered(14_000 * share, () => ({ a: 1 })));
      return listing(32 * share, () => {}).reduce(
        (inner) => ({ anyOf: [inner, object({})] }),
        wide,
      );
    },
    "a deep schema of an old draft": (share) => {
      const wide = { items: listing(80_000 * share, () => ({})) };
      const deep = listing(192 * share, () => {}).reduce((inner) => ({ not: inner }), wide);
      return object({ a: deep }, { $schema: DRAFT_7 });
    },
    "many references to a wide object": (share) => {
      const properties = numbered(9000 * share, () => ({}));
      const wide = object(properties, { required: Object.keys(properties) });
      return { anyOf: refs(4000 * share, "wide"), $defs: { wide } };
    },
  }),
)("%s is listed, with work and growth in proportion", (_, schemaOf) => {
  const toolsOf = (share) => [
    { name: "t", inputSchema: schemaOf(share), outputSchema: schemaOf(share) },
  ];
  // A copy, because a tool is vetted only once.
  const offer = (tools) => exposeTools(structuredClone(tools), {}, DEFAULT_LIMITS);
  const [{ advertised }] = offer(toolsOf(1)).tools.values();
  expect(JSON.stringify(advertised).length).toBeLessThan(2 * JSON.stringify(toolsOf(1)).length);
  expect(blowsUp(offer, toolsOf, 1)).toBe(false);
});

test("a tool that takes nothing refuses any key", () => {
  expect(parseArguments(["dryrun=true"], undefined, object({})).failure).toContain(
    "It takes: nothing",
  );
});

test.each([
  [number, "many", "number"],
  [{ type: "integer" }, "1.5", "integer"],
  [{ type: ["boolean", "null"] }, "yes", "boolean or null"],
  [{ type: "object" }, "[]", "object"],
  [{ type: "array", items: number }, "x", "number[]"],
  [{ type: "array", items: string }, '["torn', "string[]"],
])("under %j, the value %j is refused", (schema, text, type) => {
  expect(parseArguments([`v=${text}`], undefined, object({ v: schema })).failure).toBe(
    `"v" must be ${type}.`,
  );
});

test("a keyword that every object inherits is as foreign to epoch 39 as any other", () => {
  expect(foreignKeywords({ type: "object", constructor: 1, not: {} })).toEqual([
    "constructor",
    "not",
  ]);
});
