import { resolve } from "node:path";
import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import { LIST_KINDS } from "../protocol/Mcp.ts";
import { asSentence } from "../protocol/Wording.ts";
import type { Sources } from "../services/config/Config.ts";
import { ConfigDocument } from "../services/config/ConfigDocument.ts";
import { readConfigFile } from "../services/config/ConfigFile.ts";
import { detectDialect } from "../services/config/dialects/Detection.ts";
import { DIALECTS, UNKNOWN_CLIENT } from "../services/config/dialects/Dialects.ts";
import { type Client, CLIENTS } from "../services/config/dialects/Locations.ts";
import {
  type ClientFile,
  findClientFiles,
  type Finding,
  importServers,
} from "../services/config/editing/Importing.ts";
import { pathOf } from "../services/config/editing/OwnFile.ts";
import { expandHome } from "../services/config/Variables.ts";
import { Belay } from "../services/runtime/Belay.ts";
import { dryRunFlag, edit, editFlags, report } from "./Editing.ts";
import { wrongUsage } from "./Failure.ts";
import { optionalText, toggle } from "./Flags.ts";
import { standalone, sourcesHere } from "./Standalone.ts";
import { table, waitingFor } from "./Terminal.ts";

const STARTS_AT_ONCE = 4;

const parameters = {
  client: Argument.Literals("client", CLIENTS).pipe(
    Argument.withDescription(`By default all of: ${CLIENTS.join(", ")}`),
    Argument.optional,
    Argument.map(Option.getOrUndefined),
  ),
  from: optionalText("from", "FILE", "Import this file, not those that the clients use"),
  force: toggle("force", "Replace belay's servers of the same name"),
  offline: toggle("offline", "Start no server, and leave the cache empty"),
  dryRun: dryRunFlag,
  ...editFlags,
};

type Tried = Finding & { readonly tools?: number };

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

const isWritten = ({ outcome }: Finding): boolean => outcome === "added" || outcome === "replaced";

// A project's servers are not trusted yet.
const mayStart = (finding: Finding): boolean =>
  isWritten(finding) && finding.enabled && finding.scope === "user";

/** Starts a new server once, so that a client's first list comes from the cache. */
const fillCache = Effect.fnUntraced(function* (
  finding: Finding,
): Effect.fn.Return<Tried, never, Belay> {
  if (!mayStart(finding)) return finding;
  const belay = yield* Belay;
  const wanted = { capability: finding.name };
  const tools = yield* Effect.result(belay.list("tools", wanted));
  if (Result.isFailure(tools))
    return { ...finding, notes: [...finding.notes, tools.failure.message] };
  yield* Effect.forEach(LIST_KINDS, (kind) => Effect.ignore(belay.list(kind, wanted)));
  return { ...finding, tools: tools.success.length };
});

const describeFile = (
  { path, content }: ClientFile,
  findings: ReadonlyArray<Tried>,
): ReadonlyArray<string> => {
  if (Result.isFailure(content)) return [];
  const { title = "", unseen } = content.success.dialect ?? {};
  const own = findings.filter(({ from }) => from === path);
  const rows = table(
    own.map(({ name, outcome, scope, tools }) => [
      name,
      scope === "project" ? `${outcome} (project)` : outcome,
      tools === undefined ? "" : `${tools} ${tools === 1 ? "tool" : "tools"}`,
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
      ? ["  It has no servers."]
      : unseen
        ? [`  belay cannot see ${unseen}.`]
        : []),
    "",
  ];
};

const summarize = (
  findings: ReadonlyArray<Finding>,
  dryRun: boolean,
  sources: Sources,
): ReadonlyArray<string> => {
  const written = findings.filter(isWritten);
  if (written.length === 0) return ["There is nothing new to import."];
  if (dryRun) return ["Nothing was changed."];
  const next = {
    user: "To point a client at belay, run: belay install CLIENT",
    project: "Read it, then run: belay trust",
  };
  return [...new Set(written.map(({ scope }) => scope))].map(
    (scope) => `Wrote ${pathOf(scope, sources)}. ${next[scope]}`,
  );
};

export const importCommand = Command.make(
  "import",
  parameters,
  Effect.fnUntraced(function* ({ client, from, json, offline, config, ...options }) {
    const sources = sourcesHere(config);
    const files = findFiles(client, from, sources);
    if (files.length === 0 && client !== undefined)
      return yield* wrongUsage(
        `No configuration of ${DIALECTS[client].title} was found. To name one, pass --from FILE.`,
      );
    const found = yield* edit(sources, () => importServers(files, options, sources));
    const findings: ReadonlyArray<Tried> =
      offline || options.dryRun || !found.some(mayStart)
        ? found
        : yield* standalone({ config: pathOf("user", sources) }, () =>
            Effect.forEach(found, fillCache, { concurrency: STARTS_AT_ONCE }).pipe(
              waitingFor(() => "Listing the new servers"),
            ),
          );
    const problems = files.flatMap(({ content }) =>
      Result.isFailure(content) ? [asSentence(content.failure)] : [],
    );
    yield* report(json, { files: files.map(({ path }) => path), servers: findings, problems }, [
      ...files.flatMap((file) => describeFile(file, findings)),
      ...(files.length === 0
        ? ["No client's configuration was found. To name one, pass --from FILE."]
        : summarize(findings, options.dryRun, sources)),
    ]);
    if (problems.length > 0) return yield* wrongUsage(problems.join("\n"));
  }),
).pipe(Command.withDescription("Copy the servers of MCP clients into belay's configuration"));
