import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { CommandFailed, ExitCode } from "./Failure.ts";

/** `asked` ends when the process is told to stop. */
export class Shutdown extends Context.Service<Shutdown, { readonly asked: Effect.Effect<void> }>()(
  "belay/Shutdown",
) {}

/** For work that sends no call, and so can simply be dropped on a signal. */
export const unlessStopped = <A, E, R>(
  work: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | CommandFailed, R | Shutdown> =>
  Effect.raceFirst(
    work,
    Effect.flatMap(Shutdown, ({ asked }) =>
      Effect.andThen(
        asked,
        new CommandFailed({ exitCode: ExitCode.notSent, message: "Stopped. Nothing was sent." }),
      ),
    ),
  );
