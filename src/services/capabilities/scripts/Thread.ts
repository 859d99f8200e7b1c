// The entry point of a script's thread. QuickJS blocks the thread that it runs on.
import { readFileSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { type JSValueHandle, MAX_STACK_SIZE, QuickJS } from "quickjs-wasi";
import { transform } from "sucrase";
import { type FromScript, type Media, SCRIPT_LIMITS, type ToScript } from "./Messages.ts";
import { PRELUDE } from "./Prelude.ts";

// oxlint-disable-next-line unicorn/require-post-message-target-origin -- a thread's port has no origin
const post = (message: FromScript): void => parentPort?.postMessage(message);

const LONGEST_NAME = 2000;

const vm = await QuickJS.create({
  wasm: readFileSync(new URL(import.meta.resolve("quickjs-wasi/quickjs.wasm"))),
  memoryLimit: SCRIPT_LIMITS.memoryBytes,
  maxStackSize: MAX_STACK_SIZE,
  onUnhandledRejection: (promise: JSValueHandle, reason: JSValueHandle, isHandled: boolean) => {
    if (isHandled) unhandled.delete(promise.identity);
    else unhandled.set(promise.identity, reason.toString());
  },
});

/** Failures that the script has not looked at, such as that of a call which it did not await. */
const unhandled = new Map<unknown, string>();
let openCalls = 0;
let outputLeft = SCRIPT_LIMITS.outputCharacters;
let mediaLeft = SCRIPT_LIMITS.mediaCharacters;
const media: Array<Media> = [];
let hasEnded = false;
let returned: string | undefined;

const end = (message: FromScript): void => {
  if (!hasEnded) post(message);
  hasEnded = true;
};

const fail = (reason: string): void =>
  end({ _tag: "Failed", reason: reason.slice(0, SCRIPT_LIMITS.outputCharacters) });

const attach = ([type, mimeType = "", data = ""]: ReadonlyArray<string>): void => {
  if ((mediaLeft -= data.length + mimeType.length + LONGEST_NAME) < 0)
    return fail("It returned too many pictures and sounds. Return fewer.");
  // Encoded anew, since a client refuses a whole result for base64 that is not well formed.
  media.push({
    type: type === "audio" ? type : "image",
    mimeType,
    data: Buffer.from(data, "base64").toString("base64"),
  });
};

const receive = ([tag, ...parts]: ReadonlyArray<string>): void => {
  if (hasEnded) return;
  const [text = "", server = "", tool = "", args = ""] = parts;
  if (tag === "Media") return attach(parts);
  if (tag === "Failing") return post({ _tag: tag });
  if (tag === "Failed") return fail(text);
  if (tag === "Call") {
    if (server.length + tool.length > LONGEST_NAME)
      return fail("It called a name that is too long to be a tool's.");
    if (++openCalls > SCRIPT_LIMITS.callsAtOnce) return fail("It has too many calls open.");
    return post({ _tag: "Call", id: Number(text), server, tool, args });
  }
  if ((outputLeft -= text.length + 1) < 0)
    return fail(
      `It returned and logged more than ${SCRIPT_LIMITS.outputCharacters} characters. Return less.`,
    );
  if (tag === "Log") post({ _tag: "Log", text });
  else returned = text;
};

/** Lets the script go on until it waits again. */
const step = (work: () => JSValueHandle): void => {
  try {
    work().dispose();
    vm.executePendingJobs();
  } catch (error) {
    fail(String(error));
  }
  if (openCalls > 0) return;
  const [ignored] = unhandled.values();
  if (ignored !== undefined) fail(`Nothing awaited or caught this: ${ignored}`);
  else if (returned === undefined) fail("It waits for a promise that nothing will settle.");
  else end({ _tag: "Returned", text: returned, media });
};

const send = vm.newFunction(
  "send",
  (...args) => (receive(args.map((arg) => arg.toString())), vm.undefined),
);
const entries = vm.callFunction(vm.evalCode(PRELUDE, "prelude"), vm.undefined, send);
const [start, answer] = [entries.getProp("0"), entries.getProp("1")];

const withoutTypes = (code: string): string =>
  transform(code, { transforms: ["typescript"], disableESTransforms: true }).code;

/** What is added is on the script's first line, so that errors name its lines as they were written. */
const asFunction = (written: string): string => {
  const body = /^\s*```\w*(\r?\n[^]*)```\s*$/.exec(written)?.[1] ?? written;
  // A script that is one function, called or not, means that function's result.
  if (/^\s*(async\b|function\b|\()/.test(body))
    try {
      return withoutTypes(
        `(async () => ((value) => typeof value === "function" ? value() : value)((${body.trimEnd().replace(/;$/, "")}\n)))`,
      );
    } catch {
      // It is several statements.
    }
  return withoutTypes(`(async () => {${body}\n})`);
};

step(() =>
  vm.callFunction(start, vm.undefined, vm.evalCode(asFunction(workerData as string), "script")),
);

parentPort?.on("message", ({ id, json }: ToScript) => {
  openCalls--;
  step(() =>
    vm.withScope((scope) =>
      scope.escape(
        vm.callFunction(answer, vm.undefined, vm.newString(String(id)), vm.newString(json)),
      ),
    ),
  );
});
