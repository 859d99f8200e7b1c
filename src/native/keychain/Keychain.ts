import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { orNothing } from "../../internal/OrNothing.ts";
import { isPresent } from "../files/Files.ts";
import { isLinux } from "../Platform.ts";

// A locked keychain makes its caller wait for the user, so a process of its own asks, with a deadline.

const PATIENCE_MS = 30_000;

// The kernel's keyring, which the library would fall back on, forgets everything at a restart.
const ASK = `
const [library, account] = process.argv.slice(1);
const given = require("fs").readFileSync(0, "utf8");
const entry = new (require(library).Entry)("belay", account, { linux: { store: "secret-service" } });
if (given !== "") entry.setPassword(given);
process.stdout.write(entry.getPassword() ?? "");`;

/** Many clients start their servers with few variables, so the bus is also looked for in its usual place. */
const sessionBus = (): string | undefined => {
  const usual = `/run/user/${process.getuid?.()}/bus`;
  return (
    process.env.DBUS_SESSION_BUS_ADDRESS || (isPresent(usual) ? `unix:path=${usual}` : undefined)
  );
};

/** Whether to put something new there. A session that was not told of a bus may have no screen to unlock it on. */
export const mayHaveKeychain = (): boolean =>
  process.env.BELAY_KEYCHAIN !== "off" &&
  (!isLinux || Boolean(process.env.DBUS_SESSION_BUS_ADDRESS));

const commandFor = (account: string) => {
  const library = orNothing(() => fileURLToPath(import.meta.resolve("@napi-rs/keyring"))) ?? "";
  const env = {
    ...process.env,
    NODE_OPTIONS: "",
    NODE_EXTRA_CA_CERTS: "",
    DBUS_SESSION_BUS_ADDRESS: sessionBus(),
  };
  return [
    ["-e", ASK, library, account],
    { env, timeout: PATIENCE_MS, encoding: "utf8", windowsHide: true },
  ] as const;
};

/** An item's text, which is empty if there is no such item. A failure is a clause about the keychain. */
export type Item = Result.Result<string, string>;

const LOCKED = Result.fail("is locked or cannot be reached from here");

/** Reads an item, and blocks meanwhile. */
export const itemNow = (account: string): Item => {
  const [args, options] = commandFor(account);
  const { status, stdout } = spawnSync(process.execPath, args, { ...options, input: "" });
  return status === 0 ? Result.succeed(stdout) : LOCKED;
};

/** Reads an item, after setting it to `text` if that is given. */
export const item = (account: string, text = ""): Effect.Effect<Item> =>
  Effect.callback((resume, signal) => {
    const [args, options] = commandFor(account);
    const child = execFile(process.execPath, args, { ...options, signal }, (error, stdout) =>
      resume(Effect.succeed(error === null ? Result.succeed(stdout) : LOCKED)),
    );
    child.stdin?.on("error", () => {}).end(text);
  });
