import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import type { EntryPoint } from "../native/process/DaemonProcess.ts";
import type { CommandFailed, Shutdown } from "./Exit.ts";

// oxlint-disable-next-line no-explicit-any -- a command is invariant in its name
type Subcommand = Command.Command<any, never, unknown, CommandFailed, Shutdown | EntryPoint>;

/** The commands that a module exports, by name, each with its line in the help. */
const from = <Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, Subcommand>>,
  summaries: Record<Name, string>,
) =>
  Object.entries<string>(summaries).map(([name, summary]) => ({
    name,
    summary,
    load: async () => (await load())[name as Name],
  }));

const COMMANDS = [
  from(() => import("./commands/Serve.ts"), {
    serve: "Serve all of the servers as one, over MCP on stdio or HTTP",
  }),
  from(() => import("./commands/List.ts"), {
    list: "Show the servers and their state, or one server's tools",
  }),
  from(() => import("./commands/Call.ts"), {
    call: "Call a tool, once",
  }),
  from(() => import("./commands/Names.ts"), {
    names: "Print the names of servers or tools that begin so, for completion in a shell",
  }),
  from(() => import("./commands/Resources.ts"), {
    resources: "Show resources and resource templates",
    read: "Print a resource",
    prompts: "Show prompts",
  }),
  from(() => import("./commands/Servers.ts"), {
    status: "Show what the daemon runs",
    logs: "Print the end of a server's stderr",
    restart: "Stop a server and start it again. Its calls in flight end as unknown",
  }),
  from(() => import("./commands/Sessions.ts"), {
    sessions: "Show the daemon's sessions",
    abort: "Interrupt a session's calls",
    release: "Interrupt a session's calls, and free all that it holds",
  }),
  from(() => import("./commands/Calls.ts"), {
    calls: "Show the journal of calls",
  }),
  from(() => import("./commands/Approve.ts"), {
    approve: "Show and answer what waits for you: held calls and changed tools",
  }),
  from(() => import("./commands/Ui.ts"), {
    ui: "Open a dashboard of the daemon: see what agents do, and steer them",
  }),
  from(() => import("./commands/Doctor.ts"), {
    doctor: "Check everything, and say how to fix each fault",
  }),
  from(() => import("./commands/Daemon.ts"), {
    daemon: "Start, stop or look at the runtime that all of your agents share",
  }),
  from(() => import("./commands/Stop.ts"), {
    stop: "The emergency stop: abort and refuse every tool call, but for looking at the desktop and at pages",
    resume: "Lift the emergency stop",
  }),
  from(() => import("./commands/Import.ts"), {
    import: "Copy the servers of MCP clients into belay's configuration",
  }),
  from(() => import("./commands/Add.ts"), {
    add: "Add a server to the configuration",
    remove: "Remove a server from the configuration",
  }),
  from(() => import("./commands/Share.ts"), {
    share: "Let all clients use one process of a server that keeps nothing for any one",
  }),
  from(() => import("./commands/Enable.ts"), {
    enable: "Turn a server, the browser or the desktop on",
    disable: "Turn one off, and keep its entry",
  }),
  from(() => import("./commands/Trust.ts"), {
    trust: "Use this project's belay.json, as it is now",
  }),
  from(() => import("./commands/Install.ts"), {
    install: "Point a client at belay, after a backup",
    uninstall: "Put a client's servers back, and take belay out",
  }),
  from(() => import("./commands/Login.ts"), {
    login: "Sign in to a remote server with OAuth",
    logout: "Forget a remote server's tokens",
  }),
  from(() => import("./commands/Secret.ts"), {
    secret: "Keep secrets for ${secret:NAME} under the system's keychain",
  }),
  from(() => import("./commands/Token.ts"), {
    token: "Manage the tokens that serve --http accepts",
  }),
  from(() => import("./commands/Lend.ts"), {
    lend: "Lend these tools to an agent that runs elsewhere",
  }),
  from(() => import("./commands/Cursor.ts"), {
    cursor: "Answer a Cursor agent stream on stdio",
  }),
].flat();

/** Loads only the commands that a command line needs. The help lists the others by name. */
export const commandsFor = (args: ReadonlyArray<string>): Effect.Effect<Array<Subcommand>> => {
  const needsAll = args.some((word) => word.startsWith("--completions"));
  return Effect.forEach(COMMANDS, ({ name, summary, load }) =>
    Effect.map(
      needsAll || args.includes(name)
        ? Effect.promise(load)
        : Effect.succeed<Subcommand>(Command.make(name)),
      Command.withDescription(summary),
    ),
  );
};
