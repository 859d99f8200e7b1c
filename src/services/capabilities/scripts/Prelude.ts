import { SCRIPT_LIMITS } from "./Messages.ts";

/** JavaScript itself asks any object for these, so they cannot stand for a server or a tool. */
export const RESERVED_NAMES: ReadonlyArray<string> = ["then", "toJSON"];

/**
 * Runs inside QuickJS, before the script. Given the function that reaches belay, it sets up `tools`
 * and `console`, and gives the function that starts the script and the one that answers a call.
 * Integers beyond 2^53, such as ids, are `BigInt`s there, so that they keep their digits.
 * A script that throws sends no more calls, but waits for those that are open, so that their outcome is known.
 */
export const PRELUDE = String.raw`(send) => {
  const { parse, stringify, rawJSON } = JSON;
  const exact = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  const plain = (_, value) =>
    typeof value === "bigint" ? rawJSON(String(value))
    : value instanceof Map ? Object.fromEntries(value)
    : value instanceof Set ? [...value]
    : value instanceof Promise ? "[a Promise that was not awaited]"
    : value instanceof Error ? { ...value, message: value.message }
    : value;
  JSON.parse = (text, reviver) =>
    !/\d{16}/.test(text) ? parse(text, reviver)
    : typeof reviver !== "function" ? parse(text, exact)
    : parse(text, function (key, value, context) { return reviver.call(this, key, exact(key, value, context), context); });
  BigInt.prototype.toJSON = function () { return rawJSON(String(this)); };
  const read = JSON.parse;
  const show = (value, replacer = plain) => (typeof value === "string" ? value : stringify(value, replacer) ?? String(value));
  let media = 0;
  const withoutMedia = (key, value) => {
    if (!["image", "audio"].includes(value?.type) || typeof value.data !== "string" || typeof value.mimeType !== "string") return plain(key, value);
    send("Media", value.type, value.mimeType, value.data);
    return "[" + value.type + " " + ++media + ", attached]";
  };

  const open = new Map();
  const waiting = [];
  let lastId = 0;
  const sendNext = () => {
    if (failure !== undefined || open.size >= ${SCRIPT_LIMITS.callsAtOnce} || waiting.length === 0) return;
    const next = waiting.shift();
    open.set(++lastId, next);
    send("Call", String(lastId), next.server, next.tool, next.args);
  };
  const call = (server, tool, args = {}) =>
    new Promise((resolve, reject) => {
      waiting.push({ server, tool, args: stringify(args, plain) ?? "null", resolve, reject, error: new Error() });
      sendNext();
    });
  const named = (target, make) =>
    new Proxy(target, {
      get: (_, name) => (typeof name === "string" && !${JSON.stringify(RESERVED_NAMES)}.includes(name) ? make(name) : undefined),
      ownKeys: () => { throw new TypeError("A script cannot list tools. Use search_tools"); },
    });
  globalThis.tools = named({}, (server) => named((args) => call("", server, args), (tool) => (args) => call(server, tool, args)));
  const log = (...values) => send("Log", values.map((value) => show(value)).join(" "));
  globalThis.console = new Proxy({}, { get: () => log });

  let failure;
  const failIfQuiet = () => failure !== undefined && open.size === 0 && send("Failed", failure);
  const describe = (error) => {
    const line = /script:(\d+)/.exec(error?.stack ?? "")?.[1];
    return (error instanceof Error ? String(error) : show(error)) + (line ? " (line " + line + ")" : "");
  };
  return [
    (script) =>
      void script()
        .then((value) => send("Returned", value === undefined ? "" : show(value, withoutMedia)))
        .catch((error) => {
          failure = describe(error) + (waiting.length > 0 ? ". " + waiting.length + " later calls were waiting, and were not sent" : "");
          send("Failing");
          failIfQuiet();
        }),
    (id, json) => {
      const { resolve, reject, error: thrown } = open.get(+id);
      open.delete(+id);
      const { result, error } = read(json);
      if (failure !== undefined) return failIfQuiet();
      if (error) reject(Object.assign(thrown, error));
      else resolve(result);
      sendNext();
    },
  ];
}`;
