import { resolve as resolvePath } from "node:path";
import type * as Toolkit from "effect/ai/Toolkit";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { ClientWarning } from "../native/ClientWarning.ts";
import { CallError, ConfigError, InvalidDefinition } from "../protocol/Errors.ts";
import type { ModelTool } from "../services/capabilities/code/ToToolkit.ts";
import { traceInCallersTracer } from "../services/observers/telemetry/Spans.ts";
import { Belay as Service, makeBelay } from "../services/runtime/Belay.ts";
import type { ObserverSource } from "../services/runtime/CallObserver.ts";
import type { Capability, CapabilityServices } from "../services/runtime/Capability.ts";
import type { PolicyRule } from "../services/runtime/Policy.ts";
import { Runtime } from "../services/runtime/Runtime.ts";

/** A capability, or a service that is one, such as `Browser`. */
type Entry<R> = Capability<R> | Effect.Effect<Capability<R>, never, R>;

type Needs<E> =
  E extends Effect.Effect<infer A, never, infer R>
    ? R | Needs<A>
    : E extends Capability<infer R>
      ? R
      : never;

const resolve = <R>(
  entries: ReadonlyArray<Entry<R>>,
): Effect.Effect<ReadonlyArray<Capability<R>>, never, R> =>
  Effect.forEach(entries, (entry) => (Effect.isEffect(entry) ? entry : Effect.succeed(entry)));

const tracing: Effect.Effect<ObserverSource> = Effect.succeed(() =>
  Effect.succeed([traceInCallersTracer]),
);

/** Lists and calls tools, under a policy, in sessions whose processes it supervises. */
export class Belay extends Service {
  /**
   * It needs the services that are named here, and those of the handlers. Building it starts no process.
   *
   * @example
   * Belay.layer({ capabilities: [mcpServer({ name: "memory", command: "mcp-server-memory" })] });
   */
  static layer<
    const Entries extends ReadonlyArray<Entry<unknown>>,
    const Observers extends ReadonlyArray<Effect.Effect<ObserverSource, never, unknown>> = [],
  >(options: {
    readonly capabilities: Entries;
    readonly policy?: ReadonlyArray<PolicyRule> | undefined;
    /** Such as `Journal` and `Telemetry`. */
    readonly observers?: Observers;
  }): Layer.Layer<
    Service,
    InvalidDefinition,
    Needs<Entries[number]> | Effect.Services<Observers[number]>
  > {
    const observers = (options.observers ?? []) as ReadonlyArray<
      Effect.Effect<ObserverSource, never, Effect.Services<Observers[number]>>
    >;
    const make = Effect.gen(function* () {
      const capabilities = yield* resolve(
        options.capabilities as ReadonlyArray<Entry<Needs<Entries[number]>>>,
      );
      const observed = { cwd: process.cwd(), environment: process.env, settings: {} };
      const runtime = yield* Runtime;
      const view = yield* runtime.open({
        capabilities,
        policies: [options.policy ?? []],
        observed,
      });
      // Sessions are released before the view's capabilities close.
      yield* Effect.addFinalizer(() => runtime.closeQuietly);
      return yield* makeBelay(view);
    });
    return Layer.provide(Layer.effect(Service, make), Runtime.layerWith([...observers, tracing]));
  }

  /**
   * The runtime of a configuration file, as the command builds it: with its policy, journal, approvals and edits.
   *
   * @example
   * Belay.layerConfig({ path: "belay.json", profile: "reviewer" });
   */
  static layerConfig<const Entries extends ReadonlyArray<Entry<unknown>> = []>(
    options: {
      /** By default the files that the command would read. */
      readonly path?: string | undefined;
      readonly cwd?: string | undefined;
      readonly profile?: string | undefined;
      /** The app's own, beside the file's. */
      readonly capabilities?: Entries;
    } = {},
  ): Layer.Layer<Service, ConfigError, Needs<Entries[number]>> {
    type R = Needs<Entries[number]>;
    const build = Effect.gen(function* () {
      // Only an app that reads a file loads the parsers.
      const [{ standaloneLayer }, { loadConfig, warningsOf }, { userFolders }] =
        yield* Effect.promise(() =>
          Promise.all([
            import("./Host.ts"),
            import("../services/config/Config.ts"),
            import("../native/files/UserFolders.ts"),
          ]),
        );
      const { path: named, profile, cwd = "" } = options;
      const sources = {
        named,
        profile,
        cwd: resolvePath(cwd),
        folders: userFolders(),
        environment: process.env,
      };
      const config = yield* Effect.fromResult(loadConfig(sources));
      const warn = yield* ClientWarning;
      const own = yield* resolve((options.capabilities ?? []) as ReadonlyArray<Entry<R>>);
      const names = own.map(({ name }) => name);
      warningsOf(config, names).forEach(warn);
      const services = yield* Effect.context<R>();
      const capabilities = own.map((capability): Capability => ({
        ...capability,
        open: (host) =>
          Effect.updateContext(
            capability.open(host),
            (given: Context.Context<CapabilityServices>) => Context.merge(services, given),
          ),
      }));
      return standaloneLayer(config, sources, warn, { capabilities, observers: [tracing] });
    });
    return Layer.unwrap(build);
  }

  /**
   * The tools that a session sees now, for a model of `effect/ai`.
   *
   * @example
   * const toolkit = yield* Belay.toolkit({ sessionId: "agent" });
   * yield* LanguageModel.generateText({ prompt, toolkit });
   */
  static toolkit(options: {
    readonly sessionId: string;
  }): Effect.Effect<Toolkit.WithHandler<Record<string, ModelTool>>, CallError, Service> {
    return Effect.flatMap(
      Effect.promise(() => import("../services/capabilities/code/ToToolkit.ts")),
      ({ toToolkit }) => Service.use((belay) => toToolkit(belay, options.sessionId)),
    );
  }
}
