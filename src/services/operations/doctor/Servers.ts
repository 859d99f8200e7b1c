import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { groupBy } from "../../../internal/Collections.ts";
import { asSentence, counted, shellWord } from "../../../internal/Format.ts";
import { isOrdinaryFile, isPresent } from "../../../native/files/Files.ts";
import type { UserFolders } from "../../../native/files/UserFolders.ts";
import { findCommand } from "../../../native/process/Launch.ts";
import { redact } from "../../../native/process/Tail.ts";
import { about, capitalized, type Finding, nameSome } from "../../../protocol/Finding.ts";
import { LIST_KINDS, type Tool } from "../../../protocol/Mcp.ts";
import { unapproved, wordingsOf } from "../../access/pins/Pin.ts";
import { PinStore } from "../../access/pins/PinStore.ts";
import { CatalogCache } from "../../capabilities/mcp/CatalogCache.ts";
import { serverEnvironment } from "../../capabilities/mcp/Environment.ts";
import { holdsSignIn } from "../../capabilities/mcp/oauth/GrantStore.ts";
import { adviceFor, withRejection } from "../../capabilities/mcp/remote/Rejection.ts";
import { type Config, namedPath, type Sources } from "../../config/Config.ts";
import type { LocalServer, ServerConfig } from "../../config/ServerConfig.ts";
import type { Exposure } from "../../runtime/Capability.ts";
import { exposes, HIDDEN_TEXT, type ToolNote } from "../../runtime/ExposedTools.ts";
import type { Runtime } from "../../runtime/Runtime.ts";
import { openConfigured } from "../../views/ConfiguredView.ts";
import { checkRules } from "./Rules.ts";

const excluding = (tools: ReadonlyArray<string>): string =>
  `add ${nameSome(tools.map((tool) => JSON.stringify(tool)))} to its "excludeTools"`;

const checkSchemas = Effect.fnUntraced(function* (
  name: string,
  server: Exposure & { readonly validateArguments?: boolean | undefined },
  tools: ReadonlyArray<Tool>,
  notes: ReadonlyArray<ToolNote>,
): Effect.fn.Return<ReadonlyArray<Finding>> {
  const { ok, warning, fault } = about("schemas", name);
  const { canCompile } = yield* Effect.promise(() => import("../../capabilities/mcp/Validator.ts"));
  const byReason = (wanted: ToolNote["action"]): ReadonlyArray<[string, Array<string>]> => {
    const own = notes.filter(({ action }) => action === wanted);
    const groups = groupBy(own, ({ reason }) => reason);
    return Array.from(groups, ([reason, group]) => [reason, group.map(({ tool }) => tool)]);
  };
  const isExposed = exposes(server);
  const isWithheld = (tool: string): boolean =>
    notes.some((note) => note.tool === tool && note.action === "withheld");
  const unchecked: Array<string> = [];
  for (const { name: tool, inputSchema } of server.validateArguments === true ? tools : []) {
    if (isExposed(tool) && !isWithheld(tool) && !canCompile(inputSchema)) unchecked.push(tool);
    // One schema can take a second, and other servers' deadlines are running.
    yield* Effect.yieldNow;
  }
  return [
    ...byReason("repaired").map(([reason, names]) =>
      reason.includes(HIDDEN_TEXT)
        ? warning(
            `Text that only a model would read was removed from: ${nameSome(names)}`,
            `Find out why the server hides text, or ${excluding(names)}.`,
          )
        : ok(
            `${names.length > 2 ? `${names.length} schemas` : nameSome(names)} repaired (${reason})`,
          ),
    ),
    ...byReason("withheld").map(([reason, names]) =>
      fault(
        `Withheld, because ${reason}: ${nameSome(names)}`,
        `Update the server, or ${excluding(names)}.`,
      ),
    ),
    ...(unchecked.length === 0
      ? []
      : [
          warning(
            `The schema cannot be compiled, so only the server checks the arguments: ${nameSome(unchecked)}`,
            `Update the server, or ${excluding(unchecked)}.`,
          ),
        ]),
  ];
});

const checkPins = (seen: {
  readonly name: string;
  readonly server: Exposure;
  readonly tools: ReadonlyArray<Tool>;
  readonly instructions: string | undefined;
  readonly folders: UserFolders;
  /** The command after which `belay approve` knows of the change. */
  readonly refresh: string;
}): ReadonlyArray<Finding> => {
  const { ok, fault } = about("pins", seen.name);
  const pins = new PinStore(seen.folders.state, seen.name).approved();
  if (Result.isFailure(pins))
    return [
      fault(`All of its tools are withheld: ${pins.failure.problem}`, `${pins.failure.fix}.`),
    ];
  if (pins.success === undefined) return [ok("not pinned yet")];
  const isExposed = exposes(seen.server);
  const changed = unapproved(wordingsOf(seen.tools, seen.instructions), pins.success)
    .filter(({ tool }) => tool === null || isExposed(tool))
    .map(({ tool }) => tool ?? "its instructions");
  return [
    changed.length === 0
      ? ok("as approved")
      : fault(
          `New or changed since it was approved, and so withheld: ${nameSome(changed)}`,
          `To see the difference, run: ${seen.refresh} && belay approve`,
        ),
  ];
};

const checkCommand = (
  name: string,
  server: LocalServer,
  sources: Sources,
): Effect.Effect<Finding | undefined> => {
  const { command, args, cwd } = server;
  const env = serverEnvironment(
    sources.environment,
    server.env,
    server.inheritEnv === true,
    server.withheldEnv,
  );
  const fixFor = (): string => {
    if (!isPresent(cwd)) return `Correct its "cwd", or run: mkdir -p ${shellWord(cwd)}`;
    const path = resolve(cwd, command);
    if (command.includes("/") && isOrdinaryFile(path))
      return `To allow it, run: chmod +x ${shellWord(path)}`;
    return /\s/.test(command)
      ? 'Put the program alone in "command", and its arguments in "args".'
      : 'Install the program, or put its full path in "command".';
  };
  return Effect.match(findCommand({ command, args, cwd, env }), {
    onSuccess: () => undefined,
    onFailure: ({ problem }) =>
      about("command", name).fault(
        capitalized(redact(problem, server.secrets)),
        redact(fixFor(), server.secrets),
      ),
  });
};

const describeVariables = ({ inheritEnv, withheldEnv = [] }: LocalServer): string => {
  if (!inheritEnv) return ': it gets few of your variables unless "env" names them';
  return withheldEnv.length === 0
    ? ""
    : `: it does not inherit what other servers are given (${nameSome(withheldEnv)}) unless "env" names it`;
};

const SANDBOX_FIXES: ReadonlyArray<readonly [RegExp, string]> = [
  [/needs bubblewrap/, 'Install the package "bubblewrap", with apt, dnf or pacman.'],
  [
    /bwrap: .*(namespace|uid map|not permitted|may not listen)/i,
    'Let bubblewrap make user namespaces. On Ubuntu, give /usr/bin/bwrap an AppArmor profile with the rule "userns,". In a container, allow them in its seccomp profile.',
  ],
  [/sandbox (refused|is refused|needs)/, "Do as that says."],
  [
    /ENOENT|EROFS|EACCES|No such file|not found|Cannot find|Read-only/,
    'Add the path that it needs to "read" or "write" in its "sandbox".',
  ],
];

/** Starts the server, takes its lists as it gives them, and stops it. */
const visit = Effect.fnUntraced(function* (
  name: string,
  server: ServerConfig,
  config: Config,
  sources: Sources,
) {
  const alone = { ...config, servers: new Map([[name, Result.succeed(server)]]), preferences: {} };
  const uncached = Effect.provideService(CatalogCache, CatalogCache.defaultValue());
  const view = yield* uncached(openConfigured(alone, sources));
  yield* view.list("tools", { capability: name });
  const lookups = LIST_KINDS.map((kind) => Effect.ignore(view.list(kind, { capability: name })));
  yield* Effect.all(lookups, { concurrency: "unbounded" });
  const [info] = yield* view.capabilities;
  const { lists, instructions } = view.published().get(name) ?? {};
  return { tools: lists?.tools ?? [], instructions, ...info };
}, Effect.scoped);

export const checkServer = Effect.fnUntraced(function* (
  name: string,
  server: ServerConfig,
  config: Config,
  sources: Sources,
): Effect.fn.Return<ReadonlyArray<Finding>, never, Runtime> {
  const { ok, warning, fault } = about("server", name);
  const named = sources.named === undefined ? undefined : namedPath(sources);
  const belay = (verb: string): string =>
    `belay ${verb} ${shellWord(name)}${named === undefined ? "" : ` --config ${shellWord(named)}`}`;
  const missing = "url" in server ? undefined : yield* checkCommand(name, server, sources);
  if (missing !== undefined) return [missing];

  const visited = yield* Effect.result(withRejection(visit(name, server, config, sources)));
  if (Result.isFailure(visited)) {
    const { error: failure, rejection } = visited.failure;
    if (rejection !== undefined) {
      const { reason, remedy } = rejection;
      const advice = adviceFor(remedy, `To sign in, run: ${belay("login")}`);
      // A full stop would be copied with the command.
      const fix = remedy === "sign-in" || remedy === "add-scope" ? advice : asSentence(advice);
      return [about("login", name).fault(capitalized(reason), fix)];
    }
    const reason = capitalized("reason" in failure ? failure.reason : failure.message).trimEnd();
    const remedy = "sandbox" in server && SANDBOX_FIXES.find(([sign]) => sign.test(reason))?.[1];
    if (remedy) return [about("sandbox", name).fault(reason, remedy)];
    const limit = /passes the limit ("\w+")/.exec(reason)?.[1];
    if (limit !== undefined) return [fault(reason, `Raise ${limit} under "limits".`)];
    const fix =
      "url" in server
        ? 'Check its "url", and that the server is up and can be reached from here.'
        : `Check its "args" and "env"${describeVariables(server)}. If it is only slow, raise its "connectTimeoutMs".`;
    return [fault(reason, fix)];
  }

  const { tools, instructions, toolCount = 0, notes = [], listProblems = {} } = visited.success;
  return [
    ok(counted(toolCount, "tool")),
    ...Object.entries(listProblems).map(([kind, problem]) =>
      warning(
        `Its ${kind} cannot be listed: ${problem}`,
        "Update the server, or tell its makers. Its tools work all the same.",
      ),
    ),
    ...("command" in server &&
    server.isolation === "shared" &&
    server.hasFixedCwd &&
    server.inheritEnv
      ? [
          warning(
            'It is shared and has "inheritEnv", so all clients use the variables of the one that starts it, but for secrets and profiles',
            'Name the variables that it needs in "env", and take "inheritEnv" out.',
          ),
        ]
      : []),
    ...("url" in server && holdsSignIn(server) ? [about("login", name).ok("signed in")] : []),
    ...(yield* checkSchemas(name, server, tools, notes)),
    ...checkRules(name, tools, config),
    ...(config.preferences.pinTools === true
      ? checkPins({
          name,
          server,
          tools,
          instructions,
          folders: sources.folders,
          refresh: `${belay("list")} --refresh`,
        })
      : []),
  ];
});
