import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { WorkerFailure } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";
import * as Atspi from "./Atspi.ts";
import * as Bus from "./Bus.ts";
import { refused } from "./Failures.ts";
import type { Facts } from "./Nodes.ts";
import type { Server } from "./Server.ts";

const LAUNCHER = { name: "org.a11y.Bus", path: "/org/a11y/bus" };
const DAEMON = { name: "org.freedesktop.DBus", path: "/org/freedesktop/DBus" };
const REGISTRY = { name: "org.a11y.atspi.Registry", path: Atspi.ROOT_PATH };

export type Toolkit = "gtk3" | "gtk4" | "qt" | "other";

/** A program on the accessibility bus. */
export interface Application {
  readonly root: Bus.Target;
  readonly toolkit: Toolkit;
  readonly bus: Bus.Bus;
  /** Where it takes connections of its own, if it does. */
  readonly directAddress: string | undefined;
  /** By path. */
  readonly facts: Map<string, Facts>;
}

/** The applications of a process: nearly always one, and none if it has no accessibility. */
export type Applications = (pid: number) => Attempt<ReadonlyArray<Application>>;

const toolkitOf = (name = "", version = ""): Toolkit => {
  if (name.toLowerCase() === "gtk") return Number.parseInt(version) >= 4 ? "gtk4" : "gtk3";
  return name === "Qt" ? "qt" : "other";
};

const askSessionBus = Effect.scoped(
  Effect.flatMap(Bus.connect(process.env["DBUS_SESSION_BUS_ADDRESS"]), (session) =>
    session.call(LAUNCHER, Atspi.busAddress),
  ),
);

const open = Effect.fnUntraced(function* (address: string | undefined) {
  if (!address) return yield* refused("no address");
  const bus = yield* Bus.connect(address);
  if ((yield* bus.call(REGISTRY, Atspi.children)) === undefined)
    return yield* refused("no registry");
  return bus;
});

/** In the order in which toolkits look for it. */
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
  // The bus never gives a name twice.
  const known = new Map<string, { readonly pid: number; application?: Application }>();

  const meet = Effect.fnUntraced(function* (root: Bus.Target) {
    const name = yield* bus.call(root, Atspi.toolkitName);
    const version = yield* bus.call(root, Atspi.toolkitVersion);
    const toolkit = toolkitOf(name?.value, version?.value);
    const address = toolkit === "gtk3" ? yield* bus.call(root, Atspi.directAddress) : undefined;
    const directAddress = address?.startsWith("unix:path=") ? address : undefined;
    return { root, toolkit, bus, directAddress, facts: new Map() } satisfies Application;
  });

  // Only the registry and the bus are asked about the others, so that a hung one holds nobody up.
  const applications: Applications = Effect.fnUntraced(function* (pid) {
    const roots = (yield* bus.call(REGISTRY, Atspi.children))?.map(Atspi.targetOf);
    if (!roots) return yield* refused("the accessibility registry has gone: log in again");
    for (const name of known.keys()) {
      if (!roots.some((root) => root.name === name)) known.delete(name);
    }
    yield* bus.pipeline((ask) => {
      for (const { name } of roots.filter((root) => !known.has(root.name))) {
        ask(DAEMON, Atspi.pidOf(name), (its) => known.set(name, { pid: its ?? -1 }));
      }
    });
    const found: Array<Application> = [];
    for (const root of roots) {
      const entry = known.get(root.name);
      if (entry?.pid === pid) found.push((entry.application ??= yield* meet(root)));
    }
    return found;
  });

  return applications;
});
