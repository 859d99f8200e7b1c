import { closeSync, constants, openSync, readFileSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";
import { tokenName } from "./Token.ts";

/** Records what is held down: the system cannot be asked, and on Windows a release without a press is a click. */
const heldFile = (): string => join(tmpdir(), `${tokenName()}.held`);

export const readHeld = (): Set<string> =>
  new Set(orNothing(() => readFileSync(heldFile(), "utf8").split("\n")));

export const writeHeld = (held: ReadonlySet<string>): void => {
  if (held.size === 0) return rmSync(heldFile(), { force: true });
  const { O_CREAT, O_NOFOLLOW, O_TRUNC, O_WRONLY } = constants;
  const file = openSync(heldFile(), O_CREAT | O_WRONLY | O_TRUNC | O_NOFOLLOW, 0o600);
  writeSync(file, [...held].join("\n"));
  closeSync(file);
};
