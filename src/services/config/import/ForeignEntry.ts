import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import { OAuthEntry, Port, Scalar, ServerEntry } from "../ConfigSchema.ts";

const Text = Schema.optionalKey(Schema.String);
export const Names = Schema.optionalKey(Schema.Array(Schema.String));
const Switch = Schema.optionalKey(Schema.Boolean);
const Amount = Schema.optionalKey(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)));
const Args = Schema.optionalKey(Schema.NullOr(Schema.Array(Scalar)));
const Values = Schema.optionalKey(
  Schema.NullOr(Schema.Record(Schema.String, Schema.NullOr(Scalar))),
);
const Scopes = Schema.optionalKey(Schema.Union([Schema.String, Schema.Array(Schema.String)]));
const VariableName = Schema.String.check(Schema.isPattern(/^[A-Za-z_]\w*$/));
const Transport = Schema.optionalKey(
  Schema.Literals([
    "stdio",
    "local",
    "remote",
    "sse",
    "http",
    "streamable-http",
    "streamableHttp",
    "streamable_http",
  ]),
);

export const ForeignOAuth = Schema.Struct({
  enabled: Switch,
  clientId: Text,
  client_id: Text,
  CLIENT_ID: Text,
  clientSecret: Text,
  client_secret: Text,
  CLIENT_SECRET: Text,
  scope: Scopes,
  scopes: Scopes,
  callbackPort: Schema.optionalKey(Port),
  callback_port: Schema.optionalKey(Port),
  redirectUri: Text,
  redirect_uri: Text,
  callback_url: Text,
  oauthScopes: Scopes,
  authorization_server_issuer: Text,
  ...Struct.pick(OAuthEntry.fields, [
    "clientMetadataUrl",
    "issuer",
    "account",
    "assumePkce",
    "grantType",
  ]),
});

/** The keys of every client, in one schema: people copy entries from one client's file to another's. */
export const ForeignEntry = Schema.Struct({
  ...ServerEntry.fields,
  type: Transport,
  transport: Transport,
  transportType: Transport,
  source: Text,
  // belay's or VS Code's, which are read apart.
  sandbox: Schema.optionalKey(Schema.Unknown),
  sandboxEnabled: Switch,

  command: Schema.optionalKey(
    Schema.Union([
      Schema.NonEmptyString,
      Schema.NonEmptyArray(Scalar),
      Schema.Struct({ path: Schema.NonEmptyString, args: Args, env: Values }),
    ]),
  ),
  args: Args,
  env: Values,
  environment: Values,
  env_vars: Schema.optionalKey(
    Schema.Array(
      Schema.Union([
        VariableName,
        Schema.Struct({ name: VariableName, source: Schema.optionalKey(Schema.Literal("local")) }),
      ]),
    ),
  ),

  httpUrl: Schema.optionalKey(Schema.NonEmptyString),
  serverUrl: Schema.optionalKey(Schema.NonEmptyString),
  headers: Values,
  http_headers: Values,
  env_http_headers: Schema.optionalKey(Schema.Record(Schema.String, VariableName)),
  http_headers_helper: Text,
  http_headers_helper_env_vars: Schema.optionalKey(Schema.Array(VariableName)),
  bearer_token_env_var: Schema.optionalKey(VariableName),

  oauth: Schema.optionalKey(Schema.Union([Schema.Boolean, ForeignOAuth])),
  auth: Schema.optionalKey(ForeignOAuth),
  scopes: Scopes,
  oauthClientId: Text,
  oauthClientSecret: Text,
  oauthScopes: Scopes,
  authProviderType: Schema.optionalKey(Schema.Literal("dynamic_discovery")),

  disabled: Switch,
  enabled_tools: Names,
  disabled_tools: Names,
  disabledTools: Names,
  // A list of the only tools to offer; as a table, Codex's approvals.
  tools: Schema.optionalKey(
    Schema.Union([
      Schema.Array(Schema.String),
      Schema.Record(Schema.String, Schema.Struct({ enabled: Switch })),
    ]),
  ),

  timeout: Amount,
  startup_timeout_sec: Amount,
  startup_timeout_ms: Amount,
  tool_timeout_sec: Amount,
});

export type ForeignEntry = typeof ForeignEntry.Type;

/** Other clients' keys that hide tools, with what belay's own file has for each. */
export const RESTRICTING_KEYS: Readonly<Record<string, string>> = {
  disabledTools: '"excludeTools"',
  disabled_tools: '"excludeTools"',
  enabled_tools: '"includeTools"',
};

/** Keys that only skip a client's confirmation. They hide no tool. */
export const APPROVAL_KEYS = ["autoApprove", "alwaysAllow", "trust", "default_tools_approval_mode"];

/** The other names that a key of belay's entry may have been written under. */
export const ALIASES: Readonly<Record<string, ReadonlyArray<string>>> = {
  url: ["httpUrl", "serverUrl"],
  type: ["transport", "transportType"],
  args: ["command"],
  env: ["environment", "env_vars", "command"],
  headers: ["http_headers", "env_http_headers", "bearer_token_env_var"],
  headersHelper: ["http_headers_helper"],
  oauth: ["auth", "oauthClientSecret", "oauthClientId"],
};
