import { connect } from "node:net";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { Effect } from "effect";
import { expect, test } from "vitest";
import { decode, encode, lengthOf } from "../../src/native/desktop/x11/DbusCodec.ts";
import { EnvelopeScanner } from "../../src/native/framing/EnvelopeScanner.ts";
import { Framer } from "../../src/native/framing/Framer.ts";
import { segmentPath } from "../../src/native/files/SegmentLog.ts";
import { holdFilter } from "../../src/services/capabilities/browser/chromium/Filter.ts";
import { History } from "../../src/services/observers/journal/History.ts";
import { EventStream } from "../../src/services/capabilities/mcp/remote/EventStream.ts";
import { Workspace } from "../support/Workspace.ts";
import { anyJson, anyText, fuzz, inPieces, mutated, mutatedBytes, unlessItHangs } from "./Fuzz.ts";

const message = (dice) => {
  const body = anyJson(dice, ["id", "method", "result", "error"]);
  const fields = [
    ["jsonrpc", "2.0"],
    ["id", dice.pick([dice.below(1000), anyText(dice)])],
    ...dice.pick([[["result", body]], [["error", body]], Object.entries({ method: "m", body })]),
  ];
  return Object.fromEntries(dice.shuffled(fields));
};

test("the scanner finds the id and the kind that JSON.parse finds", () =>
  fuzz(message, (sent, dice) => {
    const scanner = new EnvelopeScanner();
    const text = JSON.stringify(sent, null, dice.pick(["", " ", "\t"]));
    for (const piece of inPieces(dice, Buffer.from(text))) scanner.scan(piece);
    expect([scanner.id, scanner.kind]).toEqual([sent.id, sent.method ? "request" : "response"]);
  }));

test("the framer reads a damaged line as JSON.parse does, and the line after it too", () =>
  fuzz(
    (dice) => mutatedBytes(dice, Buffer.from(mutated(dice, JSON.stringify(message(dice))))),
    (damaged, dice) => {
      const bytes = Buffer.concat([damaged, Buffer.from('\n{"next":1}\n')]);
      const read = [];
      const framer = new Framer({ maxBytes: 100, skipsNoise: false }, (frame) => {
        if (frame._tag === "NotJson") frame.envelope();
        if (frame._tag === "Message") read.push(frame.value);
      });
      for (const piece of inPieces(dice, bytes)) framer.push(piece);
      const lines = bytes.toString("latin1").split("\n");
      const wanted = lines.flatMap((line) => {
        try {
          return line.length > 100
            ? []
            : [JSON.parse(new TextDecoder().decode(Buffer.from(line, "latin1")))];
        } catch {
          return [];
        }
      });
      expect(JSON.stringify(read)).toBe(JSON.stringify(wanted));
    },
  ));

const readEvents = (pieces) => {
  const seen = { messages: [], bookmark: {} };
  const onFrame = ({ _tag, value }) => _tag === "Message" && seen.messages.push(value);
  const stream = new EventStream(1e6, { onFrame }, seen.bookmark);
  for (const piece of pieces) stream.push(piece);
  return JSON.stringify({ ...seen, bookmark: { ...seen.bookmark, lastWords: undefined } });
};

const eventStream = (dice) => {
  const lineEnd = dice.pick(["\n", "\r", "\r\n"]);
  const field = (name, value) => `${name}:${dice.pick(["", " "])}${value}${lineEnd}`;
  const wanted = { messages: [], bookmark: {} };
  const events = dice.some(4, (index) => {
    const [sent, type] = [message(dice), dice.pick([undefined, "message", "other"])];
    if (type !== "other") wanted.messages.push(sent);
    const lines = JSON.stringify(sent, null, dice.below(2)).split("\n");
    const parts = [
      lines.map((line) => field("data", line) + dice.pick(["", field("", "data: 1")])).join(""),
      type === undefined ? "" : field("event", type),
      field("id", (wanted.bookmark.lastEventId = `e${index}`)),
    ];
    return dice.shuffled(parts).join("") + lineEnd;
  });
  return { text: dice.pick(["", "\ufeff"]) + events.join(""), wanted };
};

test("server-sent events arrive as they were written, however they are cut", () =>
  fuzz(eventStream, ({ text, wanted }, dice) => {
    expect(readEvents(inPieces(dice, Buffer.from(text)))).toBe(JSON.stringify(wanted));
    const damaged = Buffer.from(mutated(dice, text, ["data:", "retry: 5\n", "id\n"]));
    expect(readEvents(inPieces(dice, damaged))).toBe(readEvents([damaged]));
  }));

/** A call with the type of an answer, which differs in nothing else that is read. */
const dbusAnswer = (dice) => {
  const typed = dice.some(4, () =>
    dice.pick([
      ["s", anyText(dice)],
      ["i", dice.below(2 ** 32) - 2 ** 31],
      ["u", dice.below(2 ** 31)],
      ["v", dice.below(1000) / 8],
    ]),
  );
  const [signature, body] = [typed.map(([code]) => code).join(""), typed.map(([, one]) => one)];
  const target = { name: `:1.${dice.below(999)}`, path: `/${"p".repeat(dice.below(9))}` };
  const bytes = encode(1, target, { interface: "a.b", member: "C", signature, body });
  bytes[1] = 2;
  return { bytes, body };
};

test("D-Bus values come back as they were written", () =>
  fuzz(dbusAnswer, ({ bytes, body }) => {
    expect(lengthOf(bytes)).toBe(bytes.length);
    expect(decode(bytes).result).toEqual(body.length > 1 ? body : (body[0] ?? null));
  }));

test("a damaged D-Bus message gives a value, or the RangeError that ends its connection", () =>
  fuzz(
    (dice) => {
      const signature = dice.text([..."aaa(){}vsogyubidxn"], 12);
      const body = dice.some(12, () => dice.pick([0, 1, 4, 8, 0x7601, 0x610261, -1]));
      const target = { name: ":1.1", path: "/" };
      const bytes = encode(1, target, { interface: "a.b", member: "C", signature, body });
      bytes[1] = 2;
      return mutatedBytes(dice, dice.oneIn(3) ? dbusAnswer(dice).bytes : bytes);
    },
    (bytes) => {
      let thrown = new RangeError();
      try {
        if (lengthOf(bytes) <= bytes.length) unlessItHangs(() => decode(bytes));
      } catch (error) {
        thrown = error;
      }
      expect(thrown).toBeInstanceOf(RangeError);
    },
  ));

test("the SOCKS filter judges the origin that was asked for, and hangs up on all else", async () => {
  const judged = [];
  // Everything is refused, so the filter connects to nothing.
  const refusal = ({ origin }) => (judged.push(origin), "refused");
  const request = (dice) => {
    const [host, port] = [dice.pick(["localhost", "127.0.0.1", "::1"]), 1024 + dice.below(60_000)];
    const [first, scheme] = dice.pick([
      [0x16, "https"],
      [0x47, "http"],
    ]);
    const head = [5, 1, 0, 5, 1, 0, 3, host.length];
    const bytes = Buffer.from([...head, ...Buffer.from(host), port >> 8, port & 255, first]);
    return { bytes, origin: `${scheme}://${host === "::1" ? "[::1]" : host}:${port}` };
  };
  await Effect.gen(function* () {
    const { port } = new URL((yield* holdFilter(refusal)).address);
    const send = async (pieces) => {
      const socket = connect({ host: "127.0.0.1", port, noDelay: true }).resume();
      const closed = once(socket, "close").catch(() => {});
      for (const piece of pieces) await new Promise((done) => socket.write(piece, done));
      socket.end();
      await closed;
      return judged.splice(0);
    };
    const check = async ({ bytes, origin }, dice) => {
      expect((await send(inPieces(dice, mutatedBytes(dice, bytes)))).length).toBeLessThan(2);
      expect(await send(inPieces(dice, bytes))).toEqual([origin]);
    };
    yield* Effect.promise(() => fuzz(request, check, { each: 2 }));
  }).pipe(Effect.scoped, Effect.runPromise);
});

test("a damaged journal record is passed over or shown, and costs no other record", () => {
  const folder = new Workspace().path("journal");
  mkdirSync(folder);
  const record = { v: 1, id: "a-1", at: 5, session: "s", tool: "t", delivery: "completed", ms: 1 };
  const damaged = (dice) => {
    const { delivery, ...dispatched } = { ...record, owner: anyText(dice) };
    const key = dice.pick([...Object.keys(record), "owner", "method", "reason"]);
    const odd = { ...dispatched, ...(dice.oneIn(2) && { delivery }), [key]: anyJson(dice) };
    return mutated(dice, JSON.stringify(odd), ["e99", "9999999999999999"]);
  };
  const query = { sinceMs: 0, concerns: () => true, endedAs: () => true };
  return fuzz(
    (dice) => dice.some(10, () => damaged(dice)),
    (lines) => {
      const sound = JSON.stringify({ ...record, id: "sound-1" });
      writeFileSync(segmentPath(folder, 1), [...lines, sound, ""].join("\n"));
      expect(new History(folder, query).newest(99).map(({ id }) => id)).toContain("sound-1");
    },
    { each: 3 },
  );
});
