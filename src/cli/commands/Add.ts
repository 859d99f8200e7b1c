import { resolve } from "node:path";
import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { asSentence, shellWord } from "../../internal/Format.ts";
import { isOrdinaryFile, isPresent } from "../../native/files/Files.ts";
import type { ServerEntry } from "../../services/config/ConfigSchema.ts";
import { notesOnProfiles } from "../../services/config/edit/ClientProfiles.ts";
import { openOwn, writeTypedEntry } from "../../services/config/edit/OwnFile.ts";
import { pointsAtBelay } from "../../services/config/edit/Pointer.ts";
import { notesOnSecrets } from "../../services/config/edit/Secrets.ts";
import { SHARED_AS_CHECKED, sharedIfChecked } from "../../services/config/edit/Sharing.ts";
import { checkEntry } from "../../services/config/ServerConfig.ts";
import {
  edit,
  editFlags,
  entryParameters,
  noSuchServer,
  NOT_TRUSTED,
  ownFiles,
  projectFlag,
  scopeOf,
} from "../ConfigEdits.ts";
import { sourcesHere } from "../Configuration.ts";
import { optionalChoice, optionalText, repeated, toggle, word } from "../Flags.ts";
import { report } from "../render/Terminal.ts";

const parameters = {
  name: word("name", "The server's name"),
  words: Argument.String("target").pipe(
    Argument.withDescription("Its URL, or after -- its command and arguments"),
    Argument.variadic(),
  ),
  env: repeated("env", "NAME=VALUE", "A variable for a local server. Repeat for more"),
  header: repeated("header", "NAME:VALUE", "A header for a remote server. Repeat for more"),
  cwd: optionalText("cwd", "FOLDER", "A local server's working folder"),
  type: optionalChoice(
    "type",
    ["http", "sse"],
    "How a remote server is reached (default: http, then sse)",
  ),
  isolation: optionalChoice(
    "isolation",
    ["shared", "session"],
    "Whether clients share it (default: session, unless it is known to keep nothing for one)",
  ),
  sandbox: toggle("sandbox", "Confine a local server to its working folder, with no network"),
  force: toggle("force", "Replace a server of this name"),
  project: projectFlag,
  ...editFlags,
};

type Input = Command.Command.Config.Infer<typeof parameters>;

export const HEADER_LINE = /^([^:]+):\s*(?!\s)(.*)$/;

const pairsOf = (
  texts: ReadonlyArray<string>,
  shape: RegExp,
  usage: string,
): Result.Result<Record<string, string>, string> =>
  Result.map(
    Result.all(
      texts.map((text) => {
        const [, name, value = ""] = shape.exec(text) ?? [];
        return name === undefined ? Result.fail(usage) : Result.succeed([name, value] as const);
      }),
    ),
    (pairs) => Object.fromEntries(pairs),
  );

const entryOf = (input: Input): Result.Result<ServerEntry, string> =>
  Result.gen(function* () {
    const { env, header, cwd, type, isolation, project } = input;
    const [first, ...args] = input.words;
    if (!first)
      return yield* Result.fail(
        "Give the server's URL, or after -- its command, as in: belay add notes -- npx -y notes-mcp",
      );
    const isRemote = /^[a-z][\w+.-]+:\/\//i.test(first);
    if (/^(localhost|[\w.-]+(?=:\d))(:\d+)?(\/|$)/.test(first))
      return yield* Result.fail("An address starts with http:// or https://");
    if (!isRemote && args.length === 0 && /^[\w.-]+\s/.test(first) && !isPresent(first))
      return yield* Result.fail(
        "Give the command and its arguments as separate words, with no quotes around them all",
      );
    if (isRemote && (args.length > 0 || env.length > 0 || cwd !== undefined))
      return yield* Result.fail("A remote server takes no arguments, --env or --cwd");
    if (!isRemote && (header.length > 0 || type !== undefined))
      return yield* Result.fail("--header and --type are for a server with a URL");
    const entry: ServerEntry = {
      ...(type && { type }),
      ...(isRemote ? { url: first } : { command: first }),
      ...(args.length > 0 && { args }),
      ...(env.length > 0 && {
        env: yield* pairsOf(env, /^([^=]+)=(.*)$/s, "Write --env NAME=VALUE"),
      }),
      ...(header.length > 0 && {
        headers: yield* pairsOf(header, HEADER_LINE, 'Write --header "Name: value"'),
      }),
      // It was typed for this folder, and is read from the file's.
      ...(cwd ? { cwd: project || /^(~|\$\{)/.test(cwd) ? cwd : resolve(cwd) } : {}),
      ...(isolation && { isolation }),
      ...(input.sandbox && { sandbox: true }),
    };
    yield* Result.mapError(
      checkEntry(entry),
      ({ problem }) => `The server cannot be added: ${problem}`,
    );
    return entry;
  });

/** Warns of a relative path in the user's file, which would resolve differently in other projects. */
const notesOnPaths = ({ words, cwd, project }: Input): ReadonlyArray<string> => {
  const relative = words.find((text) => /^[^/~].*[./]/.test(text) && isOrdinaryFile(text));
  return relative === undefined || cwd !== undefined || project
    ? []
    : [
        `${relative} is looked for in each client's own folder. To mean this one, add it again with its full path and --force`,
      ];
};

export const add = Command.make(
  "add",
  parameters,
  Effect.fnUntraced(function* (input) {
    const { name } = input;
    const sources = sourcesHere(input.config);
    const done = yield* edit(sources, ownFiles(sources, input.project), function* () {
      if (name === "") return yield* Result.fail("A server needs a name");
      const typed = yield* entryOf(input);
      const scope = yield* scopeOf(input);
      const entry = sharedIfChecked(typed, scope, sources);
      if (pointsAtBelay(name, entry, sources)) return yield* Result.fail("That is belay itself");
      const file = yield* openOwn(scope, sources);
      const existing = file.servers.find((server) => server.name === name);
      if (existing !== undefined && !input.force)
        return yield* Result.fail(
          `${file.document.where(existing.at)} already has "${name}". To replace it, pass --force`,
        );
      const { awaitsTrust } = yield* writeTypedEntry(file, name, entry, sources);
      return {
        name,
        path: file.document.path,
        replaced: existing !== undefined,
        awaitsTrust: awaitsTrust && input.project,
        notes: [
          ...(entry === typed ? [] : [SHARED_AS_CHECKED]),
          ...notesOnSecrets(entry),
          ...notesOnPaths(input),
          ...notesOnProfiles(file, name),
        ],
      };
    });
    const next = done.awaitsTrust
      ? NOT_TRUSTED
      : `To see its tools, run: belay list ${shellWord(name)}${input.config === undefined ? "" : " --config FILE"}`;
    yield* report(input.json, done, [
      `${done.replaced ? `Replaced "${name}" in` : `Added "${name}" to`} ${done.path}. ${next}`,
      ...done.notes.map(asSentence),
    ]);
  }),
).pipe(
  Command.withExamples([
    { command: "belay add memory -- npx -y @modelcontextprotocol/server-memory" },
    {
      command:
        "belay add docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'",
    },
  ]),
);

export const remove = Command.make(
  "remove",
  entryParameters("The server to remove"),
  Effect.fnUntraced(function* ({ name, json, ...flags }) {
    const sources = sourcesHere(flags.config);
    const path = yield* edit(sources, ownFiles(sources), function* () {
      const file = yield* openOwn(yield* scopeOf(flags), sources);
      if (!file.servers.some((server) => server.name === name))
        return yield* Result.fail(noSuchServer(file, name, flags, sources));
      yield* writeTypedEntry(file, name, undefined, sources);
      return file.document.path;
    });
    yield* report(json, { name, path }, [`Removed "${name}" from ${path}.`]);
  }),
);
