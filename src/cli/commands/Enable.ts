import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence } from "../../internal/Format.ts";
import { notesOnProfiles } from "../../services/config/edit/ClientProfiles.ts";
import { writeTypedChanges } from "../../services/config/edit/OwnFile.ts";
import { switching } from "../../services/config/edit/Switching.ts";
import {
  edit,
  entryParameters,
  fileWith,
  noSuchServer,
  NOT_TRUSTED,
  ownFiles,
} from "../ConfigEdits.ts";
import { sourcesHere } from "../Configuration.ts";
import { report } from "../render/Terminal.ts";

const switchCommand = <Name extends string>(verb: Name, enabled: boolean) =>
  Command.make(
    verb,
    entryParameters(`The server to ${verb}, or browser or desktop`),
    Effect.fnUntraced(function* ({ name, json, ...flags }) {
      const sources = sourcesHere(flags.config);
      const done = yield* edit(sources, ownFiles(sources, flags.project), function* () {
        const found = yield* fileWith(name, flags, sources);
        const { file } = found;
        const changes = yield* switching(found, name, enabled, sources);
        if (changes === undefined)
          return yield* Result.fail(noSuchServer(file, name, flags, sources));
        const { awaitsTrust } = yield* writeTypedChanges(file, changes, sources);
        const entry = file.servers.find((server) => server.name === name)?.entry;
        const isTurnedOn = changes.some(({ value }) => value === true);
        return {
          name,
          path: file.document.path,
          enabled,
          changed: changes.length > 0,
          awaitsTrust: awaitsTrust && found.scope === "project",
          notes: [
            ...(isTurnedOn && entry?._tag === "Failure"
              ? [`It is wrongly configured: ${entry.failure}`]
              : []),
            ...(enabled ? notesOnProfiles(file, name) : []),
          ],
        };
      });
      const state = enabled ? "on" : "off";
      yield* report(json, done, [
        done.changed
          ? `Turned "${name}" ${state} in ${done.path}.`
          : `"${name}" is already ${state}.`,
        ...done.notes.map(asSentence),
        ...(done.awaitsTrust ? [NOT_TRUSTED] : []),
      ]);
    }),
  );

export const enable = switchCommand("enable", true);

export const disable = switchCommand("disable", false);
