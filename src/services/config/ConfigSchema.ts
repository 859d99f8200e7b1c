import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { hasTooManyAlternatives, TOO_MANY_ALTERNATIVES } from "../../internal/Globs.ts";
import { DEFAULT_LIMITS } from "../../protocol/Limits.ts";
import { REVISIONS } from "../../protocol/Mcp.ts";
import type { BuiltInMode } from "../runtime/ToolMode.ts";

export const FORMAT_VERSION = 1;

export const key = <S extends Schema.Top>(
  schema: S,
  description: string,
): Schema.optionalKey<S["Rebuild"]> => Schema.optionalKey(schema.annotate({ description }));

export const Positive = Schema.Int.check(Schema.isGreaterThan(0));
export const Port = Positive.check(Schema.isLessThan(65_536));
const canExpand = Schema.makeFilter((glob: string) =>
  hasTooManyAlternatives(glob) ? TOO_MANY_ALTERNATIVES : undefined,
);
const Globs = Schema.Array(Schema.String.check(canExpand));
// People write ports and switches without quotes.
export const Scalar = Schema.Union([Schema.String, Schema.Finite, Schema.Boolean]);
export const Scalars = Schema.Record(Schema.String, Scalar);

export const OAuthEntry = Schema.Struct({
  clientId: key(
    Schema.NonEmptyString,
    "A client that is already registered. By default belay registers itself.",
  ),
  clientSecret: key(Schema.NonEmptyString, "That client's secret."),
  privateKey: key(
    Schema.NonEmptyString,
    'For client credentials, in place of a secret: a key in PEM form, such as "${file:key.pem}".',
  ),
  clientMetadataUrl: key(
    Schema.NonEmptyString,
    "The https:// address of a client ID metadata document, for providers that take one.",
  ),
  scopes: key(Schema.Array(Schema.String), "The scopes to ask for."),
  callbackPort: key(Port, "The loopback port that the sign-in returns to."),
  redirectUri: key(
    Schema.NonEmptyString,
    "The loopback address that the sign-in returns to, as it is registered with the provider.",
  ),
  issuer: key(
    Schema.NonEmptyString,
    "The issuer to expect, for a provider whose metadata names another than its address.",
  ),
  assumePkce: key(
    Schema.Boolean,
    "True says that the provider checks PKCE, though its metadata does not list it.",
  ),
  account: key(Schema.NonEmptyString, "Any name. Separates sign-ins to one URL."),
  grantType: key(
    Schema.Literals(["authorization_code", "client_credentials"]),
    '"client_credentials" signs in with "clientId" and "clientSecret" or "privateKey" alone, and no browser.',
  ),
});

const Paths = Schema.Array(Schema.String);

export const SandboxEntry = Schema.Struct({
  read: key(
    Paths,
    "More folders or files that it may read. Paths in a sandbox are relative to its working folder.",
  ),
  write: key(Paths, "What it may write, in place of its working folder."),
  denyRead: key(Paths, "Hidden, whatever else is granted."),
  denyWrite: key(Paths, "Read-only, whatever else is granted."),
  network: key(
    Paths,
    'The hosts that it may reach, such as "api.example.com", "*.example.com" or "localhost:5432". With no port: 80 and 443.',
  ),
});

export type SandboxEntry = typeof SandboxEntry.Type;

export const Sandbox = Schema.Union([Schema.Boolean, SandboxEntry]);

export const ServerEntry = Schema.Struct({
  type: key(
    Schema.Literals(["stdio", "http", "sse"]),
    "How the server is reached. A url with no type is tried as http, then sse.",
  ),
  url: key(Schema.NonEmptyString, "The address of a remote server."),
  headers: key(Scalars, "Sent with each request to a remote server."),
  headersHelper: key(
    Schema.NonEmptyString,
    "A line for the platform's shell that prints more headers as a JSON object. It runs at each connection, and after a 401.",
  ),
  oauth: key(Schema.Union([Schema.Literal(false), OAuthEntry]), "False never signs in."),
  command: key(Schema.NonEmptyString, "The program to run: a name on PATH, or a path."),
  args: key(
    Schema.Array(Scalar),
    "Its arguments. No shell reads them, but a leading ~/ is the home folder.",
  ),
  env: key(
    Schema.Record(Schema.String, Schema.NullOr(Scalar)),
    "Its own environment variables. Null keeps one from being inherited.",
  ),
  envFile: key(Schema.NonEmptyString, "A .env file of more variables, relative to this file."),
  inheritEnv: key(
    Schema.Union([Schema.Boolean, Schema.Literal("no-secrets")]),
    'Give it all of the client\'s variables, or with "no-secrets" all that do not look like one. It never inherits one that only other servers are given.',
  ),
  cwd: key(
    Schema.NonEmptyString,
    "Its working folder, relative to this file. By default the client's. A shared server that has one is a single process for all projects.",
  ),
  sandbox: key(
    Sandbox,
    "True lets it read the system and its installation, write its working folder, and reach no network.",
  ),
  enabled: key(Schema.Boolean, "False keeps the entry and connects nothing."),
  onlyIn: key(
    Schema.Array(Schema.NonEmptyString),
    "It is offered only to clients that work in one of these folders, or in a git repository whose top is one.",
  ),
  toolPrefix: key(Schema.String, "Put before its tools' names; may be empty. By default <name>__."),
  includeTools: key(Globs, "Globs. Only these tools are offered."),
  excludeTools: key(Globs, "Globs. These tools are hidden, and cannot be called."),
  isolation: key(
    Schema.Literals(["shared", "session"]),
    '"shared" says that it keeps nothing for one client, so that clients use one process or connection. By default "session": each has its own.',
  ),
  revision: key(
    Schema.Literals(REVISIONS),
    "The MCP revision to ask it for. By default the newest.",
  ),
  roots: key(Schema.Boolean, "False does not offer it the roots of the client."),
  elicitation: key(Schema.Boolean, "False does not let it ask the user for input."),
  sampling: key(Schema.Boolean, "False does not let it ask the client's model."),
  validateArguments: key(
    Schema.Boolean,
    "True checks arguments against the tool's schema first. By default the server judges.",
  ),
  connectTimeoutMs: key(Positive, "For it to start and answer. By default 60000."),
  callTimeoutMs: key(
    Positive,
    "A total deadline for each call, whatever its progress. By default a call ends after an hour with no progress.",
  ),
  idleTimeoutMs: key(
    Schema.Natural,
    "It is stopped when unused for this long; 0 keeps it running. By default 600000 if it is shared, and otherwise 0.",
  ),
});

export type ServerEntry = typeof ServerEntry.Type;

const Glob = Schema.NonEmptyString.check(canExpand);
const SomeGlobs = Schema.Union([Glob, Schema.NonEmptyArray(Glob)]);

export const Within = Schema.Struct({ within: Schema.NonEmptyString });

export const PolicyRule = Schema.Struct({
  tools: Schema.optionalKey(
    Schema.NonEmptyString.annotate({ description: "A glob over server.tool." }).check(canExpand),
  ),
  resources: key(
    SomeGlobs,
    'In place of "tools": globs over a URI, with or without "server." before it.',
  ),
  prompts: key(SomeGlobs, 'In place of "tools": globs over server.prompt.'),
  arguments: key(
    Schema.Record(Schema.String, Schema.Union([...SomeGlobs.members, Within])),
    'By name: a glob, a list of globs, or "within" a folder. A value that cannot be judged matches "deny" and "ask", and never "allow".',
  ),
  readOnly: key(
    Schema.Boolean,
    "Only the tools that have readOnlyHint, or with false only the others.",
  ),
  action: Schema.Literals(["allow", "deny", "ask"]),
  timeoutMs: key(Positive, 'With "ask": for the answer. By default 120000.'),
  askClient: key(Schema.Boolean, 'With "ask": false does not let the MCP client answer.'),
});

export const JournalEntry = Schema.Struct({
  enabled: key(Schema.Boolean, "False records no calls. By default true."),
  arguments: key(Schema.Boolean, "True records each call's arguments too."),
  results: key(Schema.Boolean, "True records each call's result too."),
  maxBytes: key(
    Schema.Int.check(Schema.isGreaterThanOrEqualTo(65_536)),
    "The oldest calls are dropped to keep it to about this size. By default 33554432.",
  ),
});

export type JournalEntry = typeof JournalEntry.Type;

export const ResultsEntry = Schema.Struct({
  maxInlineBytes: key(
    Schema.Int.check(Schema.isGreaterThanOrEqualTo(1000)),
    "A result with more text comes as its beginning, and the tool read_result gives the rest. By default all comes at once.",
  ),
});

const Names = Schema.Array(Schema.String);

export const Profile = Schema.Struct({
  servers: key(Names, "Only these servers are seen. By default all."),
  excludeServers: key(Names, "These servers are not seen, and cannot be called."),
  readOnly: key(Schema.Boolean, "True hides every tool that lacks readOnlyHint."),
  toolPrefix: key(
    Schema.String,
    'In place of its servers\' own. With "", a single server is seen as it is directly.',
  ),
  policy: key(Schema.Array(PolicyRule), "More rules. The file's own policy still holds."),
});

export type Profile = typeof Profile.Type;

export const Profiles = Schema.Record(Schema.String, Profile);

const LimitsEntry = Schema.Struct(
  Record.map(DEFAULT_LIMITS, (value) => key(Positive, `By default ${value}.`)),
);

/**
 * The file, with `server` for each entry of `mcpServers`. Each built-in capability adds a key of its
 * own, and each of `modes` a value of `toolMode`.
 */
export const configFile = <Server extends Schema.Top>(
  server: Server,
  modes: ReadonlyArray<BuiltInMode>,
) =>
  Schema.Struct({
    $schema: Schema.optionalKey(Schema.String),
    version: key(Schema.Literal(FORMAT_VERSION), "The version of this format. By default 1."),
    mcpServers: Schema.optionalKey(Schema.Record(Schema.String, server)),
    policy: key(
      Schema.Array(PolicyRule),
      "The first rule that matches decides. With none, a call is allowed.",
    ),
    profiles: key(Profiles, "What one client or token sees, by the name that --profile takes."),
    limits: Schema.optionalKey(LimitsEntry),
    toolMode: key(
      Schema.Literals(["all", "search", ...modes.map(({ toolMode }) => toolMode)]),
      [
        '"search" lists two tools that find and call the others.',
        ...modes.map(({ toolMode, summary }) => `With "${toolMode}" ${summary}.`),
        'By default "all".',
      ].join(" "),
    ),
    results: Schema.optionalKey(ResultsEntry),
    pinTools: key(
      Schema.Boolean,
      "True withholds a tool that has changed, until you approve the change.",
    ),
    journal: Schema.optionalKey(JournalEntry),
  });
