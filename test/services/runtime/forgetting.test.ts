import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { Processes } from "../../../src/native/process/Processes.ts";
import * as SharedBrowser from "../../../src/services/capabilities/browser/chromium/SharedBrowser.ts";
import { accessTo } from "../../../src/services/capabilities/mcp/ServerOptions.ts";
import * as SharedServer from "../../../src/services/capabilities/mcp/SharedServer.ts";
import {
  SessionResources,
  sessionResource,
} from "../../../src/services/runtime/SessionResources.ts";

const server = (name) =>
  SharedServer.make(name, accessTo({ name, command: "never-started" }, {}), false);
const browser = () => SharedBrowser.make({ headless: true, env: {} });

it.effect.each([
  ["servers", server],
  ["browsers", browser],
])("a session forgets the %s that edits have replaced, and nothing else", ([, make]) =>
  Effect.gen(function* () {
    const held = new SessionResources("ann");
    yield* held.use(sessionResource("own", () => Effect.void));
    yield* held.use((yield* server("lasting")).state);
    for (let edit = 0; edit < 20; edit++)
      yield* Effect.scoped(Effect.flatMap(make("replaced"), ({ state }) => held.use(state)));
    expect(held.surrender().map(({ name }) => name.split(" ")[0])).toEqual([
      '"own"',
      '"lasting"',
      expect.stringMatching(/replaced|browser/),
    ]);
  }).pipe(Effect.provide(Processes.layer)),
);
