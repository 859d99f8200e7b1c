import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence } from "../../internal/Format.ts";
import type { ServerEntry } from "../../services/config/ConfigSchema.ts";
import { writeTypedChanges } from "../../services/config/edit/OwnFile.ts";
import { type Sharing, sharingOf } from "../../services/config/edit/Sharing.ts";
import { isBuiltInName } from "../../services/config/edit/Switching.ts";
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

const describeOutcome = (entry: ServerEntry, { keys, projectUse }: Sharing): string => {
  if (projectUse !== undefined)
    return `It is shared only among the clients in one folder, because ${projectUse}`;
  if (entry.url !== undefined) return "Its clients use one connection";
  return keys.cwd === "."
    ? "This project's clients use one process"
    : "Clients in every project use one process, or one for each set of roots if it asks for them";
};

const notesOn = (entry: ServerEntry, sharing: Sharing): ReadonlyArray<string> => [
  describeOutcome(entry, sharing),
  ...(entry.inheritEnv === true && (sharing.keys.cwd ?? entry.cwd) !== undefined
    ? [
        'Secrets and profiles stay each client\'s own. Its other variables are those of the client that starts it: name in "env" any that must not be',
      ]
    : []),
  'What it keeps for one agent, the others see. If it keeps anything, set "isolation" to "session"',
];

export const share = Command.make(
  "share",
  entryParameters("A server that keeps nothing for one client"),
  Effect.fnUntraced(function* ({ name, json, ...flags }) {
    const sources = sourcesHere(flags.config);
    const done = yield* edit(sources, ownFiles(sources), function* () {
      const { file, scope } = yield* fileWith(name, flags, sources);
      const server = file.servers.find((one) => one.name === name);
      if (server === undefined)
        return yield* Result.fail(
          isBuiltInName(name)
            ? `belay's own ${name} is always shared`
            : noSuchServer(file, name, flags, sources),
        );
      const entry = yield* Result.mapError(
        server.entry,
        (problem) => `"${name}" is wrongly configured: ${problem}`,
      );
      const sharing = sharingOf(entry, scope, sources);
      const written = Object.entries(sharing.keys).filter(
        ([key, value]) => file.document.valueAt([...server.at, key]) !== value,
      );
      const changes = written.map(([key, value]) => ({ at: [...server.at, key], value }));
      const { awaitsTrust } = yield* writeTypedChanges(file, changes, sources);
      return {
        name,
        path: file.document.path,
        changed: changes.length > 0,
        written: Object.fromEntries(written),
        perFolder: sharing.projectUse !== undefined,
        awaitsTrust: awaitsTrust && scope === "project",
        notes: notesOn(entry, sharing),
      };
    });
    const keys = Object.entries(done.written).map(
      ([key, value]) => `"${key}": ${JSON.stringify(value)}`,
    );
    yield* report(json, done, [
      done.changed
        ? `Wrote ${keys.join(" and ")} for "${name}" in ${done.path}.`
        : `"${name}" is already shared.`,
      ...done.notes.map(asSentence),
      ...(done.awaitsTrust ? [NOT_TRUSTED] : []),
    ]);
  }),
);
