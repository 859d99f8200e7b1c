// The entry point of a script's thread. QuickJS blocks the thread that it runs on.
import { readFileSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { type JSValueHandle, MAX_STACK_SIZE, QuickJS } from "quickjs-wasi";
import { transform } from "sucrase";
import { type FromScript, SCRIPT_LIMITS, type ToScript } from "./Messages.ts";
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
let hasEnded = false;
let returned: string | undefined;

const end = (message: FromScript): void => {
  if (!hasEnded) post(message);
  hasEnded = true;
};

const fail = (reason: string): void =>
  end({ _tag: "Failed", reason: reason.slice(0, SCRIPT_LIMITS.outputCharacters) });

const receive = ([
  tag,
  text = "",
  server = "",
  tool = "",
  args = "",
]: ReadonlyArray<string>): void => {
  if (hasEnded) return;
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
  else end({ _tag: "Returned", text: returned });
};

const send = vm.newFunction(
  "send",
  (...args) => (receive(args.map((arg) => arg.toString())), vm.undefined),
);
const entries = vm.callFunction(vm.evalCode(PRELUDE, "prelude"), vm.undefined, send);
const [start, answer] = [entries.getProp("0"), entries.getProp("1")];

step(() => {
  // On one line with the script's first, so that errors name its lines as they were written.
  const { code } = transform(`(async () => {${workerData as string}\n})`, {
    transforms: ["typescript"],
    disableESTransforms: true,
  });
  return vm.callFunction(start, vm.undefined, vm.evalCode(code, "script"));
});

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
