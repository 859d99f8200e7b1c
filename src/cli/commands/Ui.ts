import type { AddressInfo } from "node:net";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { EntryPoint } from "../../native/process/DaemonProcess.ts";
import { openBrowser } from "../../native/process/OpenBrowser.ts";
import { Limits, limitsWith } from "../../protocol/Limits.ts";
import type { Config, Sources } from "../../services/config/Config.ts";
import { joinDaemon } from "../../services/gateway/daemon/Client.ts";
import { viewOver } from "../../services/gateway/daemon/RemoteView.ts";
import { listenAt, originOf } from "../../services/gateway/http/Listener.ts";
import { makeDashboard } from "../../services/operations/dashboard/Dashboard.ts";
import {
  DASHBOARD_SESSION,
  type Offered,
  type Source,
} from "../../services/operations/dashboard/Source.ts";
import { currentConfig } from "../../services/views/ConfigWatch.ts";
import { commandHello } from "../Attach.ts";
import { readConfig } from "../Configuration.ts";
import { askIfRunning, fromDaemonError } from "../Control.ts";
import { orWrongUsage, Shutdown, wrongUsage } from "../Exit.ts";
import { portFlag, runtimeFlags, toggle } from "../Flags.ts";
import { describeDashboard, report } from "../render/Terminal.ts";
import { withTokens } from "./Token.ts";

const offeredBy = ({ servers }: Config, fault: string | undefined): ReadonlyArray<Offered> =>
  Array.from(servers, ([name, server]) => {
    const error = fault ?? (Result.isFailure(server) ? server.failure : undefined);
    return { name, kind: "server", state: error === undefined ? "idle" : "failed", error };
  });

/** Finds the running belays for each request, so the page outlives them and never starts or keeps a daemon. */
const daemonSource = Effect.fnUntraced(function* (initial: Config, sources: Sources) {
  const shutdown = yield* Shutdown;
  const entryPoint = yield* EntryPoint;
  const stateFolder = sources.folders.state;
  const current = currentConfig(initial, sources);
  let lastGood = initial;

  const view = Effect.gen(function* () {
    const config = yield* orWrongUsage(current());
    const hello = commandHello(DASHBOARD_SESSION, config, sources);
    const transport = yield* Effect.mapError(joinDaemon(stateFolder, hello), fromDaemonError);
    return yield* viewOver(transport, config);
  });
  return {
    host: "daemon",
    stateFolder,
    control: (method, params) =>
      Effect.provideService(askIfRunning(method, params), Shutdown, shutdown),
    config: current,
    offered: Effect.sync(() =>
      Result.match(current(), {
        onSuccess: (config) => offeredBy((lastGood = config), undefined),
        onFailure: () => offeredBy(lastGood, "The configuration cannot be used."),
      }),
    ),
    view: Effect.provideService(view, EntryPoint, entryPoint),
  } satisfies Source;
});

export const ui = Command.make(
  "ui",
  {
    port: portFlag("The port (default: any that is free)"),
    noOpen: toggle("no-open", "Print the address, and start no browser"),
    config: runtimeFlags.config,
    json: runtimeFlags.json,
  },
  Effect.fnUntraced(function* (flags) {
    const { config, sources } = yield* readConfig(flags);

    const { route, admission } = yield* makeDashboard(
      yield* daemonSource(config, sources),
      yield* withTokens(Result.succeed),
    ).pipe(Effect.provideService(Limits, limitsWith(config.limits)));
    const server = yield* Effect.mapError(
      listenAt({ host: "127.0.0.1", port: flags.port ?? 0, allowedHosts: [] }, route),
      ({ reason }) => wrongUsage(`Cannot listen (${reason}). Choose another --port.`),
    );
    const origin = originOf(server.address() as AddressInfo);
    yield* report(flags.json, { url: `${origin}/` }, [
      ...describeDashboard(origin, admission),
      "Ctrl-C closes it, and stops nothing else.",
    ]);
    if (!flags.noOpen) yield* openBrowser(new URL(`${origin}/#ticket=${admission.issueTicket()}`));
    yield* (yield* Shutdown).asked;
  }, Effect.scoped),
);
