// Uses the parts of the library that load a dependency or a file of the package.
// Usage: node library.mjs SERVER [URL], where a URL adds the browser and the desktop.
import { Belay, browser, defineCapability, defineTool, desktop, mcpServer } from "belay-runtime";
import { Console, Effect, Schema } from "effect";

const [server, url] = process.argv.slice(2);

const add = defineTool({
  name: "add",
  description: "Adds two numbers",
  input: Schema.Struct({ a: Schema.Finite, b: Schema.Finite }),
  handler: ({ a, b }) => Effect.succeed({ sum: a + b }),
});

const capabilities = [
  defineCapability({ name: "math", tools: [add] }),
  mcpServer({ name: "s", command: process.execPath, args: [server, "{}"] }),
  ...(url ? [browser(), desktop()] : []),
];
const calls = {
  math__add: { a: 1, b: 2 },
  s__echo: { word: "rope" },
  ...(url && { browser__open: { url }, desktop__windows: {} }),
};

await Effect.gen(function* () {
  const belay = yield* Belay;
  for (const [tool, args] of Object.entries(calls)) {
    const { content } = yield* belay.call({ sessionId: "agent", tool, arguments: args });
    yield* Console.log(content[0].text);
  }
}).pipe(Effect.provide(Belay.layer({ capabilities })), Effect.runPromise);
