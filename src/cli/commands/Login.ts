import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Result from "effect/Result";
import { userFolders } from "../../native/files/UserFolders.ts";
import { hasBrowser } from "../../native/process/OpenBrowser.ts";
import * as Account from "../../services/capabilities/mcp/oauth/Login.ts";
import type { LoginFailed, RemoteServer } from "../../services/capabilities/mcp/oauth/Login.ts";
import { SignInPage } from "../../services/capabilities/mcp/oauth/SignInPage.ts";
import { readConfig, requireServer } from "../Configuration.ts";
import { CommandFailed, notSent, Shutdown, unlessStopped, wrongUsage } from "../Exit.ts";
import { optionalText, runtimeFlags, toggle, word } from "../Flags.ts";
import { report, warn } from "../render/Terminal.ts";

const parameters = {
  server: word("server", "A remote server"),
  config: runtimeFlags.config,
  json: runtimeFlags.json,
};

const noBrowser = toggle("no-browser", "Only print the address of the sign-in page");

const lender = optionalText("lender", "NAME", "Show the page through this lender of serve --http");

const notDone = ({ message }: LoginFailed): CommandFailed => notSent(message);

const findRemote = Effect.fnUntraced(function* (
  input: Command.Command.Config.Infer<typeof parameters>,
): Effect.fn.Return<RemoteServer, CommandFailed> {
  const { server: name } = input;
  const { config } = yield* readConfig(input);
  yield* requireServer(config, name);
  const entry = config.servers.get(name);
  const server = entry && Result.getOrUndefined(entry);
  if (server !== undefined && "url" in server) return { ...server, name };
  return yield* wrongUsage(`"${name}" is a local server. Only one with a "url" has a sign-in.`);
});

/** A machine with no browser uses a lender's, if there is one. */
const choosePresenter = Effect.fnUntraced(function* (input: {
  readonly noBrowser: boolean;
  readonly lender: string | undefined;
}): Effect.fn.Return<Layer.Layer<never>, CommandFailed> {
  const { lender: wanted } = input;
  if (input.noBrowser && wanted !== undefined)
    return yield* wrongUsage("Give either --no-browser or --lender.");
  if (input.noBrowser) return SignInPage.layerPrinted;
  if (wanted === undefined && hasBrowser()) return Layer.empty;
  const { findPresenters, throughLender } = yield* Effect.promise(
    () => import("../../services/integrations/lending/LenderSignIn.ts"),
  );
  const all = yield* findPresenters(userFolders().state);
  const [chosen, ...others] = all.filter(({ name }) => name === (wanted ?? name));
  if (chosen !== undefined && others.length === 0) return throughLender(chosen, warn);
  if (all.length === 0 && wanted === undefined) return Layer.empty;
  return yield* wrongUsage(
    all.length === 0
      ? "No lender that shows sign-in pages is connected to a belay serve --http of yours."
      : `Name exactly one of these lenders with --lender, or pass --no-browser: ${all.map(({ name }) => name).join(", ")}.`,
  );
});

export const login = Command.make(
  "login",
  { ...parameters, noBrowser, lender },
  Effect.fnUntraced(function* (input) {
    const { server } = input;
    const remote = yield* findRemote(input);
    const presenter = yield* choosePresenter(input);
    const stopped = Effect.andThen(
      (yield* Shutdown).asked,
      notSent("Stopped before the sign-in had ended."),
    );
    yield* Account.login(remote).pipe(
      Effect.provide(presenter),
      Effect.mapError(notDone),
      Effect.raceFirst(stopped),
    );
    yield* report(input.json, { server, signedIn: true }, [`Signed in to "${server}".`]);
  }),
);

export const logout = Command.make(
  "logout",
  parameters,
  Effect.fnUntraced(function* (input) {
    const { server } = input;
    const wasSignedIn = yield* Effect.mapError(Account.logout(yield* findRemote(input)), notDone);
    const said = wasSignedIn
      ? `Signed out of "${server}".`
      : `You were not signed in to "${server}".`;
    yield* report(input.json, { server, signedIn: false }, [said]);
  }, unlessStopped),
);
