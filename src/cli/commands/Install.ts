import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Timing } from "../../actor/Timing.ts";
import { asSentence, shellWord } from "../../internal/Format.ts";
import { isPresent } from "../../native/files/Files.ts";
import { lastingPath } from "../../native/files/Links.ts";
import { EntryPoint } from "../../native/process/DaemonProcess.ts";
import type { RemoteAddress } from "../../protocol/RemoteAddress.ts";
import { mainPath, namedPath, type Sources } from "../../services/config/Config.ts";
import { userFileOf } from "../../services/config/edit/ClientFiles.ts";
import {
  type Installation,
  installInto,
  type Options,
} from "../../services/config/edit/Installing.ts";
import { type Uninstallation, uninstallFrom } from "../../services/config/edit/Uninstalling.ts";
import { DIALECTS } from "../../services/config/import/Dialects.ts";
import { type Client, CLIENTS } from "../../services/config/import/Locations.ts";
import { dryRunFlag, edit, editFlags } from "../ConfigEdits.ts";
import { sourcesHere } from "../Configuration.ts";
import { unlessStopped } from "../Exit.ts";
import { toggle } from "../Flags.ts";
import { report, waitingFor } from "../render/Terminal.ts";

const parametersWith = (all: string) => ({
  client: Argument.Literals("client", CLIENTS).pipe(
    Argument.withDescription(`One of: ${CLIENTS.join(", ")}`),
  ),
  all: toggle("all", all),
  dryRun: dryRunFlag,
  ...editFlags,
});

/** A belay command line that uses the same configuration file as this run. */
const commandOf = (words: string, sources: Sources): string => {
  const named = namedPath(sources);
  return `belay ${words}${named === undefined ? "" : ` --config ${shellWord(named)}`}`;
};

const listing = (
  names: ReadonlyArray<string>,
  sentence: (list: string) => string,
): ReadonlyArray<string> => (names.length === 0 ? [] : [sentence(names.join(", "))]);

const describeInstall = (
  { path, changed, moved, kept, leftOut, profile, notes }: Installation,
  client: Client,
  dryRun: boolean,
  sources: Sources,
): ReadonlyArray<string> => {
  const { title } = DIALECTS[client];
  return [
    !changed
      ? `${path} already points at belay.`
      : dryRun
        ? `${path} would point at belay. Nothing was changed.`
        : `${path} now points at belay. Restart ${title} to use it. To undo this, run: ${commandOf(`uninstall ${client}`, sources)}`,
    ...listing(moved, (list) => `Served by belay in place of ${title}: ${list}.`),
    ...listing(
      leftOut,
      (list) =>
        `Left out by the profile "${profile}": ${list}.${profile === client ? ` To give ${title} everything, run: ${commandOf(`install ${client} --all`, sources)}` : ""}`,
    ),
    ...notes,
    ...kept.map(({ name, why }) => `"${name}" stays with ${title}: ${asSentence(why)}`),
  ];
};

/** A client's sign-ins cannot be copied, so a server that may need one stays until belay has its own. */
const askAboutSignIns = Effect.fnUntraced(function* (
  remotes: ReadonlyMap<string, RemoteAddress>,
  sources: Sources,
) {
  const { signInNeed } = yield* Effect.promise(
    () => import("../../services/capabilities/mcp/oauth/Challenge.ts"),
  );
  const answers = yield* Effect.forEach(
    remotes,
    ([name, remote]) =>
      Effect.map(signInNeed(remote), (need): [string, string | undefined] => [
        name,
        need &&
          `${need}, and belay is not signed in. Run \`${commandOf(`login ${shellWord(name)}`, sources)}\`, or if it needs no sign-in set "oauth" to false, and install again`,
      ]),
    { concurrency: 8 },
  );
  return new Map(answers);
});

export const install = Command.make(
  "install",
  parametersWith("Give it all of belay's servers, and not only those that it had"),
  Effect.fnUntraced(function* ({ client, all, dryRun, config, json }) {
    const sources = sourcesHere(config);
    const path = userFileOf(client, sources);
    const options = {
      path,
      // In full, because a client that is started from a desktop has a short PATH.
      program: [lastingPath(process.execPath), lastingPath(yield* EntryPoint)] as const,
      silenceMs: Duration.toMillis((yield* Timing).silence),
      all,
    };
    const run = (isDry: boolean, objection: Options["objection"]) =>
      edit(sources, isDry ? [] : [mainPath(sources), path], function* () {
        return yield* installInto(client, { ...options, dryRun: isDry, objection }, sources);
      });

    // The servers are asked between a trial and the edit, so that no file is locked meanwhile.
    const remotes = new Map<string, RemoteAddress>();
    yield* run(true, (name, server): undefined => {
      if (!("command" in server)) remotes.set(name, server);
    });
    const needs =
      remotes.size === 0
        ? undefined
        : yield* askAboutSignIns(remotes, sources).pipe(
            waitingFor(() => "Asking the remote servers whether they need a sign-in"),
            unlessStopped,
          );
    const done = yield* run(dryRun, (name, server) =>
      "command" in server || needs?.has(name)
        ? needs?.get(name)
        : "it changed meanwhile. Install again",
    );
    yield* report(json, done, describeInstall(done, client, dryRun, sources));
  }),
);

const describeUninstall = (
  { path, changed, restored, added, offered, notes }: Uninstallation,
  client: Client,
  dryRun: boolean,
  sources: Sources,
): ReadonlyArray<string> => {
  const { title } = DIALECTS[client];
  return [
    !changed
      ? `${path} does not point at belay.`
      : dryRun
        ? `${path} would no longer point at belay. Nothing was changed.`
        : `${path} no longer points at belay, so belay's policy no longer holds there. Restart ${title}.`,
    ...listing(restored, (list) => `Back with ${title}: ${list}.`),
    ...listing(added, (list) => `Copied from belay: ${list}.`),
    ...notes,
    ...listing(
      offered,
      (list) =>
        `${title} also saw these through belay: ${list}. To copy them to it, run: ${commandOf(`uninstall ${client} --all`, sources)}`,
    ),
  ];
};

export const uninstall = Command.make(
  "uninstall",
  parametersWith("Also copy to it the servers that it saw and that were added to belay"),
  Effect.fnUntraced(function* ({ client, all, dryRun, config, json }) {
    const sources = sourcesHere(config);
    const path = userFileOf(client, sources);
    const paths = dryRun ? [] : [mainPath(sources), path].filter(isPresent);
    const done = yield* edit(sources, paths, function* () {
      return yield* uninstallFrom(client, { path, all, dryRun }, sources);
    });
    yield* report(json, done, describeUninstall(done, client, dryRun, sources));
  }),
);
