import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import { isPresent } from "../../../native/files/Files.ts";
import { type CallError, NotFound, Unavailable } from "../../../protocol/Errors.ts";
import type { Tool } from "../../../protocol/Mcp.ts";
import type { Capability, Held, ListPublisher } from "../../runtime/Capability.ts";
import { exposes } from "../../runtime/ExposedTools.ts";
import { firstOfEachName, type Pin, type Place, unapproved, wordingsOf } from "./Pin.ts";
import type { PinStore } from "./PinStore.ts";

const TO_REVIEW = "The user can review it with `belay approve`";

/** Stands between a capability and its host, and lets through only the words that were approved. */
export class Gate implements ListPublisher {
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
