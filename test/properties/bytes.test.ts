import { PassThrough } from "node:stream";
import { Arbitrary, Effect, Layer, Schema } from "effect";
import { expect, test } from "vitest";
import { Belay, defineCapability, defineTool, mcpServer, Output } from "../../src/index.ts";
import { Framer } from "../../src/native/framing/Framer.ts";
import * as StreamTransport from "../../src/native/framing/StreamTransport.ts";
import * as RevisionRouter from "../../src/services/gateway/RevisionRouter.ts";
import { anyTool, fakeTransport } from "../support/FakeServer.ts";
import { forAll, pick } from "../support/Property.ts";
import { RawClient } from "../support/RawClient.ts";

const {
  Array: List,
  Boolean: Flag,
  Json,
  Literal,
  optionalKey,
  Record,
  String: Text,
  Struct,
  Union,
} = Schema;

const extras = {
  annotations: optionalKey(
    Struct({ audience: List(Schema.Literals(["user", "assistant"])), priority: Schema.Int }),
  ),
  _meta: optionalKey(Record(Text, Json)),
};
const Block = Union([
  Struct({ type: Literal("text"), text: Text, ...extras }),
  Struct({ type: Schema.Literals(["image", "audio"]), data: Text, mimeType: Text, ...extras }),
  Struct({ type: Literal("resource_link"), uri: Text, name: Text, ...extras }),
  Struct({ type: Literal("resource"), resource: Struct({ uri: Text, blob: Text }), ...extras }),
  Struct({ type: Literal("from a later revision"), payload: Json }),
]);
const Result = Struct({
  content: List(Block),
  isError: optionalKey(Flag),
  structuredContent: optionalKey(Record(Text, Json)),
  _meta: extras._meta,
  fromALaterRevision: optionalKey(Json),
});

const asJson = (value) => JSON.parse(JSON.stringify(value));

const inPieces = (bytes, size) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );

const give = defineTool({
  name: "give",
  description: "Gives back what it is given",
  input: Struct({ result: Schema.Unknown }),
  handler: ({ result }) => Effect.succeed(Output.result(result)),
});
const transport = fakeTransport({
  lists: () => ({ tools: [anyTool("give")] }),
  onMessage: ({ id, method, params }, server) =>
    method === "tools/call" && (server.send({ id, result: params.arguments.result }), true),
});
const layer = Belay.layer({
  capabilities: [
    mcpServer({ name: "server", transport }),
    defineCapability({ name: "code", tools: [give] }),
  ],
});

test("10. results arrive whole, however the bytes are cut", () =>
  forAll(
    Arbitrary.all({
      result: Arbitrary.schema(Result),
      from: pick("server", "code"),
      pieceSize: pick(65_536, 1, 3, 50),
    }),
    async ({ result, from, pieceSize }) => {
      const [input, stdout] = [new PassThrough(), new PassThrough()];
      const write = (line) =>
        inPieces(Buffer.from(line), pieceSize).forEach((piece) => input.write(piece));
      const client = new RawClient({ stdout, stdin: { write } });
      const served = StreamTransport.make(input, stdout, {
        maxBytes: 2 ** 23,
        skipsNoise: false,
      }).pipe(
        Effect.flatMap((link) =>
          Belay.use((view) =>
            RevisionRouter.serve(link, { view, sessionId: "client", cwd: "/", abort: Effect.void }),
          ),
        ),
        Effect.scoped,
        Effect.provide(Layer.fresh(layer)),
        Effect.runPromise,
      );
      const answer = await client.request("tools/call", {
        name: `${from}__give`,
        arguments: { result },
      });
      input.end();
      await served;
      expect(JSON.stringify(answer.result)).toBe(JSON.stringify(asJson(result)));
    },
  ));

const messages = Arbitrary.all({
  id: Arbitrary.schema(Union([Schema.Int, Schema.Literals(["a", 'b"},', "\\", "é"])])),
  isIdFirst: pick(true, false),
  kind: pick("result", "error", "method"),
  // An id inside the body, or one spelled out in a string, is not the message's own.
  body: Arbitrary.map(Arbitrary.schema(Json), (value) => ({
    id: "inner",
    text: '","id":0,"',
    value,
  })),
  padding: pick(0, 0, 100, 1000),
});

test("9. a line is kept whole or dropped by name, and spoils no other line", () =>
  forAll(
    Arbitrary.all({
      sent: Arbitrary.array(messages, { maxLength: 8 }),
      maxBytes: pick(150, 500),
      pieceSize: pick(65_536, 1, 7, 64),
    }),
    ({ sent, maxBytes, pieceSize }) => {
      const lines = sent.map(({ id, isIdFirst, kind, body, padding }) => {
        const rest = { [kind]: body, padding: "é".repeat(padding) };
        return JSON.stringify(isIdFirst ? { id, ...rest } : { ...rest, id });
      });
      const frames = [];
      const framer = new Framer({ maxBytes, skipsNoise: false }, (frame) => frames.push(frame));
      for (const piece of inPieces(
        Buffer.from(lines.map((line) => `${line}\n`).join("")),
        pieceSize,
      ))
        framer.push(piece);

      const expected = lines.flatMap((line, index) => {
        const [value, bytes] = [JSON.parse(line), Buffer.byteLength(line)];
        const dropped = {
          _tag: "Dropped",
          id: value.id,
          kind: sent[index].kind === "method" ? "request" : "response",
        };
        return bytes <= maxBytes
          ? [{ _tag: "Message", value, bytes }]
          : [{ _tag: "Overflowing" }, dropped, { _tag: "Recovered" }];
      });
      expect(frames).toEqual(expected);
    },
  ));
