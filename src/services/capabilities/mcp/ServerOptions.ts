import { resolve } from "node:path";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { describeCause } from "../../../internal/Format.ts";
import { throughShell } from "../../../native/process/Launch.ts";
import type { Processes } from "../../../native/process/Processes.ts";
import type { Secrets } from "../../../native/process/Tail.ts";
import type { LimitExceeded } from "../../../protocol/Errors.ts";
import { LEGACY_REVISIONS, type McpTransport, type Revision } from "../../../protocol/Mcp.ts";
import type { RemoteAddress } from "../../../protocol/RemoteAddress.ts";
import { LinkClosed } from "../../../protocol/Transport.ts";
import { ClientEnvironment } from "../../config/ClientEnvironment.ts";
import { secretsAmong } from "../../config/Credentials.ts";
import { decidesReach, isAmbient, OF_ONE_SESSION } from "../../config/OrdinaryVariables.ts";
import type { SandboxOptions } from "../../config/SandboxConfig.ts";
import * as SdkTransport from "../../rpc/SdkTransport.ts";
import type { Exposure } from "../../runtime/Capability.ts";
import type { ClientFeatures } from "./ClientFeatures.ts";
import { environmentKey, serverEnvironment, UMASK } from "./Environment.ts";
import type { CacheKeys } from "./KnownLists.ts";
import { FOLDER, hashOf } from "./ListObservations.ts";
import * as ProcessTransport from "./ProcessTransport.ts";

interface Common extends Exposure {
  readonly name: string;
  /** By default `session`: each session has a server of its own. `shared` says that it keeps nothing for one. */
  readonly isolation?: "shared" | "session" | undefined;
  /** The MCP revision to ask it for. By default the newest that it has. */
  readonly revision?: Revision | undefined;
  /** Whether it may ask MCP clients for these. By default it may. */
  readonly roots?: boolean | undefined;
  readonly elicitation?: boolean | undefined;
  readonly sampling?: boolean | undefined;
  /** Check arguments against the tool's schema before sending. By default the server judges. */
  readonly validateArguments?: boolean | undefined;
  readonly connectTimeout?: Duration.Input | undefined;
  /** A total deadline. By default a call ends only after `Timing.silence` with no progress. */
  readonly callTimeout?: Duration.Input | undefined;
  /** `Duration.infinity` keeps it running. That is the default unless it is shared. */
  readonly idleTimeout?: Duration.Input | undefined;
  /** Values to keep out of messages, by the name to show. Those of `env` and `headers` always are. */
  readonly secrets?: Readonly<Record<string, string>> | undefined;
  /** For belay alone; it may change in any release. */
  readonly project?: string | undefined;
}

/** The options of a local server's process. */
interface Setting {
  /** Added to a short list of ordinary variables, or with `inheritEnv` to all of this process's. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  readonly inheritEnv?: boolean | undefined;
  readonly cwd?: string | undefined;
  /** For belay alone; it may change in any release. */
  readonly withheldEnv?: ReadonlyArray<string> | undefined;
  /** For belay alone; it may change in any release. */
  readonly hasFixedCwd?: boolean | undefined;
}

interface Local extends Setting {
  readonly command: string;
  readonly args?: ReadonlyArray<string> | undefined;
  /** Confines its files and its network. Paths are relative to `cwd`. Where that cannot be done, it does not start. */
  readonly sandbox?: boolean | SandboxOptions | undefined;
}

interface Remote extends RemoteAddress, Setting {
  /** A line for the platform's shell that prints more headers as JSON. `env` and `cwd` are its. */
  readonly headersHelper?: string | undefined;
}

interface Supplied {
  /** Run at each start, for a new transport of the MCP SDK. belay starts it and closes it. */
  readonly transport: Effect.Effect<McpTransport, unknown, Scope.Scope>;
}

export type McpServerOptions = Common & (Local | Remote | Supplied);

export interface ServerAccess {
  readonly clientFeatures: ClientFeatures;
  readonly open: Effect.Effect<
    ProcessTransport.ServerTransport,
    LinkClosed | LimitExceeded,
    Scope.Scope | Processes
  >;
  /** Undefined if there is no telling what decides the server's lists. */
  readonly cacheKeys: CacheKeys | undefined;
  /** Equal for two definitions that one server can serve. Undefined if it cannot be shared. */
  readonly shareKey: unknown;
  /** Equal for two definitions that would be one process if both were shared. */
  readonly program?: string;
  readonly secrets: Secrets;
  /** Its working folder, if it is a process. */
  readonly cwd?: string;
}

/** The variables that decide by which way, and trusting whom, a remote server is reached. */
const OF_THE_NETWORK = /^((HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS)$/i;

/** Works out from a server's options how to connect to it, and the keys for caching and sharing it. */
export const accessTo = (
  options: McpServerOptions,
  client: typeof ClientEnvironment.Service,
): ServerAccess => {
  const { elicitation = true, sampling = true, roots = true } = options;
  // The SSE transport is older than `server/discover`.
  const isSse = "type" in options && options.type === "sse";
  const revision = options.revision ?? (isSse ? LEGACY_REVISIONS[0] : undefined);
  const clientFeatures = { revision, elicitation, sampling, roots, isRemote: "url" in options };
  const featuresOfVersion1 = {
    ...clientFeatures,
    roots: options.roots ?? options.isolation === "session",
  };
  const isShared = options.isolation === "shared";

  if ("transport" in options) {
    const made = Effect.mapError(
      options.transport,
      (error) => new LinkClosed({ reason: describeCause(error) }),
    );
    return {
      clientFeatures,
      open: Effect.flatMap(made, SdkTransport.make),
      cacheKeys: undefined,
      shareKey: undefined,
      secrets: { ...options.secrets },
    };
  }

  const { env = {}, inheritEnv = false, project } = options;
  const cwd = resolve(options.cwd ?? ".");
  const { [UMASK]: umask, ...variables } = serverEnvironment(client, env, inheritEnv, [
    ...(options.withheldEnv ?? []),
    ...(isShared ? OF_ONE_SESSION : []),
  ]);
  const inherited = environmentKey(variables).filter(([name]) => !Object.hasOwn(env, name));

  if ("url" in options) {
    const { name, url, headers, type, oauth, headersHelper: line } = options;
    const helper = line ? { ...throughShell(line), cwd, env: variables, umask } : undefined;
    const secrets = { ...(helper && secretsAmong(variables)), ...headers, ...options.secrets };
    // What a helper prints may be another identity's in another folder or environment.
    const identity = helper && [cwd, inherited.filter((pair) => decidesReach(...pair))];
    const written = helper ? [headers, line, environmentKey(env)] : headers;
    // HTTP and OAuth are loaded only for those who need them.
    const remote = Effect.promise(() => import("./remote/RemoteTransport.ts"));
    return {
      clientFeatures,
      open: Effect.provideService(
        Effect.flatMap(remote, ({ make }) =>
          make(name, { url, headers, type, oauth }, secrets, helper),
        ),
        ClientEnvironment,
        client,
      ),
      cacheKeys: {
        definitions: [[url, written, clientFeatures]],
        environment: identity ? { [FOLDER]: hashOf(JSON.stringify(identity)) } : {},
        signIn: Effect.map(
          Effect.promise(() => import("./oauth/GrantStore.ts")),
          ({ signInAt }) => signInAt(options),
        ),
        version1: { definition: [[url, written], featuresOfVersion1], isOnlyForTools: false },
      },
      shareKey: [
        url,
        written,
        type,
        oauth,
        clientFeatures,
        identity,
        inherited.filter(([key]) => OF_THE_NETWORK.test(key)),
      ],
      secrets,
    };
  }

  const { command, args = [] } = options;
  const secrets = { ...secretsAmong(variables), ...env, ...options.secrets };
  const sandbox = options.sandbox === true ? {} : options.sandbox || undefined;
  const program = [
    command,
    args,
    inheritEnv,
    environmentKey(env),
    env.TERM,
    clientFeatures,
    ...(sandbox ? [sandbox] : []),
  ];
  const isFixed = options.hasFixedCwd ?? true;
  const written = JSON.stringify([program, isFixed ? cwd : null]);
  // The same for every project, even where the entry names the project's folder.
  const anywhere =
    project === undefined
      ? written
      : written.replaceAll(JSON.stringify(project).slice(1, -1), "\0");
  const ofClient = isShared
    ? inherited.filter(([name, value]) => (isFixed ? decidesReach(name, value) : !isAmbient(name)))
    : [inherited, umask];
  return {
    clientFeatures,
    open: ProcessTransport.make({ command, args, cwd, env: variables, umask }, secrets, sandbox),
    secrets,
    cwd,
    program: hashOf(JSON.stringify(program)),
    shareKey: [program, cwd, ofClient],
    cacheKeys: {
      definitions: [...new Set([written, anywhere])],
      environment: Object.fromEntries([
        [FOLDER, hashOf(written + cwd)],
        ...inherited.map(([name, value]) => [name, hashOf(command + name + value)]),
      ]),
      version1: {
        definition: [[command, args, cwd, inheritEnv, environmentKey(env)], featuresOfVersion1],
        isOnlyForTools: inheritEnv,
      },
    },
  };
};
