import { basename, resolve } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Timing } from "../../../actor/Timing.ts";
import * as StreamTransport from "../../../native/framing/StreamTransport.ts";
import { isWindows } from "../../../native/Platform.ts";
import { type Launch, withOwnNode } from "../../../native/process/Launch.ts";
import { Processes } from "../../../native/process/Processes.ts";
import { redact, type Secrets, type Tail } from "../../../native/process/Tail.ts";
import type { LimitExceeded } from "../../../protocol/Errors.ts";
import { Limits } from "../../../protocol/Limits.ts";
import type { ServerReport } from "../../../protocol/Reports.ts";
import { LinkClosed, type Transport } from "../../../protocol/Transport.ts";
import type { SandboxOptions } from "../../config/SandboxConfig.ts";
import { CatalogCache } from "./CatalogCache.ts";

export interface ServerTransport extends Transport {
  readonly pid?: number;
  /** Adds what the server last wrote to stderr, if anything, to the reason for a failure. */
  readonly explain?: (reason: string) => string;
  /** Whether a remote server has given belay a session. */
  readonly hasSession?: () => boolean;
  /** Whether it has ended that session. */
  readonly isRetired?: () => boolean;
  /** For a server whose command is a package launcher. */
  readonly launcher?: ServerReport["launcher"];
  /** The end of the server's stderr. */
  readonly log?: () => string;
}

// The names of `LAUNCHERS`, which other servers need not load.
const LAUNCHER = /^(npx|npm|pnpm|bunx|uvx)$/;

/** Starts a command, or if that is a launcher's and belay can, the program that it would run. */
const start = Effect.fnUntraced(function* (launch: Launch, sandbox: SandboxOptions | undefined) {
  if (sandbox !== undefined) {
    const { startSandboxed } = yield* Effect.promise(() => import("./Sandboxing.ts"));
    return yield* startSandboxed(launch, sandbox);
  }
  const { spawn } = yield* Processes;
  const { directory } = yield* CatalogCache;
  const name = basename(launch.command);
  if (!LAUNCHER.test(name)) return { server: yield* spawn(launch), launcher: undefined };
  const direct =
    directory === undefined || isWindows
      ? undefined
      : yield* Effect.flatMap(
          Effect.promise(() => import("./launchers/Resolver.ts")),
          ({ withoutLauncher }) => withoutLauncher(launch, resolve(directory, "launchers")),
        );
  return {
    server: yield* spawn(direct ?? launch),
    launcher: { name, program: direct?.command ?? null },
  };
});

/** Starts a server, and speaks to it over its stdin and stdout. */
export const make = Effect.fnUntraced(function* (
  launch: Launch,
  secrets: Secrets,
  sandbox?: SandboxOptions,
): Effect.fn.Return<ServerTransport, LinkClosed | LimitExceeded, Scope.Scope | Processes> {
  const timing = yield* Timing;
  const limits = yield* Limits;
  const { server, launcher } = yield* start(yield* withOwnNode(launch), sandbox).pipe(
    Effect.catchTag(
      "LaunchFailed",
      ({ reason }) => new LinkClosed({ reason: redact(reason, secrets) }),
    ),
  );
  const transport = yield* StreamTransport.make(server.stdout, server.stdin, {
    maxBytes: Math.max(limits.resultBytes, limits.catalogBytes),
    skipsNoise: true,
  });
  let exit: string | undefined;

  // A wrapper's child can hold the pipes open after the wrapper has gone.
  const lastOutput = Effect.timeoutOption(server.silent, timing.exitGrace);
  yield* Effect.forkScoped(
    Effect.gen(function* () {
      exit = `it ${yield* server.exited}`;
      yield* lastOutput;
      transport.close(exit);
    }),
  );

  // A process that is ending closes its output some time before its exit code can be had.
  const lastWords = Effect.andThen(
    Effect.timeoutOption(server.exited, timing.stdinGrace),
    lastOutput,
  );

  const explain = (reason: string): string => {
    const stderr = server.stderr.text(secrets);
    return stderr === "" ? reason : `${reason}. Its stderr ended with:\n${stderr}\n`;
  };

  return {
    ...transport,
    pid: server.pid,
    launcher,
    explain,
    log: logOf(server.stderr, secrets),
    read: Effect.catch(transport.read, ({ reason }) =>
      Effect.flatMap(lastWords, () => new LinkClosed({ reason: explain(exit ?? reason) })),
    ),
  };
});

// Made apart from the transport, so that keeping a dead server's log does not keep its buffers.
const logOf = (stderr: Tail, secrets: Secrets) => (): string => stderr.whole(secrets);
