import * as Effect from "effect/Effect";
import { withoutHiddenText } from "../../protocol/InvisibleCharacters.ts";
import { jsonBuffer } from "../../protocol/json/JsonText.ts";
import type { LimitValues } from "../../protocol/Limits.ts";
import { LIST_KINDS, type Listing, type ListKind, LISTS } from "../../protocol/Mcp.ts";
import type { Capability, CatalogPublisher, Held, Status } from "./Capability.ts";
import { type ExposedTools, exposeTools, type ToolNote } from "./ExposedTools.ts";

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

/** What a capability has published, before it is filtered and repaired. */
export interface Published {
  readonly lists: Partial<Listing>;
  readonly listProblems: CapabilityInfo["listProblems"];
  readonly instructions: string | undefined;
  readonly status: Status;
}

interface Observer {
  /** Called when lists change, with a session if only its lists have. */
  readonly onLists: (kinds: ReadonlyArray<ListKind>, isQuiet: boolean, sessionId?: string) => void;
  readonly onStatus: (status: Status) => void;
}

const NONE_HELD: Held = new Map();

/** All that the catalog knows of one capability: for everybody, or for a session that has its own lists. */
export class CatalogEntry implements CatalogPublisher {
  readonly capability: Capability<unknown>;
  readonly name: string;
  readonly prefix: string;
  lists: Partial<Listing> = {};
  instructions: string | undefined;
  readonly #limits: LimitValues;
  readonly #observer: Observer;
  readonly #common: CatalogEntry;
  readonly #bySession = new Map<string, CatalogEntry>();
  readonly #listProblems: Partial<Record<ListKind, string>> = {};
  #status: Status = { state: "idle" };
  #earlierError: string | undefined;
  #offer: ExposedTools | undefined;
  #held = NONE_HELD;
  #hasPublished = false;

  constructor(
    capability: Capability<unknown>,
    limits: LimitValues,
    observer: Observer,
    common?: CatalogEntry,
  ) {
    this.capability = capability;
    this.name = capability.name;
    this.prefix = capability.toolPrefix ?? `${capability.name}__`;
    this.#limits = limits;
    this.#observer = observer;
    this.#common = common ?? this;
  }

  get offer(): ExposedTools {
    if (this.#common !== this && this.hasCommon("tools")) return this.#common.offer;
    const { tools = [] } = this.lists;
    return (this.#offer ??= exposeTools(tools, this.capability, this.#limits, this.#held));
  }

  get published(): Published {
    const { lists, instructions } = this;
    const status = this.#common.#status;
    return { lists, instructions, status, listProblems: { ...this.#listProblems } };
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
      ...this.#common.#status,
      earlierError: this.#common.#earlierError,
      listed,
      toolCount: tools.size,
      notes,
      listProblems: { ...this.#listProblems },
    };
  }

  seenBy(sessionId: string | undefined): CatalogEntry {
    return (sessionId === undefined ? undefined : this.#bySession.get(sessionId)) ?? this;
  }

  hasListed(kind: ListKind): boolean {
    return this.lists[kind] !== undefined;
  }

  /** Whether this list is the very one that sessions without their own see. */
  hasCommon(kind: ListKind): boolean {
    return this.lists[kind] === this.#common.lists[kind] && this.#held === this.#common.#held;
  }

  readonly forSession: CatalogPublisher["forSession"] = (sessionId) => {
    const onLists: Observer["onLists"] = (kinds, isQuiet) =>
      this.#observer.onLists(kinds, isQuiet, sessionId);
    const observer = { ...this.#observer, onLists };
    const own = new CatalogEntry(this.capability, this.#limits, observer, this);
    const leave = (): void => {
      if (this.#bySession.get(sessionId) === own) this.#bySession.delete(sessionId);
      const differing = LIST_KINDS.filter((kind) => own.hasListed(kind) && !own.hasCommon(kind));
      onLists(differing, false);
    };
    return Effect.acquireRelease(
      Effect.sync(() => (this.#bySession.set(sessionId, own), own)),
      () => Effect.sync(leave),
    );
  };

  readonly publish: CatalogPublisher["publish"] = (lists, held = this.#held, isQuiet = false) => {
    const changed = new Set<ListKind>();
    if (!isSame([...held], [...this.#held])) {
      changed.add("tools");
      this.#held = held.size === 0 ? NONE_HELD : held;
    }
    for (const kind of LIST_KINDS) {
      const items = lists[kind];
      if (items === undefined) continue;
      const common = this.#common.lists[kind];
      // Until its entry was first given lists, a session saw the common ones.
      const before = this.#hasPublished ? this.lists[kind] : common;
      const sorted = sortOnce(items, LISTS[kind].key);
      const isNew = before === undefined ? sorted.length > 0 : !isSame(before, sorted);
      // The common list has been vetted and merged already.
      const kept = isNew
        ? [common].find((each) => each !== before && isSame(each, sorted))
        : before;
      this.lists = { ...this.lists, [kind]: kept ?? sorted };
      if (isNew) changed.add(kind);
    }
    this.#hasPublished = true;
    if (changed.has("tools")) this.#offer = undefined;
    this.#observer.onLists([...changed], isQuiet);
  };

  readonly reportList: CatalogPublisher["reportList"] = (kind, problem) => {
    if (problem === undefined) delete this.#listProblems[kind];
    else this.#listProblems[kind] = problem;
  };

  readonly instruct: CatalogPublisher["instruct"] = (instructions) => {
    this.instructions = instructions && withoutHiddenText(instructions);
  };

  readonly reportStatus: CatalogPublisher["reportStatus"] = (status) => {
    this.#earlierError =
      status.state === "starting" ? (this.#status.error ?? this.#earlierError) : undefined;
    this.#status = status;
    this.#observer.onStatus(status);
  };
}

const isSame = (one: ReadonlyArray<unknown> | undefined, other: ReadonlyArray<unknown>): boolean =>
  one === other ||
  (one?.length === other.length &&
    one.every((item, at) => item === other[at] || jsonBuffer(item).equals(jsonBuffer(other[at]))));

// Every view and session of a server is given the same list.
const sortings = new WeakMap<object, ReadonlyArray<object>>();

// By code unit, not by locale: the order has to be the same on every machine and at every start.
const sortOnce = (items: ReadonlyArray<object>, key: string): ReadonlyArray<object> => {
  const sorted =
    sortings.get(items) ??
    items.toSorted((one, other) => {
      const [a, b] = [Reflect.get(one, key) as string, Reflect.get(other, key) as string];
      return a < b ? -1 : Number(a > b);
    });
  sortings.set(items, sorted);
  return sorted;
};
