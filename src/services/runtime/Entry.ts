import type { LimitValues } from "../../protocol/Limits.ts";
import { LIST_KINDS, type ListKind, type Listing, LISTS } from "../../protocol/Mcp.ts";
import type { Capability, Held, Host, Status } from "./Capability.ts";
import { type Offer, offerTools, type ToolNote } from "./Offer.ts";

/** A capability as it is now. */
export interface CapabilityInfo extends Status {
  readonly name: string;
  readonly label: string | undefined;
  readonly description: string | undefined;
  /** While it is starting again: why it failed before. */
  readonly earlierError?: string | undefined;
  readonly isLent: boolean;
  /** The lists that are known, from the cache or from the capability. */
  readonly listed: ReadonlyArray<ListKind>;
  readonly toolCount: number;
  readonly notes: ReadonlyArray<ToolNote>;
  /** Why a list could not be fetched. */
  readonly listProblems: Readonly<Partial<Record<ListKind, string>>>;
}

interface Observer {
  readonly onLists: (kinds: ReadonlyArray<ListKind>) => void;
  readonly onStatus: (status: Status) => void;
}

/** All that the catalog knows of one capability. */
export class Entry implements Host {
  readonly capability: Capability<unknown>;
  readonly name: string;
  readonly prefix: string;
  lists: Partial<Listing> = {};
  instructions: string | undefined;
  readonly #limits: LimitValues;
  readonly #observer: Observer;
  readonly #listProblems: Partial<Record<ListKind, string>> = {};
  #status: Status = { state: "idle" };
  #earlierError: string | undefined;
  #offer: Offer | undefined;
  #held: Held = new Map();

  constructor(capability: Capability<unknown>, limits: LimitValues, observer: Observer) {
    this.capability = capability;
    this.name = capability.name;
    this.prefix = capability.toolPrefix ?? `${capability.name}__`;
    this.#limits = limits;
    this.#observer = observer;
  }

  get offer(): Offer {
    return (this.#offer ??= offerTools(
      this.lists.tools ?? [],
      this.capability,
      this.#limits,
      this.#held,
    ));
  }

  get info(): CapabilityInfo {
    const { name, label, description } = this.capability;
    const { tools, notes } = this.offer;
    const listed = LIST_KINDS.filter((kind) => this.hasListed(kind));
    return {
      name,
      label,
      description,
      isLent: this.capability.isLent === true,
      ...this.#status,
      earlierError: this.#earlierError,
      listed,
      toolCount: tools.size,
      notes,
      listProblems: { ...this.#listProblems },
    };
  }

  hasListed(kind: ListKind): boolean {
    return this.lists[kind] !== undefined;
  }

  readonly publish: Host["publish"] = (lists, held = this.#held) => {
    const changed = new Set<ListKind>();
    if (JSON.stringify([...held]) !== JSON.stringify([...this.#held])) changed.add("tools");
    this.#held = held;
    for (const kind of LIST_KINDS) {
      const items = lists[kind];
      if (items === undefined) continue;
      const before = this.lists[kind];
      const sorted = sortBy(items, LISTS[kind].key);
      if (before !== undefined && JSON.stringify(before) === JSON.stringify(sorted)) continue;
      this.lists = { ...this.lists, [kind]: sorted };
      if (before !== undefined || sorted.length > 0) changed.add(kind);
    }
    if (changed.has("tools")) this.#offer = undefined;
    this.#observer.onLists([...changed]);
  };

  readonly reportList: Host["reportList"] = (kind, problem) => {
    if (problem === undefined) delete this.#listProblems[kind];
    else this.#listProblems[kind] = problem;
  };

  readonly instruct: Host["instruct"] = (instructions) => {
    this.instructions = instructions;
  };

  readonly reportStatus: Host["reportStatus"] = (status) => {
    this.#earlierError =
      status.state === "starting" ? (this.#status.error ?? this.#earlierError) : undefined;
    this.#status = status;
    this.#observer.onStatus(status);
  };
}

// By code unit, not by locale: the order has to be the same on every machine and at every start.
const sortBy = (items: ReadonlyArray<object>, key: string): ReadonlyArray<object> =>
  items.toSorted((one, other) => {
    const [a, b] = [Reflect.get(one, key) as string, Reflect.get(other, key) as string];
    return a < b ? -1 : Number(a > b);
  });
