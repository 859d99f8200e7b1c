import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../actor/Timing.ts";
import { asSentence } from "../internal/Format.ts";
import type { EntryPoint } from "../native/process/DaemonProcess.ts";
import { COMMAND_SESSION, type Hello } from "../protocol/Daemon.ts";
import { Interrupted } from "../protocol/Errors.ts";
import type { Config, Sources } from "../services/config/Config.ts";
import { type DaemonTransport, joinDaemon } from "../services/gateway/daemon/Client.ts";
import { handOver } from "../services/gateway/daemon/ClientContext.ts";
import { type CommandView, viewOver } from "../services/gateway/daemon/RemoteView.ts";
import { readConfig } from "./Configuration.ts";
import { CommandFailed, ExitCode, notSent, Shutdown, unlessStopped } from "./Exit.ts";
import { warn } from "./render/Terminal.ts";

/** The configured tools, wherever they run. */
export class Tools extends Context.Service<Tools, CommandView>()("belay/Tools") {}

/** Imports the runtime on demand: a command that goes through the daemon never loads it. */
export const here = Effect.promise(() => import("./InProcess.ts"));

export const commandHello = (session: string, config: Config, sources: Sources) =>
  ({ intent: "command", session, client: handOver(config, sources) }) as const;

/** Connects to the daemon. If none can be used, it warns and returns undefined. */
export const tryDaemon = (
  stateFolder: string,
  hello: Extract<Hello, { readonly session: string }>,
): Effect.Effect<DaemonTransport | undefined, CommandFailed, Scope.Scope | EntryPoint | Shutdown> =>
  joinDaemon(stateFolder, hello).pipe(
    Effect.catchTags({
      DaemonRefused: ({ message }) => notSent(message),
      DaemonUnreachable: ({ reason }) =>
        Effect.sync(() => {
          warn(`Running standalone, because the daemon cannot be used: ${asSentence(reason)}`);
          return undefined;
        }),
    }),
    unlessStopped,
  );

/** Runs a command on the daemon's tools, or with `--standalone` on its own. */
export const withTools = Effect.fnUntraced(function* <A, R>(
  flags: {
    readonly config: string | undefined;
    readonly standalone: boolean;
    readonly session: string | undefined;
  },
  command: (config: Config) => Effect.Effect<A, CommandFailed, R>,
) {
  const { config, sources } = yield* readConfig(flags);
  const session = flags.session ?? COMMAND_SESSION;
  const hello = commandHello(session, config, sources);
  const daemon = flags.standalone ? undefined : yield* tryDaemon(sources.folders.state, hello);
  const { asked } = yield* Shutdown;
  const timing = yield* Timing;

  const run = (view: CommandView): Effect.Effect<A, CommandFailed, Exclude<R, Tools>> => {
    // A signal cancels the command's call, so that the command itself can say how far it got.
    const tools = Tools.of({
      ...view,
      call: (request) => view.call({ ...request, cancel: asked }),
      readResource: (request) => view.readResource({ ...request, cancel: asked }),
      list: (kind, options) =>
        Effect.raceFirst(view.list(kind, options), Effect.andThen(asked, cancelledUnsent)),
    });
    const stuck = new CommandFailed({
      exitCode: ExitCode.unknown,
      message: "Stopped before the command had ended.",
    });
    return Effect.raceFirst(
      Effect.provideService(command(config), Tools, tools),
      Effect.andThen(asked, Effect.delay(stuck, timing.drain)),
    );
  };

  if (daemon === undefined) return yield* (yield* here).runInProcess(config, sources, run);
  return yield* run(yield* viewOver(daemon, config));
}, Effect.scoped);

const cancelledUnsent = Effect.failSync(
  () => new Interrupted({ by: "cancel", delivery: "not-sent" }),
);
