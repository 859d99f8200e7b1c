// A host of epoch 39, written from the format's description. It shares nothing with belay's source,
// and like the real one answers any fault by closing the connection.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { WebSocketServer } from "ws";

const P = "client.capability.";
const size = (value) => Buffer.byteLength(JSON.stringify(value));
const is = (test) => (value) => assert(test(value), `bad value ${JSON.stringify(value)}`);
const id = is((v) => typeof v === "string" && /^[\w-]{1,128}$/.test(v));
const str = (n) => is((v) => typeof v === "string" && v.length > 0 && v.length <= n);
const anyText = is((v) => typeof v === "string");
const flag = is((v) => typeof v === "boolean");
const count = is((v) => Number.isSafeInteger(v) && v >= 0);
const among = (...all) => is((v) => all.includes(v));
const base64 = is((v) => v !== "" && Buffer.from(v, "base64").toString("base64") === v);
const unique = (keys) => assert.equal(new Set(keys).size, keys.length, "a repeat");
const list = (item, least, most) => (value) => {
  assert(value.length >= least && value.length <= most, `a list of ${value.length}`);
  value.forEach((each) => item(each));
};
const closed =
  (required, optional = {}) =>
  (value) => {
    for (const key of Object.keys(required)) assert(key in value, `no key ${key}`);
    for (const [key, each] of Object.entries(value)) {
      assert(key in required || key in optional, `extra key ${key}`);
      (required[key] ?? optional[key])(each);
    }
  };
const json = (root) => {
  let nodes = 0;
  const walk = (value, depth) => {
    assert(++nodes <= 8192 && depth <= 32, "JSON too large or deep");
    if (typeof value !== "object" || value === null) return;
    for (const [key, each] of Object.entries(value)) {
      str(256)(key);
      walk(each, depth + 1);
    }
  };
  walk(root, 1);
};

const KEYWORDS =
  "$defs $ref additionalProperties allOf anyOf const default definitions description enum examples exclusiveMaximum exclusiveMinimum format items maxItems maxLength maxProperties maximum minItems minLength minProperties minimum multipleOf oneOf pattern properties propertyNames required title type uniqueItems";

const inputSchema = (root) => {
  json(root);
  assert(root.type === "object" && size(root) <= 32 * 1024, "bad schema root");
  const walk = (node) => {
    if (typeof node === "boolean") return;
    for (const [key, value] of Object.entries(node)) {
      assert(KEYWORDS.split(" ").includes(key), `keyword ${key}`);
      if (/^(\$defs|definitions|properties)$/.test(key)) Object.values(value).forEach(walk);
      if (/^(items|additionalProperties|propertyNames|...Of|oneOf)$/.test(key))
        list(walk, 1, Infinity)([value].flat());
      if (key === "required" || key === "type") unique([value].flat());
      if (key === "enum") assert(value.length > 0, "empty enum");
      if (key === "multipleOf") assert(value > 0, "multipleOf");
      if (key === "pattern") RegExp(value);
      if (key === "$ref") assert(root[value.split("/")[1]][value.split("/")[2]], "loose $ref");
    }
  };
  walk(root);
};

const hints = ["readOnly", "destructive", "idempotent", "openWorld"].map((h) => [`${h}Hint`, flag]);
const tool = closed(
  { serverId: str(128), name: str(128), inputSchema },
  {
    description: str(8192),
    annotations: closed({}, { title: str(128), ...Object.fromEntries(hints) }),
  },
);
const offer = closed(
  {
    offerId: id,
    version: str(64),
    affinity: among("call", "turn", "session"),
    hostPathAccess: among("none", "cwd"),
    label: str(128),
    tools: list(tool, 1, 64),
  },
  { description: str(1024) },
);
const manifest = (value) => {
  const services = list(closed({ serviceId: id, version: str(64) }), 0, 32);
  closed({ registrationId: id, offers: list(offer, 0, 32) }, { services })(value);
  const tools = value.offers.flatMap((each) => each.tools);
  assert(tools.length <= 256 && size(value) <= 56 * 1024, "manifest too large");
  assert(value.offers.length + (value.services?.length ?? 0) > 0, "empty manifest");
  unique(value.offers.map(({ offerId }) => offerId));
  unique(tools.map(({ serverId, name }) => `${serverId}__${name.replace(/[^\w-]+/g, "_")}`));
};

const [type, mimeType, uri] = [anyText, str(256), str(4096)];
const BLOCKS = {
  text: closed({ type, text: anyText }),
  image: closed({ type, data: base64, mimeType: is((v) => /^image\/[^;\s]+$/.test(v)) }),
  audio: closed({ type, data: base64, mimeType }),
  resource: closed({ type, uri }, { mimeType, text: anyText, blob: base64 }),
  resource_link: closed({ type, uri }, { name: str(512), description: str(4096), mimeType }),
  unknown: closed({ type, value: json }),
};
export const checkResult = closed(
  { content: list((block) => BLOCKS[block.type](block), 0, 256) },
  { structuredContent: json },
);

const FRAMES = {
  accepted: [["dispatched"], {}],
  rejected: [["dispatched"], { message: str(4096) }],
  failed: [["accepted", "chunks"], { message: str(4096) }],
  progress: [["accepted", "chunks"], { current: count, total: count }],
  result: [["accepted"], { result: checkResult }],
  result_start: [["accepted"], { byteLength: count, chunkCount: count }],
  result_chunk: [["chunks"], { index: count, data: base64 }],
};

const hello = (epoch) =>
  closed(
    {
      kind: among("hello"),
      clientInstanceId: str(128),
      protocolMin: among(0),
      protocolMax: among(0),
      compatibilityEpoch: count,
      compositionId: anyText,
    },
    epoch < 27 ? { surface: among("capability-provider") } : {},
  );

/** On the socket `path`, or with none on a WebSocket. The test fails if it has found a fault. */
export const strictHost = async (path, { epoch = 39, compositionId = "maka.interactive" } = {}) => {
  const host = { faults: [], manifests: [], links: [], hostEpoch: randomUUID() };
  const calls = new Map();
  const send = (kind, fields) => host.links.at(-1).write({ kind: P + kind, ...fields });

  const advance = (call, kind, frame) => {
    const { invocationId } = frame;
    const end = (outcome) => {
      call.phase = "over";
      send("release", { invocationId });
      call.resolve(outcome);
    };
    if (kind === "accepted") {
      call.phase = "accepted";
      if (!call.isHeld) call.admit();
    } else if (kind === "progress") {
      const last = call.progress.at(-1) ?? { current: 0, total: frame.total };
      assert(frame.total >= 1 && frame.total <= 1024 && frame.total === last.total, "total");
      assert(frame.current >= last.current && frame.current <= frame.total, "current");
      call.progress.push({ current: frame.current, total: frame.total });
    } else if (kind === "result") {
      assert(size(frame.result) <= 40 * 1024, "inline result too large");
      end({ result: frame.result });
    } else if (kind === "result_start") {
      assert(frame.byteLength <= 24 * 2 ** 20, "result too large");
      assert.equal(frame.chunkCount, Math.ceil(frame.byteLength / 36_864));
      Object.assign(call, { phase: "chunks", start: frame });
    } else if (kind === "result_chunk") {
      assert.equal(frame.index, call.pieces.length);
      call.pieces.push(Buffer.from(frame.data, "base64"));
      if (call.pieces.length < call.start.chunkCount)
        return assert.equal(call.pieces.at(-1).length, 36_864);
      const whole = Buffer.concat(call.pieces);
      assert.equal(whole.length, call.start.byteLength);
      const result = JSON.parse(whole.toString());
      checkResult(result);
      end({ result });
    } else end({ [kind]: frame.message });
  };

  const take = (link, line) => {
    assert(Buffer.byteLength(line) < 768 * 1024, "frame too large");
    const frame = JSON.parse(line);
    if (link.hello === undefined) {
      if (epoch < 27 && frame.surface === undefined) return link.close();
      hello(epoch)((link.hello = frame));
      const fits = frame.compatibilityEpoch === epoch && frame.compositionId === compositionId;
      link.write({
        kind: fits ? "accepted" : "incompatible",
        hostEpoch: host.hostEpoch,
        ...(fits && { rootId: "0".repeat(64), connectionId: "c", selectedProtocol: 0 }),
        compatibilityEpoch: epoch,
        compositionId,
        compositionRevision: "3",
        state: "ready",
      });
      return link.write({ kind: "session.catalog.changed", revision: 1 });
    }
    if (frame.kind === undefined) {
      const { requestId, operation, input } = frame;
      const checks = { replace: manifest, unregister: closed({ registrationId: id }) };
      closed({ requestId: id, operation: anyText, input: checks[operation.slice(P.length)] })(
        frame,
      );
      if (link.manifest)
        send("registration_release", { registrationId: link.manifest.registrationId });
      host.manifests.push((link.manifest = input));
      const result = { registrationId: input.registrationId, revision: host.manifests.length };
      return link.write({ requestId, operation, ok: true, result });
    }
    const kind = frame.kind.slice(P.length);
    const [phases, fields] = FRAMES[kind];
    assert(kind !== "progress" || epoch >= 39, "no progress in this epoch");
    const evidence = kind === "accepted" &&
      epoch >= 86 && { admissionEvidence: closed({ kind: among("none") }) };
    closed({ kind: among(P + kind), invocationId: id, ...fields, ...evidence })(frame);
    const call = calls.get(frame.invocationId);
    call.frames.push(kind);
    if (call.phase === "over") return;
    assert(phases.includes(call.phase), `${kind} when ${call.phase}`);
    advance(call, kind, frame);
  };

  const join = (link) => {
    host.links.push(link);
    return (line) => {
      try {
        take(link, String(line));
      } catch (error) {
        host.faults.push(error.message);
        link.close();
      }
    };
  };
  const server = path
    ? createServer((socket) => {
        const write = (frame) => socket.write(`${JSON.stringify(frame)}\n`);
        const link = { socket, write, close: () => socket.destroy() };
        createInterface({ input: socket })
          .on("line", join(link))
          .on("error", () => {});
      }).listen(path)
    : new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", (socket, request) => {
        const write = (frame) => socket.send(JSON.stringify(frame));
        socket.on("message", join({ socket, request, write, close: () => socket.terminate() }));
      });
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    for (const link of host.links) link.close();
    expect(host.faults).toEqual([]);
  });

  const invoke = (kind, fields, isHeld) => {
    const invocationId = randomUUID();
    const call = {
      invocationId,
      isHeld,
      phase: "dispatched",
      frames: [],
      progress: [],
      pieces: [],
    };
    call.ended = new Promise((resolve) => (call.resolve = resolve));
    call.admit = () => send("admitted", { invocationId });
    call.cancel = () => {
      call.phase = "over";
      for (const last of ["cancel", "release"]) send(last, { invocationId });
    };
    calls.set(invocationId, call);
    send(kind, { invocationId, registrationId: host.manifests.at(-1).registrationId, ...fields });
    return call;
  };

  return Object.assign(host, {
    send,
    address: path ?? `ws://127.0.0.1:${server.address().port}`,
    registered: (times = 1) =>
      expect.poll(() => host.faults[0] ?? host.manifests.length >= times).toBe(true),
    /** With `isHeld`, it is not admitted until `admit`. */
    call: (name, args = {}, { isHeld, ...more } = {}) => {
      const [serverId, toolName] = name.split(".");
      const ids = { sessionId: "one", turnId: "t", toolCallId: "c", offerId: serverId };
      return invoke("call", { ...ids, serverId, toolName, arguments: args, ...more }, isHeld);
    },
    present: (method, input, more) =>
      invoke("service_call", {
        serviceId: "oauth_presentation",
        version: "1",
        method,
        input,
        ...more,
      }),
  });
};
