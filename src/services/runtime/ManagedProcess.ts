import { randomBytes } from "node:crypto";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import * as Pool from "../../actor/Pool.ts";
import * as Supervisor from "../../actor/Supervisor.ts";
import { asSentence } from "../../internal/Format.ts";
import type { ServerReport } from "../../protocol/Reports.ts";
import type { Status } from "./Capability.ts";

/** A branch of the supervision tree, as the user sees and steers it: a server, a browser or a worker. */
export interface ManagedProcess {
  readonly report: () => ServerReport;
  /** The end of its stderr. A browser and a worker have none, as theirs may quote a page or the screen. */
  readonly log?: () => string;
  /** Stops its processes. The next call starts one again. */
  readonly stop: Effect.Effect<void>;
  /** Stops its processes, and starts one to show that it can. */
  readonly restart: Effect.Effect<void, { readonly message: string }>;
}

/** A runtime's managed processes, by their definitions, so that views which define one alike share it. */
export class ProcessPool extends Context.Service<ProcessPool, Pool.Pool<ManagedProcess>>()(
  "belay/ProcessPool",
) {
  static readonly layer = Layer.sync(this, Pool.make<ManagedProcess>);
}

interface Process<E> extends Supervisor.Child<E> {
  readonly pid: number | undefined;
}

/** Supervises the processes of one `ManagedProcess`, and keeps their status. */
export class Supervisors<A extends Process<E>, E> {
  readonly #id = randomBytes(4).toString("hex");
  readonly #statuses = new Map<Supervisor.Supervisor<A, E>, Status>();
  readonly #explain: (error: E) => string;
  readonly #onStatus: (status: Status) => void;
  #starts = 0;
  #restarts = 0;
  #lastError: string | undefined;

  constructor(explain: (error: E) => string, onStatus: (status: Status) => void = () => {}) {
    this.#explain = explain;
    this.#onStatus = onStatus;
  }

  /** The supervisors that have ever started a process. */
  get all(): ReadonlyArray<Supervisor.Supervisor<A, E>> {
    return [...this.#statuses.keys()];
  }

  /** With a process for each session, this is the status of the most active one. */
  get status(): Status {
    const all = [...this.#statuses.values()];
    const inState = (state: Status["state"]): Status | undefined =>
      all.findLast((status) => status.state === state);
    return inState("running") ?? inState("starting") ?? inState("failed") ?? { state: "idle" };
  }

  get report(): Omit<ServerReport, "kind" | "names" | "cwd" | "sessions"> {
    return {
      id: this.#id,
      state: this.status.state,
      pids: [...this.#statuses.values()].flatMap(({ pid }) => pid ?? []),
      starts: this.#starts,
      restarts: this.#restarts,
      lastError: this.#lastError ?? null,
    };
  }

  readonly stop: Effect.Effect<void> = Effect.suspend(() =>
    Effect.forEach(this.all, ({ reset }) => reset, { discard: true }),
  );

  add(
    options: Omit<Supervisor.Options<A, E>, "onChange">,
  ): Effect.Effect<Supervisor.Supervisor<A, E>, never, Scope.Scope> {
    return Effect.gen({ self: this }, function* () {
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => this.#statuses.delete(supervisor) && this.#onStatus(this.status)),
      );
      const supervisor: Supervisor.Supervisor<A, E> = yield* Supervisor.make({
        ...options,
        onChange: (change) => {
          const status = this.#toStatus(change);
          if (status.state === "starting") this.#starts++;
          if (status.state === "starting" && this.#statuses.has(supervisor)) this.#restarts++;
          this.#lastError = status.error ?? this.#lastError;
          this.#statuses.set(supervisor, status);
          this.#onStatus(this.status);
        },
      });
      return supervisor;
    }).pipe(Effect.uninterruptible);
  }

  /** Stops all, and starts the process of `supervisor`. */
  restart(supervisor: Supervisor.Supervisor<A, E> | undefined): ManagedProcess["restart"] {
    const start = Effect.scoped(supervisor?.lease ?? Effect.void);
    return Effect.mapBoth(Effect.andThen(this.stop, start), {
      onSuccess: () => {},
      onFailure: (error) => ({ message: `It did not start: ${asSentence(this.#explain(error))}` }),
    });
  }

  #toStatus(change: Supervisor.Change<A, E>): Status {
    if (change._tag === "Running") return { state: "running", pid: change.child.pid };
    if (change._tag === "Failed") return { state: "failed", error: this.#explain(change.error) };
    return { state: change._tag === "Starting" ? "starting" : "idle" };
  }
}
