// An Effect app that runs its own tools beside an MCP server: node examples/embedding.mjs
import { fileURLToPath } from "node:url";
import { Belay, defineCapability, defineTool, mcpServer, sessionResource } from "belay-runtime";
import { Console, Effect, Fiber, Schema, Stream } from "effect";

// Each session gets its own, at its first use. Release and close free it.
const notebook = sessionResource("notebook", (sessionId) =>
  Effect.acquireRelease(Effect.succeed([]), (lines) =>
    Console.log(`${sessionId}'s notebook had ${lines.length} line(s)`),
  ),
);

const jot = defineTool({
  name: "jot",
  displayName: "Jot a note",
  description: "Adds a line to this session's notebook",
  input: Schema.Struct({ line: Schema.NonEmptyString }),
  handler: Effect.fn(function* ({ line }, { use }) {
    const lines = yield* use(notebook);
    return { lines: lines.push(line) };
  }),
});

const runtime = Belay.layer({
  capabilities: [
    defineCapability({ name: "notes", label: "Notes", description: "Scratch notes", tools: [jot] }),
    mcpServer({
      name: "everything",
      command: process.execPath,
      args: [
        fileURLToPath(
          new URL(
            "../node_modules/@modelcontextprotocol/server-everything/dist/index.js",
            import.meta.url,
          ),
        ),
      ],
    }),
  ],
});

const program = Effect.gen(function* () {
  const belay = yield* Belay;
  const settled = yield* (yield* belay.events).pipe(
    Stream.filter((event) => event._tag === "CallSettled"),
    Stream.map(({ name, delivery }) => `${name} ${delivery}`),
    Stream.runCollect,
    Effect.forkScoped,
  );
  const call = (tool, args, options) =>
    belay.call({ sessionId: "agent", tool, arguments: args, ...options }).pipe(
      Effect.match({
        onSuccess: (result) => result.content[0].text,
        onFailure: (error) => `${error._tag} (${error.delivery})`,
      }),
      Effect.tap(Console.log),
    );

  const sum = yield* call("everything__get-sum", { a: 2, b: 3 });
  yield* call("notes__jot", { line: sum });
  yield* call("notes__jot", { line: "" });
  yield* call("notes__jot", { line: "never written" }, { accept: () => Effect.fail("declined") });
  yield* call(
    "everything__trigger-long-running-operation",
    { duration: 60 },
    { timeout: "1 second" },
  );

  yield* belay.releaseSession("agent");
  yield* belay.close;
  yield* Console.log((yield* Fiber.join(settled)).join(", "));
});

await program.pipe(Effect.scoped, Effect.provide(runtime), Effect.runPromise);
