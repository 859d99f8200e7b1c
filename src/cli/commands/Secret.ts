import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { userFolders } from "../../native/files/UserFolders.ts";
import { NamedSecrets } from "../../services/config/NamedSecrets.ts";
import { withoutLineEnd } from "../../services/config/TextFile.ts";
import { orWrongUsage, wrongUsage } from "../Exit.ts";
import { runtimeFlags, word } from "../Flags.ts";
import { ask, readStdin } from "../Input.ts";
import { asLine, printJson, printTable, report } from "../render/Terminal.ts";

const { json } = runtimeFlags;
const name = word("name", "The secret's name");
const secrets = (): NamedSecrets => new NamedSecrets(userFolders().state);

const set = Command.make(
  "set",
  { name, json },
  Effect.fnUntraced(function* (input) {
    const text = process.stdin.isTTY
      ? yield* ask(`${asLine(input.name)}: `, true)
      : withoutLineEnd(yield* readStdin);
    if (!text) return yield* wrongUsage("No value was given, so nothing was stored.");
    const info = yield* orWrongUsage(yield* secrets().set(input.name, text));
    const place =
      info.store === "keychain"
        ? "under the system's keychain"
        : "in a private file, since no keychain can be used";
    yield* report(input.json, info, [
      `Stored it ${place}. Refer to it as \${secret:${info.name}}.`,
    ]);
  }),
).pipe(Command.withDescription("Store a secret, from stdin or a prompt"));

const list = Command.make("list", { json }, (input) => {
  const all = secrets().list();
  const rows = all.map((each) => [each.name, each.store]);
  return input.json ? printJson(all) : printTable("NAME, STORE", rows, "There are no secrets.");
}).pipe(Command.withDescription("Show the secrets' names, and never their values"));

const remove = Command.make("remove", { name, json }, (input) =>
  Effect.andThen(
    orWrongUsage(secrets().remove(input.name)),
    report(input.json, { name: input.name }, [`Removed ${input.name}.`]),
  ),
).pipe(Command.withDescription("Delete a secret"));

export const secret = Command.make("secret").pipe(Command.withSubcommands([set, list, remove]));
