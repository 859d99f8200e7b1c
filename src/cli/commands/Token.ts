import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import { userFolders } from "../../native/files/UserFolders.ts";
import { DEFAULT_NAME, ROLES, Tokens } from "../../services/access/Tokens.ts";
import { readConfig } from "../Configuration.ts";
import { type CommandFailed, orWrongUsage, wrongUsage } from "../Exit.ts";
import { optionalText, runtimeFlags, word } from "../Flags.ts";
import { printJson, printTable, report } from "../render/Terminal.ts";

export const withTokens = <A>(
  use: (tokens: Tokens) => Result.Result<A, string>,
): Effect.Effect<A, CommandFailed> =>
  Effect.suspend(() => {
    const given = process.env.BELAY_TOKEN || undefined;
    if (given !== undefined && !/^[!-~]+$/.test(given))
      return wrongUsage("BELAY_TOKEN has a space or another character that a header cannot carry.");
    return orWrongUsage(use(new Tokens(userFolders().state, given)));
  });

const { json } = runtimeFlags;

const name = word("name", "The token's name");

const role = Flag.Literals("role", ROLES).pipe(
  Flag.withDescription("What it may do (default: client)"),
  Flag.withDefault("client"),
);

const profile = optionalText("profile", "NAME", "Its holder can do only what this profile allows");

const create = Command.make(
  "create",
  { name, role, profile, config: runtimeFlags.config, json },
  Effect.fnUntraced(function* (input) {
    if (input.name === DEFAULT_NAME)
      return yield* wrongUsage("The default token makes itself. To see it, run: belay token show");
    if (input.profile !== undefined && input.role !== "client")
      return yield* wrongUsage("Only a token with the role client takes --profile.");
    // A misspelt profile is refused now, and not at the token's first use.
    if (input.profile !== undefined) yield* readConfig(input);
    const secret = yield* withTokens((tokens) =>
      tokens.create(input.name, input.role, input.profile),
    );
    yield* report(
      input.json,
      { name: input.name, role: input.role, profile: input.profile, token: secret },
      [secret],
    );
  }),
).pipe(Command.withDescription("Make a token, and print it this once"));

const show = Command.make("show", { json }, (input) =>
  Effect.flatMap(
    withTokens((tokens) => tokens.default()),
    (token) => report(input.json, { name: DEFAULT_NAME, role: "client", token }, [token]),
  ),
).pipe(Command.withDescription("Print the default client token"));

const list = Command.make(
  "list",
  { json },
  Effect.fnUntraced(function* (input) {
    const tokens = (yield* withTokens(Result.succeed)).list();
    const all = tokens.map((each) => Struct.pick(each, ["name", "role", "createdAt", "profile"]));
    if (input.json) return yield* printJson(all);
    const rows = all.map((each) => [each.name, each.role, each.createdAt, each.profile ?? ""]);
    yield* printTable("NAME, ROLE, CREATED, PROFILE", rows, "There are no tokens.");
  }),
).pipe(Command.withDescription("Show the tokens' names and roles"));

const revoke = Command.make("revoke", { name, json }, (input) =>
  Effect.andThen(
    withTokens((tokens) => tokens.revoke(input.name)),
    report(input.json, { name: input.name }, [`Revoked ${input.name}.`]),
  ),
).pipe(Command.withDescription("Delete a token. It fails from its next request on"));

export const token = Command.make("token").pipe(
  Command.withSubcommands([create, list, revoke, show]),
);
