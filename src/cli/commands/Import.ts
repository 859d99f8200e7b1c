import { resolve } from "node:path";
import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import { asSentence, counted } from "../../internal/Format.ts";
import type { Sources } from "../../services/config/Config.ts";
import { expandHome } from "../../services/config/ConfigContext.ts";
import { ConfigDocument } from "../../services/config/ConfigDocument.ts";
import { readConfigFile } from "../../services/config/ConfigFile.ts";
import {
  type ClientFile,
  findClientFiles,
  otherProjectsIn,
} from "../../services/config/edit/ClientFiles.ts";
import { type FoundServer, importServers } from "../../services/config/edit/Importing.ts";
import { pathOf } from "../../services/config/edit/OwnFile.ts";
import { detectDialect } from "../../services/config/import/Detection.ts";
import { DIALECTS, UNKNOWN_CLIENT } from "../../services/config/import/Dialects.ts";
import { type Client, CLIENTS } from "../../services/config/import/Locations.ts";
import { dryRunFlag, edit, editFlags, ownFiles } from "../ConfigEdits.ts";
import { sourcesHere } from "../Configuration.ts";
import { unlessStopped, wrongUsage } from "../Exit.ts";
import { optionalText, repeated, toggle } from "../Flags.ts";
import { report, table, waitingFor } from "../render/Terminal.ts";
import { answerInputs } from "./ImportInputs.ts";
import { type Listed, listImported } from "./ImportListing.ts";

const parameters = {
  client: Argument.Literals("client", CLIENTS).pipe(
    Argument.withDescription(`By default all of: ${CLIENTS.join(", ")}`),
    Argument.optional,
    Argument.map(Option.getOrUndefined),
  ),
  from: optionalText("from", "FILE", "Import this file, not those that the clients use"),
  input: repeated("input", "ID=VALUE", "The answer to one of VS Code's inputs. Repeat for more"),
  force: toggle("force", "Replace belay's servers of the same name"),
  offline: toggle("offline", "Start no server, and leave the cache empty"),
  dryRun: dryRunFlag,
  ...editFlags,
};

type Tried = FoundServer & { readonly tools?: number };

const findFiles = (
  client: Client | undefined,
  from: string | undefined,
  sources: Sources,
): ReadonlyArray<ClientFile> => {
  if (from === undefined)
    return (client ? [client] : CLIENTS).flatMap((one) => findClientFiles(one, sources));
  const path = resolve(sources.cwd, expandHome(from, sources));
  const content = Result.flatMap(ConfigDocument.read(path), (document) =>
    readConfigFile(
      document,
      sources,
      undefined,
      client ? DIALECTS[client] : (detectDialect(document, sources) ?? UNKNOWN_CLIENT),
    ),
  );
  return [{ path, scope: "user", content }];
};

const isWritten = ({ outcome }: FoundServer): boolean =>
  outcome === "added" || outcome === "replaced";

// A project's servers are not trusted yet, and those of one folder do not run in another.
const mayStart = (finding: FoundServer): boolean =>
  isWritten(finding) && finding.enabled && finding.scope === "user" && finding.onlyIn === undefined;

const withListing = (finding: FoundServer, listed: Listed | undefined): Tried => {
  if (listed === undefined || !mayStart(finding)) return finding;
  return Result.isSuccess(listed)
    ? { ...finding, tools: listed.success }
    : { ...finding, notes: [...finding.notes, ...listed.failure] };
};

const describeFile = (
  { path, content }: ClientFile,
  findings: ReadonlyArray<Tried>,
): ReadonlyArray<string> => {
  if (Result.isFailure(content)) return [];
  const { title = "", unseen } = content.success.dialect ?? {};
  const own = findings.filter(({ from }) => from === path);
  const elsewhere = otherProjectsIn(content.success);
  const rows = table(
    own.map(({ name, outcome, scope, tools }) => [
      name,
      scope === "project" ? `${outcome} (project)` : outcome,
      tools === undefined ? "" : counted(tools, "tool"),
    ]),
    (cell) => cell,
  );
  return [
    `${title}: ${path}`,
    ...own.flatMap(({ notes }, index) => [
      `  ${rows[index]}`,
      ...notes.map((note) => `      ${asSentence(note.trimEnd()).replaceAll("\n", "\n      ")}`),
    ]),
    ...(own.length === 0
      ? [`  It has no servers${elsewhere.length === 0 ? "" : " for this folder"}.`]
      : unseen
        ? [`  belay cannot see ${unseen}.`]
        : []),
    ...(elsewhere.length === 0
      ? []
      : [
          `  It also has servers for other projects. Run belay import in each: ${elsewhere.join(", ")}`,
        ]),
    "",
  ];
};

const summarize = (
  findings: ReadonlyArray<FoundServer>,
  dryRun: boolean,
  sources: Sources,
): ReadonlyArray<string> => {
  const written = findings.filter(isWritten);
  if (written.length === 0) return ["Nothing was imported."];
  if (dryRun) return ["Nothing was changed. To import these, run it without --dry-run."];
  const next = {
    user: "To point a client at belay, run: belay install CLIENT",
    project: "Read it, then run: belay trust",
  };
  return [...new Set(written.map(({ scope }) => scope))].map(
    (scope) => `Wrote ${pathOf(scope, sources)}. ${next[scope]}`,
  );
};

const importCommand = Command.make(
  "import",
  parameters,
  Effect.fnUntraced(function* ({ client, from, json, offline, config, input, ...options }) {
    const sources = sourcesHere(config);
    let files = findFiles(client, from, sources);
    if (files.length === 0 && client !== undefined)
      return yield* wrongUsage(
        `No configuration of ${DIALECTS[client].title} was found. To name one, pass --from FILE.`,
      );
    if (!options.dryRun && (yield* unlessStopped(answerInputs(files, input, sources))))
      files = findFiles(client, from, sources);
    const hasProjects = files.some(({ scope }) => scope === "project");
    const paths = options.dryRun ? [] : ownFiles(sources, hasProjects);
    const { findings: found, hiddenFrom } = yield* edit(sources, paths, function* () {
      return yield* importServers(files, { ...options, isNamed: from !== undefined }, sources);
    });
    const toList = offline || options.dryRun ? [] : found.filter(mayStart).map(({ name }) => name);
    const listed =
      toList.length === 0
        ? undefined
        : yield* listImported(toList, sources).pipe(
            Effect.catch((why) =>
              Effect.as(Effect.logWarning(`No server was listed: ${asSentence(why)}`), undefined),
            ),
            waitingFor(() => "Listing the new servers"),
            unlessStopped,
          );
    const findings = found.map((finding) => withListing(finding, listed?.get(finding.name)));
    const problems = files.flatMap(({ content }) =>
      Result.isFailure(content) ? [asSentence(content.failure)] : [],
    );
    yield* report(
      json,
      { files: files.map(({ path }) => path), servers: findings, hiddenFrom, problems },
      [
        ...files.flatMap((file) => describeFile(file, findings)),
        ...(files.length === 0
          ? ["No client's configuration was found. To name one, pass --from FILE."]
          : summarize(findings, options.dryRun, sources)),
        ...(hiddenFrom.length === 0
          ? []
          : [
              `No client gains a server by this: the new ones are left out of the profiles ${hiddenFrom.join(", ")}. To have belay take over a client's own, install it again.`,
            ]),
      ],
    );
    if (problems.length > 0) return yield* wrongUsage(problems.join("\n"));
  }),
);

export { importCommand as import };
