import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { isPresent } from "../../native/files/Files.ts";
import { projectPath } from "../../services/config/Config.ts";
import { readFoundFile } from "../../services/config/ConfigFile.ts";
import { Trust } from "../../services/config/Trust.ts";
import type { WrittenServer } from "../../services/config/WrittenServer.ts";
import { edit, editFlags, ownFiles } from "../ConfigEdits.ts";
import { sourcesHere } from "../Configuration.ts";
import { toggle } from "../Flags.ts";
import { report, table } from "../render/Terminal.ts";

const parameters = { revoke: toggle("revoke", "Take the trust back"), json: editFlags.json };

/** Shows only the program or the host, since arguments and paths may hold secrets. */
const describe = ({ entry, off }: WrittenServer): string => {
  if (off !== undefined) return "is turned off";
  if (Result.isFailure(entry)) return `is wrongly configured: ${entry.failure}`;
  const { command, url = "", inheritEnv, headersHelper } = entry.success;
  const program = command ?? (headersHelper && `a shell for its "headersHelper"`);
  const runs = program && `runs ${program}${inheritEnv ? ", with all of your variables" : ""}`;
  const host = URL.canParse(url) ? new URL(url).host : "an address from a variable";
  return [url && `connects to ${host}`, runs].filter(Boolean).join(", and ");
};

export const trust = Command.make(
  "trust",
  parameters,
  Effect.fnUntraced(function* ({ revoke, json }) {
    const sources = sourcesHere(undefined);
    const path = projectPath(sources);
    const record = new Trust(path, sources.folders);
    if (revoke) {
      yield* edit(sources, ownFiles(sources), function* () {
        yield* record.revoke();
      });
      return yield* report(json, { path, trusted: false }, [`${path} is not trusted.`]);
    }
    const { servers } = yield* edit(sources, ownFiles(sources), function* () {
      if (!isPresent(path))
        return yield* Result.fail(
          `There is no ${path}. Run this in the folder that has the project's belay.json`,
        );
      const file = yield* readFoundFile(path, sources);
      yield* record.grant(file);
      return file;
    });
    yield* report(json, { path, trusted: true, servers: servers.map(({ name }) => name) }, [
      `${path} is trusted, until it changes.`,
      ...table(
        servers.map((server) => [server.name, describe(server)]),
        (cell) => cell,
      ).map((row) => `  ${row}`),
    ]);
  }),
);
