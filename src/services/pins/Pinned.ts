import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { Timing } from "../../actor/Timing.ts";
import { userFolders } from "../../native/UserFolders.ts";
import { sha256 } from "../../protocol/Digest.ts";
import type { CallError } from "../../protocol/Errors.ts";
import type { CapabilityConfig } from "../config/Config.ts";
import { ClientEnvironment } from "../mcp/Environment.ts";
import type { Capability, Host, Provider } from "../runtime/Capability.ts";
import { Gate } from "./Gate.ts";
import { PinStore } from "./PinStore.ts";

/** Checked again at the last moment: an approval can take minutes, and a start can bring a new list. */
const guarded =
  (provider: Provider, gate: Gate): Provider["prepare"] =>
  (request) => {
    if (request.method !== "tools/call") return provider.prepare(request);
    const check = Effect.suspend((): Effect.Effect<void, CallError> => {
      const refusal = gate.refusal(request.tool.name);
      return refusal === undefined ? Effect.void : Effect.fail(refusal);
    });
    return Effect.map(Effect.andThen(check, provider.prepare(request)), (prepared) => ({
      ...prepared,
      acquire: (call) =>
        Effect.tap(prepared.acquire(call), ({ toolsAreCurrent = Effect.void }) =>
          Effect.andThen(toolsAreCurrent, check),
        ),
    }));
  };

/** A capability whose tools and instructions are withheld when they change. A lender's has no `config`. */
export const pinned = (
  capability: Capability,
  config: Result.Result<CapabilityConfig, string> | undefined,
): Capability => {
  const server = config && Result.getOrUndefined(config);
  // belay's own tools change only with belay, which is what would be judging them.
  if (server !== undefined && "builtIn" in server) return capability;

  const open = Effect.fnUntraced(function* (host: Host) {
    const timing = yield* Timing;
    const { BELAY_SERVING: files } = yield* ClientEnvironment;
    const folder = server !== undefined && "command" in server ? server.cwd : null;
    const place = sha256(JSON.stringify([files, folder])).slice(0, 16);
    const store = new PinStore(userFolders().state, capability.name);
    const gate = new Gate(capability, host, store, { place, folder });
    const provider = yield* capability.open(gate);
    yield* gate.isHolding.await.pipe(
      Effect.andThen(Effect.sleep(timing.reload)),
      Effect.map(() => gate.catchUp()),
      Effect.forever,
      Effect.forkScoped,
    );
    return { ...provider, prepare: guarded(provider, gate) };
  });
  return { ...capability, open };
};
