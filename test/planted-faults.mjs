// Shows that each guarantee's property can fail: plants the fault that it is about in a copy of the
// project, runs that property alone, and expects it to be falsified. An argument picks the faults
// whose description, or whose property's title, has that text.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { root } from "../scripts/project.mjs";

/** The property's file and title, the fault, the file to plant it in, the sound text, the faulty. */
const FAULTS = [
  [
    "calls",
    "1. every",
    "a call has no deadline",
    "services/runtime/CallPipeline.ts",
    "renewDeadline = limitAnswer(call, prepared);",
    "",
  ],
  [
    "calls",
    "1. every",
    "an interrupted call is announced twice",
    "services/runtime/CallPipeline.ts",
    "work.interruptUnsafe();",
    "work.interruptUnsafe(); announce(callState, outcome);",
  ],
  [
    "calls",
    "2. no call",
    "a failed call is sent again",
    "services/runtime/CallPipeline.ts",
    "return channel.send;",
    "return Effect.retry(channel.send, { times: 1 });",
  ],
  [
    "calls",
    "2. no call",
    "a dispatched call is called not-sent",
    "services/runtime/Call.ts",
    "this.#isDispatched = true;",
    "",
  ],
  [
    "held",
    "2. a held",
    "a spent requestState begins a new call",
    "services/runtime/ClientHandle.ts",
    "whyNotAgain(caller?.continuation)",
    "undefined",
  ],
  [
    "held",
    "2. a held",
    "a call that nobody comes back for is kept",
    "services/gateway/SuspendedCalls.ts",
    "Fiber.await(held.work), forget",
    "Fiber.await(held.work), Effect.never",
  ],
  [
    "calls",
    "3. nothing",
    "a refusal is ignored",
    "services/runtime/CallPipeline.ts",
    "Effect.mapError((cause) => new NotAccepted({ cause }))",
    "Effect.ignore",
  ],
  [
    "calls",
    "3. nothing",
    "policy is skipped",
    "services/runtime/CallPipeline.ts",
    "if (verdict !== undefined) yield* verdict;",
    "",
  ],
  [
    "sessions",
    "4. abort",
    "abort frees resources",
    "services/runtime/SessionState.ts",
    'by !== "abort"',
    "true",
  ],
  [
    "sessions",
    "4. abort",
    "the server is not told",
    "services/rpc/OutgoingRequests.ts",
    "if (reason === undefined) return;",
    "return;",
  ],
  [
    "sessions",
    "5. release",
    "a call does not wait for a release",
    "services/runtime/SessionState.ts",
    'return state.phase === "open"',
    "return true",
  ],
  [
    "sessions",
    "5. release",
    "only the first failure is reported",
    "services/runtime/SessionState.ts",
    "failures: message.failures",
    "failures: message.failures.slice(0, 1)",
  ],
  [
    "sessions",
    "6. close",
    "a second closer does not wait",
    "services/runtime/Runtime.ts",
    "if (isClosing) return Effect.void;",
    "if (isClosing) return Deferred.succeed(closed, []);",
  ],
  [
    "sessions",
    "6. close",
    "close waits for a stubborn tool",
    "services/runtime/CallPipeline.ts",
    "clock.sleep(timing.interrupt)",
    "Effect.never",
  ],
  [
    "supervision",
    "7. every",
    "a server starts before the last has stopped",
    "actor/Supervisor.ts",
    "Scope.use(Effect.raceFirst(live(generation), stopped), generation.scope)",
    "Effect.ensuring(Scope.provide(Effect.raceFirst(live(generation), stopped), generation.scope), Effect.forkDetach(Scope.close(generation.scope, Exit.void)))",
  ],
  [
    "processes",
    "7. no real",
    "the reaper is not told of a group",
    "native/process/Processes.ts",
    "yield* reaper.watch(started.pid);",
    "",
  ],
  [
    "supervision",
    "8. a faulty",
    "a hung server is never replaced",
    "services/capabilities/mcp/Probe.ts",
    "if (isProbing) return Effect.void;",
    "return Effect.void;",
  ],
  [
    "supervision",
    "9. calls",
    "calls in flight are not counted",
    "services/runtime/Sessions.ts",
    "callsInFlight >= limits.callsInFlight",
    "false",
  ],
  [
    "supervision",
    "9. calls",
    "restarts have no pause",
    "actor/Supervisor.ts",
    "Duration.isZero(pause)",
    "true",
  ],
  [
    "bytes",
    "9. a line",
    "a line has no limit",
    "native/framing/Framer.ts",
    "this.#bytes > maxBytes",
    "false",
  ],
  [
    "bytes",
    "10. results",
    "only a result's content is passed on",
    "services/capabilities/mcp/ResultValidation.ts",
    "isListOfObjects(list)) return Effect.succeed(result);",
    "isListOfObjects(list)) return Effect.succeed({ content: list });",
  ],
  [
    "steps",
    "11. a",
    "a tree that could not be read proves an absence",
    "services/capabilities/steps/Postconditions.ts",
    "isComplete && front.length > 1 && partial === undefined",
    "true",
  ],
  [
    "dropin",
    "12. agents",
    "servers are shared by default",
    "services/capabilities/mcp/McpProvider.ts",
    "SharedServer.make(options.name, access, isShared)",
    "SharedServer.make(options.name, access, true)",
  ],
  [
    "dropin",
    "12. agents",
    "numbers are read as doubles",
    "protocol/json/JsonText.ts",
    "if (!MAY_CHANGE.test(text)) return value;",
    "return value;",
  ],
  [
    "dropin",
    "12. agents",
    "arguments are validated by default",
    "services/capabilities/mcp/McpProvider.ts",
    "options.validateArguments === true",
    "options.validateArguments !== false",
  ],
  [
    "dropin",
    "12. agents",
    "a call has a total deadline",
    "actor/Timing.ts",
    "call: Duration.infinity,",
    "call: Duration.minutes(2),",
  ],
  [
    "dropin",
    "12. agents",
    "progress does not put the deadline off",
    "services/runtime/CallPipeline.ts",
    "(renewDeadline?.(), onProgress(progress))",
    "onProgress(progress)",
  ],
  [
    "dropin",
    "12. agents",
    "a session's own server is stopped when idle",
    "services/capabilities/mcp/McpProvider.ts",
    "isShared ? timing.idle : Duration.infinity",
    "timing.idle",
  ],
  [
    "dropin",
    "12. agents",
    "roots are not offered",
    "services/capabilities/mcp/ServerOptions.ts",
    "roots = true } = options",
    "roots = false } = options",
  ],
  [
    "dropin",
    "12. agents",
    "a change of roots is not passed on",
    "services/capabilities/mcp/Roots.ts",
    "peer()?.notify(ROOTS_CHANGED)",
    "peer()",
  ],
  [
    "dropin",
    "12. agents",
    "one session's lists are shown to another",
    "services/capabilities/mcp/Instance.ts",
    "isPristine || purpose.owner === undefined",
    "true",
  ],
  [
    "dropin",
    "12. agents",
    "a late question is put to nobody",
    "services/capabilities/mcp/Forwarding.ts",
    "if (owner === undefined) return found;",
    'if (owner === undefined || (Result.isSuccess(found) && found.success.over !== Effect.never)) return found; return Result.fail("nobody");',
  ],
  [
    "../services/integrations/cursor/wire",
    "frames come back",
    "a frame's parts overwrite each other",
    "services/integrations/cursor/wire/Framing.ts",
    "this.#filling.set(part, this.#filled);",
    "this.#filling.set(part);",
  ],
  [
    "../services/integrations/cursor/wire",
    "broken streams",
    "reading goes on after the end",
    "services/integrations/cursor/wire/Framing.ts",
    "let offset = 0;",
    "let offset = 0; this.#isOver = false;",
  ],
  [
    "../services/integrations/cursor/wire",
    "any bytes",
    "a message that cannot be decoded is a crash",
    "services/integrations/cursor/Reading.ts",
    "yield* Effect.fromResult(decode(frame.payload))",
    "yield* Effect.orDie(Effect.fromResult(decode(frame.payload)))",
  ],
  [
    "../services/integrations/lending/properties",
    "any bytes",
    "a line is measured by its last part",
    "services/integrations/lending/wire/StrictJson.ts",
    "this.#line.bytes > this.#maxBytes",
    "chunk.length > this.#maxBytes",
  ],
  [
    "../services/integrations/lending/properties",
    "a result of any size",
    "each piece lacks a byte",
    "services/integrations/lending/wire/Chunks.ts",
    "(index + 1) * PIECE_BYTES }",
    "(index + 1) * PIECE_BYTES - 1 }",
  ],
  [
    "../services/integrations/lending/properties",
    "any MCP result",
    "a block of an unknown kind goes out as it is",
    "services/integrations/lending/wire/Results.ts",
    '{ type: "unknown", value: block }',
    "(block as Block)",
  ],
  [
    "../services/integrations/lending/properties",
    "whatever a lender",
    "a lost call is always not-sent",
    "services/integrations/lending/host/Invocation.ts",
    'this.#phase === "dispatched" ? "not-sent" : "unknown"',
    '"not-sent"',
  ],
  ...[
    [
      "stdio",
      "links are not followed",
      "native/files/Links.ts",
      "?.isSymbolicLink() === true",
      "?.isFIFO() === true",
    ],
    [
      "stdio",
      "a value that cannot be judged is allowed",
      "services/runtime/Policy.ts",
      "byName === true && doubted === undefined",
      "byName === true",
    ],
    [
      "stdio",
      "only a list's first item is judged",
      "services/runtime/Conditions.ts",
      "holder.flatMap(",
      "holder.slice(0, 1).flatMap(",
    ],
    [
      "stdio",
      "a profile's rule can widen",
      "services/runtime/Policy.ts",
      "rank(a) - rank(b)",
      "rank(b) - rank(a)",
    ],
    [
      "tool search",
      "readOnly hides nothing",
      "services/views/ConfiguredView.ts",
      "isOnlyForReading: config.profile.readOnly",
      "isOnlyForReading: false",
    ],
    [
      "a token",
      "a token's profile is ignored",
      "services/gateway/http/HttpServer.ts",
      "view: seen,",
      "view,",
    ],
  ].map(([door, ...fault]) => ["privilege", `13. .* ${door}`, ...fault]),
  [
    "../services/integrations/lending/properties",
    "whatever a host",
    "a call runs before it is admitted",
    "services/integrations/lending/provider/Invocations.ts",
    "return own.isAdmitted.await;",
    "return Effect.void;",
  ],
  [
    "cluster",
    "2. a request that a node",
    "a node serves what Cluster has resent",
    "services/gateway/cluster/Exchanges.ts",
    "return seen.add(number);",
    "return true;",
  ],
];

// This fault leaves real processes behind, so that copy's server ends itself after the check.
const SELF_LIMITED = 'setTimeout(() => process.kill(0, "SIGKILL"), 9000);\n';

const copy = mkdtempSync(join(tmpdir(), "belay-faults-"));
process.on("exit", () => rmSync(copy, { recursive: true }));
for (const name of [
  "src",
  "test",
  "scripts",
  "package.json",
  "tsconfig.json",
  "tsconfig.build.json",
  "vitest.config.ts",
]) {
  cpSync(join(root, name), join(copy, name), { recursive: true });
}
symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
// The properties need no display or browser.
writeFileSync(join(copy, "test/support/packages.mjs"), "export default () => {};\n");
const fixture = join(copy, "test/fixtures/server.mjs");
writeFileSync(fixture, SELF_LIMITED + readFileSync(fixture, "utf8"));

const env = { ...process.env, BELAY_TEST_NO_SHRINKING: "1", NO_COLOR: "1" };
const node = (...args) => spawnSync(process.execPath, args, { cwd: copy, env, encoding: "utf8" });

const [wanted = ""] = process.argv.slice(2);
const chosen = FAULTS.filter(([, title, fault]) => `${title} ${fault}`.includes(wanted));
if (chosen.length === 0) throw new Error(`No fault or property's title has: ${wanted}`);

for (const [suite, title, fault, file, sound, faulty] of chosen) {
  const path = join(copy, "src", file);
  const source = readFileSync(path, "utf8");
  if (!source.includes(sound)) throw new Error(`src/${file} no longer has: ${sound}`);
  writeFileSync(
    path,
    source.replace(sound, () => faulty),
  );
  const built = ["processes", "privilege"].includes(suite)
    ? node("scripts/build.mjs")
    : { status: 0 };
  if (built.status !== 0) throw new Error(built.stderr);

  const { stdout, stderr } = node(
    "node_modules/vitest/vitest.mjs",
    "run",
    `test/properties/${suite}.test.ts`,
    "-t",
    `^${title}`,
  );
  const runs = /Property falsified after (\d+) run/.exec(stdout + stderr)?.[1];
  console.log(
    `${(/^\d+\./.exec(title)?.[0] ?? "").padStart(3)} ${fault}: ${runs === undefined ? "NOT NOTICED" : `falsified at run ${runs}`}`,
  );
  if (runs === undefined) process.exitCode = 1;
  writeFileSync(path, source);
}
