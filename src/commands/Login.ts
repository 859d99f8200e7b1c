import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import type { Config } from "../services/config/Config.ts";
import type { LoginFailed, RemoteServer } from "../services/remote/oauth/Login.ts";
import { SignInPage } from "../services/remote/oauth/SignInPage.ts";
import { CommandFailed, ExitCode, wrongUsage } from "./Failure.ts";
import { runtimeFlags, toggle } from "./Flags.ts";
import { requireServer, Shutdown, standalone } from "./Standalone.ts";
import { printJson, printLines } from "./Terminal.ts";

const parameters = {
  server: Argument.String("server").pipe(Argument.withDescription("A remote server")),
  config: runtimeFlags.config,
  json: runtimeFlags.json,
};

const noBrowser = toggle("no-browser", "Only print the address of the sign-in page");

// Loaded only here, so that other commands start no slower.
const accounts = Effect.promise(() => import("../services/remote/oauth/Login.ts"));

const notDone = ({ message }: Pick<LoginFailed, "message">): CommandFailed =>
  new CommandFailed({ exitCode: ExitCode.notSent, message });

const findRemote = Effect.fnUntraced(function* (
  config: Config,
  name: string,
): Effect.fn.Return<RemoteServer, CommandFailed> {
  yield* requireServer(config, name);
  const entry = config.servers.get(name);
  const server = entry && Result.getOrUndefined(entry);
  if (server !== undefined && "url" in server) return { ...server, name };
  return yield* wrongUsage(`"${name}" is a local server. Only one with a "url" has a sign-in.`);
});

const login = Command.make("login", { ...parameters, noBrowser }, (input) =>
  standalone(
    input,
    Effect.fnUntraced(function* (config) {
      const { server } = input;
      const { asked } = yield* Shutdown;
      const remote = yield* findRemote(config, server);
      yield* (yield* accounts)
        .login(remote)
        .pipe(
          Effect.provide(input.noBrowser ? SignInPage.layerPrinted : Layer.empty),
          Effect.mapError(notDone),
          Effect.raceFirst(
            Effect.andThen(asked, notDone({ message: "Stopped before the sign-in had ended." })),
          ),
        );
      yield* input.json
        ? printJson({ server, signedIn: true })
        : printLines([`Signed in to "${server}".`]);
    }),
  ),
).pipe(Command.withDescription("Sign in to a remote server with OAuth"));

const logout = Command.make("logout", parameters, (input) =>
  standalone(
    input,
    Effect.fnUntraced(function* (config) {
      const { server } = input;
      const remote = yield* findRemote(config, server);
      const wasSignedIn = yield* Effect.mapError((yield* accounts).logout(remote), notDone);
      const said = wasSignedIn
        ? `Signed out of "${server}".`
        : `You were not signed in to "${server}".`;
      yield* input.json ? printJson({ server, signedIn: false }) : printLines([said]);
    }),
  ),
).pipe(Command.withDescription("Forget a remote server's tokens"));

export const loginCommands = [login, logout] as const;
