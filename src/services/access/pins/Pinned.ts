import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import { sha256 } from "../../../internal/Digest.ts";
import { isPresent } from "../../../native/files/Files.ts";
import { userFolders } from "../../../native/files/UserFolders.ts";
import { type CallError, NotFound, Unavailable } from "../../../protocol/Errors.ts";
import type { Tool } from "../../../protocol/Mcp.ts";
import { ClientEnvironment } from "../../config/ClientEnvironment.ts";
import type { CapabilityConfig } from "../../config/Config.ts";
import type {
  Capability,
  CatalogPublisher,
  Held,
  ListPublisher,
  Provider,
} from "../../runtime/Capability.ts";
import { exposes } from "../../runtime/ExposedTools.ts";
import { firstOfEachName, type Pin, type Place, unapproved, wordingsOf } from "./Pin.ts";
import { PinStore } from "./PinStore.ts";

const TO_REVIEW = "The user can review it with `belay approve`";

/** Stands between a capability and its host, and lets through only the words that were approved. */
class Gate implements ListPublisher {
  /** Open while anything is held back. */
  readonly isHolding = Latch.makeUnsafe(false);
  readonly reportList: ListPublisher["reportList"];
  readonly #host: ListPublisher;
  readonly #store: PinStore;
  readonly #place: Place;
  readonly #isExposed: (tool: string) => boolean;
  #tools: ReadonlyMap<string, Tool> | undefined;
  #instructions: string | undefined;
  #held: Held = new Map();
  #waiting: ReadonlyArray<Pin> = [];
  /** Identifies the version of the pins that tools were last checked against. */
  #stamp: string | undefined;

  constructor(capability: Capability, host: ListPublisher, store: PinStore, place: Place) {
    this.#host = host;
    this.#store = store;
    this.#place = place;
    this.#isExposed = exposes(capability);
    this.reportList = host.reportList;
  }

  readonly publish: ListPublisher["publish"] = ({ tools, ...others }, _held, isQuiet) => {
    this.#host.publish(others, undefined, isQuiet);
    if (tools === undefined) return;
    this.#tools = firstOfEachName(tools);
    this.#judge(isQuiet);
  };

  readonly instruct: ListPublisher["instruct"] = (instructions) => {
    if (instructions === this.#instructions) return;
    this.#instructions = instructions;
    this.#judge();
  };

  /** Takes in what other processes have done since. */
  catchUp(): void {
    if (this.#stamp !== this.#store.stamp()) return this.#judge();
    // Another belay in this place, which still has the approved wording, takes the note away.
    const path = this.#store.waitingPath(this.#place);
    if (this.#waiting.length > 0 && !isPresent(path)) this.#store.note(path, this.#waiting);
  }

  /** Why a tool may not be called now, if it may not. */
  refusal(tool: string): CallError | undefined {
    this.catchUp();
    const label = `${this.#store.server}.${tool}`;
    if (this.#tools?.has(tool) !== true) return new NotFound({ kind: "tool", wanted: label });
    const reason = this.#held.get(tool);
    return reason === undefined ? undefined : new Unavailable({ capability: label, reason });
  }

  #judge(isQuiet?: boolean): void {
    // Instructions come first, and wait for the tools: both belong to the first sight.
    if (this.#tools === undefined) return;
    const [store, place, tools] = [this.#store, this.#place, [...this.#tools.values()]];
    const seen = wordingsOf(tools, this.#instructions).map((wording) => ({ ...wording, ...place }));
    const stamp = store.stamp();
    const approved = Result.flatMap(store.approved(), (pins) =>
      pins === undefined
        ? Result.flatMap(store.approveFirstSight(seen), () => store.approved())
        : Result.succeed(pins),
    );
    const pins = Result.getOrUndefined(approved) ?? [];
    const strange = unapproved(seen, pins).filter(
      ({ tool }) => tool === null || this.#isExposed(tool),
    );
    const known = new Set(pins.map(({ tool }) => tool));
    const reasonFor = (tool: string): string =>
      Result.isFailure(approved)
        ? `its pin cannot be checked, because ${approved.failure.message}`
        : `it ${known.has(tool) ? "has changed since it was" : "is new since its server was"} approved. ${TO_REVIEW}`;

    // A first sight that could not be written leaves no file, and is tried again.
    this.#stamp = isPresent(store.approvedPath) ? stamp : undefined;
    this.#waiting = strange;
    this.#held = new Map(
      strange.flatMap(({ tool }) => (tool === null ? [] : [[tool, reasonFor(tool)]])),
    );
    store.note(store.waitingPath(place), strange);
    if (strange.length > 0) this.isHolding.openUnsafe();
    else this.isHolding.closeUnsafe();
    this.#host.instruct(strange.some(({ tool }) => tool === null) ? undefined : this.#instructions);
    this.#host.publish({ tools }, this.#held, isQuiet);
  }
}

/** Checked again at the last moment: an approval can take minutes, and a start can bring a new list. */
const guarded =
  (provider: Provider, gateOf: (sessionId: string) => Gate): Provider["prepare"] =>
  (request, session) => {
    if (request.method !== "tools/call") return provider.prepare(request, session);
    const check = Effect.suspend((): Effect.Effect<void, CallError> => {
      const refusal = gateOf(session.sessionId).refusal(request.tool.name);
      return refusal === undefined ? Effect.void : Effect.fail(refusal);
    });
    return Effect.map(Effect.andThen(check, provider.prepare(request, session)), (prepared) => ({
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

  const open = Effect.fnUntraced(function* (host: CatalogPublisher) {
    const timing = yield* Timing;
    const { BELAY_SERVING: files } = yield* ClientEnvironment;
    const folder = server !== undefined && "command" in server ? server.cwd : null;
    const place = sha256(JSON.stringify([files, folder])).slice(0, 16);
    const store = new PinStore(userFolders().state, capability.name);
    const gates = new Map<string, Gate>();
    const openGate = (behind: ListPublisher): Effect.Effect<Gate, never, Scope.Scope> => {
      const gate = new Gate(capability, behind, store, { place, folder });
      return gate.isHolding.await.pipe(
        Effect.andThen(Effect.sleep(timing.reload)),
        Effect.map(() => gate.catchUp()),
        Effect.forever,
        Effect.forkScoped,
        Effect.as(gate),
      );
    };
    const common = yield* openGate(host);
    const provider = yield* capability.open({
      publish: common.publish,
      instruct: common.instruct,
      reportList: common.reportList,
      reportStatus: host.reportStatus,
      forSession: (sessionId) =>
        Effect.acquireRelease(
          Effect.tap(Effect.flatMap(host.forSession(sessionId), openGate), (gate) =>
            Effect.sync(() => gates.set(sessionId, gate)),
          ),
          () => Effect.sync(() => gates.delete(sessionId)),
        ),
    });
    return { ...provider, prepare: guarded(provider, (id) => gates.get(id) ?? common) };
  });
  return { ...capability, open };
};
