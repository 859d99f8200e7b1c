import { hostname } from "node:os";
import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import * as Effect from "effect/Effect";
import { sha256 } from "../../internal/Digest.ts";
import { standaloneLayer } from "../../layers/Host.ts";
import { lend as lendTools } from "../../services/integrations/lending/provider/Lend.ts";
import { describeServers, readConfig } from "../Configuration.ts";
import { CommandFailed, ExitCode, Shutdown } from "../Exit.ts";
import { runtimeFlags, toggle } from "../Flags.ts";
import { warn } from "../render/Terminal.ts";

const flags = {
  to: Flag.String("to").pipe(
    Flag.withMetavar("ADDRESS"),
    Flag.withDescription("The host: ws://… or wss://…, with BELAY_TOKEN, or a socket's path"),
  ),
  maka: toggle("maka", "The host is Maka"),
  allowCleartext: toggle("allow-cleartext", "Send the token over ws:// to another machine"),
  noSignIn: toggle("no-sign-in", "Show no sign-in pages for the host"),
  config: runtimeFlags.config,
  profile: runtimeFlags.profile,
};

export const lend = Command.make(
  "lend",
  flags,
  Effect.fnUntraced(function* (input) {
    const { config, sources } = yield* readConfig(input);
    if (config.servers.size === 0) warn(describeServers(config));
    // The same after a restart, so that the host gives this lender its sessions again.
    const place = [hostname(), sources.folders.state, config.path, sources.cwd].concat(
      input.profile ?? [],
    );
    const options = {
      to: input.to,
      token: process.env.BELAY_TOKEN,
      maka: input.maka,
      allowCleartext: input.allowCleartext,
      signIn: !input.noSignIn,
      instanceId: sha256(JSON.stringify(place)),
    };
    const { asked } = yield* Shutdown;
    yield* lendTools(options).pipe(
      Effect.mapError(
        ({ why, message }) =>
          new CommandFailed({
            message,
            exitCode: why === "superseded" ? ExitCode.notSent : ExitCode.usage,
          }),
      ),
      Effect.raceFirst(asked),
      Effect.provide(standaloneLayer(config, sources, warn)),
    );
  }),
);
