import { once } from "node:events";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { refused, type WorkerFailure } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import * as Atspi from "./Atspi.ts";
import * as Bus from "./Bus.ts";
import type { Target } from "./DbusCodec.ts";
import type { Facts } from "./Nodes.ts";
import type { Server } from "./Server.ts";

const SESSION_BUS_MS = 2000;
const ASK_FOR_ADDRESS = {
  destination: "org.a11y.Bus",
  path: "/org/a11y/bus",
  interface: "org.a11y.Bus",
  member: "GetAddress",
};
const DAEMON = { name: "org.freedesktop.DBus", path: "/org/freedesktop/DBus" };
const REGISTRY = { name: "org.a11y.atspi.Registry", path: Atspi.ROOT_PATH };

export type Toolkit = "gtk3" | "gtk4" | "qt" | "other";

/** A program on the accessibility bus. */
export interface Application {
  readonly root: Target;
  readonly toolkit: Toolkit;
  readonly bus: Bus.Bus;
  /** The address for direct connections to it, if it has one. */
  readonly directAddress: string | undefined;
  /** Cached facts by element path. */
  readonly facts: Map<string, Facts>;
  /** For elements that are recreated at each reading: the latest target of each stable handle. */
  readonly latest: Map<string, Target>;
}

/** The applications of a process: nearly always one, and none if it has no accessibility. */
export type Applications = (pid: number) => Attempt<ReadonlyArray<Application>>;

interface Entry {
  readonly pid: number;
  application?: Application;
  scope?: Scope.Closeable;
}

const toolkitOf = (name = "", version = ""): Toolkit => {
  if (name.toLowerCase() === "gtk") return Number.parseInt(version) >= 4 ? "gtk4" : "gtk3";
  return name === "Qt" ? "qt" : "other";
};

/** Asks the session bus for the accessibility bus. The library loads slowly, so this is tried last. */
const askSessionBus = Effect.tryPromise(async (signal) => {
  const { Message, sessionBus } = await import("@jellybrick/dbus-next");
  const session = sessionBus();
  signal.addEventListener("abort", () => session.disconnect());
  try {
    const broken = once(session, "error").then(() => null);
    const reply = await Promise.race([session.call(new Message(ASK_FOR_ADDRESS)), broken]);
    return String(reply?.body[0]);
  } finally {
    session.disconnect();
  }
}).pipe(Effect.timeout(SESSION_BUS_MS));

const open = Effect.fnUntraced(function* (address = "") {
  const bus = yield* Bus.connect(address);
  yield* bus.call(DAEMON, Atspi.hello);
  if ((yield* bus.call(REGISTRY, Atspi.children)) === undefined)
    return yield* refused("no registry");
  return bus;
});

/** Finds the accessibility bus, trying the sources in the order that toolkits do. */
const findBus = (server: Server): Effect.Effect<Bus.Bus, WorkerFailure, Scope.Scope> =>
  Effect.firstSuccessOf([
    open(process.env["AT_SPI_BUS_ADDRESS"]),
    Effect.flatMap(server.property(server.root, "AT_SPI_BUS"), (data) => open(data.toString())),
    Effect.flatMap(askSessionBus, open),
  ]).pipe(
    Effect.mapError(() =>
      refused(
        "there is no accessibility bus: install at-spi2-core, and set DBUS_SESSION_BUS_ADDRESS in belay's environment",
      ),
    ),
  );

export const make = Effect.fnUntraced(function* (server: Server) {
  const bus = yield* findBus(server);
  const scope = yield* Effect.scope;
  // The bus never gives a name twice.
  const known = new Map<string, Entry>();

  const meet = Effect.fnUntraced(function* (root: Target, entry: Entry) {
    const name = yield* bus.call(root, Atspi.toolkitName);
    const toolkit = toolkitOf(name, yield* bus.call(root, Atspi.toolkitVersion));
    const address = toolkit === "gtk3" ? yield* bus.call(root, Atspi.directAddress) : undefined;
    const shared: Application = {
      root,
      toolkit,
      bus,
      directAddress: undefined,
      facts: new Map(),
      latest: new Map(),
    };
    if (!address) return shared;
    // The bus daemon costs as much as the application does. A sandbox may hide the other way.
    entry.scope ??= yield* Scope.fork(scope);
    return yield* Bus.connect(address).pipe(
      Scope.provide(entry.scope),
      Effect.map((direct): Application => ({ ...shared, bus: direct, directAddress: address })),
      Effect.catchIf(
        (failure) => failure !== Bus.NO_ANSWER,
        () => Effect.succeed(shared),
      ),
    );
  });

  // Only the registry and the bus are asked about the others, so that a hung one holds nobody up.
  const applications: Applications = Effect.fnUntraced(function* (pid) {
    const roots = (yield* bus.call(REGISTRY, Atspi.children))?.map(Atspi.targetOf);
    if (!roots) return yield* refused("the accessibility registry has gone: log in again");
    for (const [name, entry] of known) {
      if (roots.some((root) => root.name === name)) continue;
      known.delete(name);
      if (entry.scope) yield* Scope.close(entry.scope, Exit.void);
    }
    yield* bus.pipeline((ask) => {
      for (const { name } of roots.filter((root) => !known.has(root.name)))
        ask(DAEMON, Atspi.pidOf(name), (its) => known.set(name, { pid: its ?? -1 }));
    });
    const found: Array<Application> = [];
    for (const root of roots) {
      const entry = known.get(root.name);
      if (entry?.pid !== pid) continue;
      if (!entry.application?.bus.isOpen()) entry.application = yield* meet(root, entry);
      found.push(entry.application);
    }
    return found;
  });

  return applications;
});
