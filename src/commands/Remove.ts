import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { nearest } from "../protocol/Wording.ts";
import { openOwn, writeTypedEntry } from "../services/config/editing/OwnFile.ts";
import { sourcesHere } from "./Configuration.ts";
import { edit, editFlags, projectFlag, report, scopeOf } from "./Editing.ts";

const parameters = {
  name: Argument.String("name").pipe(Argument.withDescription("The server to remove")),
  project: projectFlag,
  ...editFlags,
};

export const remove = Command.make(
  "remove",
  parameters,
  Effect.fnUntraced(function* ({ name, json, ...flags }) {
    const sources = sourcesHere(flags.config);
    const path = yield* edit(sources, () =>
      Result.gen(function* () {
        const file = yield* openOwn(yield* scopeOf(flags), sources);
        const names = file.servers.map((server) => server.name);
        if (!names.includes(name)) {
          const other = Result.getOrUndefined(openOwn(flags.project ? "user" : "project", sources));
          const near = nearest(name, names);
          const hint = other?.servers.some((server) => server.name === name)
            ? ` It is in ${other.document.path}: ${flags.project ? "leave out" : "pass"} --project.`
            : near && ` Did you mean "${near}"?`;
          return yield* Result.fail(`${file.document.path} has no server "${name}".${hint ?? ""}`);
        }
        yield* writeTypedEntry(file, name, undefined, sources);
        return file.document.path;
      }),
    );
    yield* report(json, { name, path }, [`Removed "${name}" from ${path}.`]);
  }),
);
