import { Duplex } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";
import { Arbitrary, Effect, Result, Schema } from "effect";
import { expect, test } from "vitest";
import { Belay, defineCapability, defineTool } from "../../../../src/index.ts";
import { StrictLines } from "../../../../src/services/integrations/lending/wire/StrictJson.ts";
import { overSocket } from "../../../../src/services/integrations/lending/wire/JsonSocket.ts";
import { Assembly, framesOf } from "../../../../src/services/integrations/lending/wire/Chunks.ts";
import { toMakaResult } from "../../../../src/services/integrations/lending/wire/Results.ts";
import { serveHost } from "../../../../src/services/integrations/lending/provider/Connection.ts";
import { HostSessions } from "../../../../src/services/integrations/lending/provider/HostSessions.ts";
import { forAll, pick } from "../../../support/Property.ts";
import { embed, embeddedHost } from "./support/Embedded.ts";
import { offerOf } from "./support/Hosting.ts";
import { checkResult } from "./support/StrictHost.ts";

const P = "client.capability.";
const json = Arbitrary.schema(Schema.Json);
const upTo = (maximum) =>
  Arbitrary.schema(Schema.Int.check(Schema.isBetween({ minimum: 0, maximum })));
const listOf = (item, maxLength) => Arbitrary.array(item, { maxLength });
const line = (value) => Buffer.from(`${JSON.stringify(value)}\n`);
const noise = Arbitrary.map(listOf(upTo(255), 20), (bytes) => Buffer.from(bytes));

const split = (bytes, cuts, maxBytes) => {
  const got = [];
  const lines = new StrictLines(maxBytes, (each) => got.push(Result.merge(each)));
  const places = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b)];
  places.forEach((place, index) => lines.push(bytes.subarray(place, places[index + 1])));
  lines.end();
  return got;
};

test("any bytes give the same frames and the same one error, wherever they are cut", () =>
  forAll(
    Arbitrary.all([listOf(json, 4), noise, listOf(upTo(5000), 12), pick(1e6, 60)]),
    ([values, tail, cuts, maxBytes]) => {
      const lines = values.map(line);
      const bytes = Buffer.concat([...lines, tail]);
      const got = split(bytes, cuts, maxBytes);
      expect(got).toEqual(split(bytes, [], maxBytes));
      const sound = [...lines, { length: Infinity }].findIndex(({ length }) => length > maxBytes);
      expect(got.slice(0, sound).map(({ value }) => line(value))).toEqual(lines.slice(0, sound));
      expect(got.slice(0, -1).filter((each) => each._tag === "Violation")).toEqual([]);
      const mustFail = sound < lines.length || (tail.length > 0 && tail.at(-1) !== 10);
      expect(mustFail && got.at(-1)._tag !== "Violation").toBe(false);
    },
  ));

test("a result of any size comes back whole from its chunks, wherever they are cut", () =>
  forAll(
    Arbitrary.all([
      pick(0, 32_768, 36_864, 73_728),
      upTo(24),
      pick("x", "é", "😀"),
      listOf(upTo(2e5), 8),
    ]),
    ([near, offset, letter, cuts]) => {
      const length = Math.floor(Math.max(0, near - 20) / Buffer.byteLength(letter));
      const result = { t: "-".repeat(offset) + letter.repeat(length) };
      const bytes = Buffer.concat(Array.from(framesOf("i", result), line));
      const [first, ...pieces] = split(bytes, cuts, 50_000).map(({ value }) => value);
      const assembly = first.result
        ? undefined
        : Assembly.start(first.byteLength, first.chunkCount).success;
      const added = pieces.map(({ index, data }) => Result.getOrThrow(assembly.add(index, data)));
      expect(added.slice(0, -1).filter(Boolean)).toEqual([]);
      expect((first.result ?? added.at(-1).value).t === result.t).toBe(true);
    },
  ));

test("any MCP result becomes one that a strict host takes", () => {
  const field = Arbitrary.flatMap(json, (value) =>
    pick(value, undefined, "", "YQ", "image/png; a", "a:b"),
  );
  const fields = Object.fromEntries(
    ["text", "data", "blob", "mimeType", "uri", "name"].map((key) => [key, field]),
  );
  const type = pick("text", "image", "audio", "resource", "resource_link", "unknown", "other");
  const block = Arbitrary.all({
    type,
    ...fields,
    resource: Arbitrary.flatMap(Arbitrary.all(fields), (own) => pick(undefined, own)),
  });
  return forAll(Arbitrary.all({ content: listOf(block, 3), structuredContent: json }), (result) => {
    const made = Result.getOrThrow(toMakaResult(JSON.parse(JSON.stringify(result))));
    expect(() => checkResult(made)).not.toThrow();
  });
});

/** The far end of a link, with no socket. */
const farEnd = () => {
  const heard = [];
  const write = (chunk, _encoding, done) => (heard.push(JSON.parse(chunk)), done());
  const socket = new Duplex({ read: () => {}, write });
  const hear = async (fits) => {
    while (!heard.some(fits)) await turn();
    return heard.find(fits);
  };
  return { socket, heard, hear, link: overSocket(socket, 1e6) };
};

/** Mostly sound frames, so that a sequence gets somewhere; now and then one is spoilt, or noise. */
const scripts = (frames) =>
  listOf(
    Arbitrary.all({
      frame: pick(...frames),
      harm: pick(...Array(17).fill(""), "key", "json", "noise"),
      key: upTo(9),
      json,
      noise,
    }),
    10,
  );

const play = async (socket, script, fill) => {
  for (const step of script) {
    const [kind, fields] = step.frame;
    const frame = { kind: P + kind, ...fill(kind), ...fields };
    if (step.harm === "key") frame[Object.keys(frame)[step.key] ?? "extra"] = step.json;
    socket.push(
      step.harm === "noise" ? step.noise : line(step.harm === "json" ? step.json : frame),
    );
    await turn();
    await turn();
  }
  socket.push(null);
};

test("whatever a lender sends, its call ends, and is not-sent only if it was never admitted", async () => {
  const { host, view, run, logs } = await embeddedHost();
  const [accepted, result] = [["accepted"], ["result", { result: { content: [] } }]];
  const data = Buffer.from('{"content":[]}').toString("base64");
  const frames = [
    ...Array(3).fill(accepted),
    ...Array(2).fill(result),
    ...["rejected", "failed"].map((kind) => [kind, { message: "no" }]),
    ["progress", { current: 1, total: 2 }],
    ["result_start", { byteLength: 14, chunkCount: 1 }],
    ["result_chunk", { index: 0, data }],
  ];
  const seen = new Set();
  let runs = 0;
  await forAll(
    Arbitrary.all([pick("belay", "maka.interactive"), scripts(frames)]),
    async ([compositionId, script]) => {
      const { socket, heard, hear, link } = farEnd();
      logs.length = 0;
      host.take({ principal: { key: "k", name: "k" }, link });
      const versions = { protocolMin: 0, protocolMax: 0, compatibilityEpoch: 39, compositionId };
      socket.push(line({ kind: "hello", clientInstanceId: "p", ...versions }));
      const input = { registrationId: "r", offers: [offerOf("m")] };
      socket.push(line({ requestId: "1", operation: `${P}replace`, input }));
      await hear(({ ok }) => ok);
      const outcome = run(Effect.result(view.call({ sessionId: `s${++runs}`, tool: "m__who" })));
      const { invocationId } = await hear(({ kind }) => kind === `${P}call`);
      await play(socket, script, () => ({ invocationId }));
      const { failure } = await outcome;
      while (!logs.join().includes("has ended")) await turn();
      const admissions = heard.filter(({ kind }) => kind === `${P}admitted`).length;
      expect(admissions).toBe(failure?.delivery === "not-sent" ? 0 : 1);
      seen.add(failure?.delivery ?? "completed");
    },
    { runs: 80 },
  );
  expect(seen).toEqual(new Set(["not-sent", "unknown", "completed"]));
});

test("whatever a host sends, the link ends in a typed error, and only what was admitted has run, once", async () => {
  let runs = [];
  const note = defineTool({
    name: "note",
    description: "Notes",
    input: Schema.Struct({ id: Schema.String }),
    handler: ({ id }) => Effect.sync(() => void runs.push(id)),
  });
  const app = await embed(
    Belay.layer({ capabilities: [defineCapability({ name: "c", tools: [note] })] }),
  );
  const belay = await app.run(Effect.service(Belay));
  const ids = {
    offerId: "c",
    serverId: "c",
    toolName: "note",
    sessionId: "s",
    turnId: "t",
    toolCallId: "c",
  };
  const frames = ["a", "a", "b"].flatMap((id) => [
    ["call", { invocationId: id, ...ids, arguments: { id } }],
    ...["admitted", "cancel"].map((kind) => [kind, { invocationId: id }]),
  ]);
  frames.push(["session_release", { sessionId: "s" }], ["registration_release"], ["ping"]);
  const seen = new Set();
  await forAll(Arbitrary.all([pick("belay", "maka"), scripts(frames)]), async ([dialect, rest]) => {
    const { socket, hear, link } = farEnd();
    runs = [];
    const terms = {
      dialect,
      hostPathAccess: "none",
      services: [],
      onRegistered: () => Effect.void,
    };
    const served = Effect.flatMap(link, (own) =>
      serveHost({ link: own, epoch: 39 }, belay, new HostSessions(belay), terms),
    );
    const ended = app.run(Effect.flip(Effect.scoped(served)));
    const { registrationId } = (await hear(({ input }) => input)).input;
    const script = [{ frame: frames[0] }, ...rest];
    await play(socket, script, (kind) => /^(call|reg)/.test(kind) && { registrationId });
    seen.add((await ended)._tag);
    const admitted = script
      .filter(({ frame }) => frame[0] === "admitted")
      .map(({ frame }) => frame[1].invocationId);
    expect(runs).toEqual([...new Set(runs)].filter((id) => admitted.includes(id)));
    if (runs.length > 0) seen.add("a run");
  });
  expect(seen).toEqual(new Set(["LinkClosed", "Violation", "a run"]));
});
