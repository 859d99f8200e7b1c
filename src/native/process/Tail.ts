import { formsOf } from "../../protocol/SecretForms.ts";
import * as KnownSecrets from "../KnownSecrets.ts";

const KEPT_BYTES = 16 * 1024;
const SHOWN_LINES = 10;
const SHOWN_CHARACTERS = 1500;

/** Values by the name to show in their place. */
export type Secrets = Readonly<Record<string, string>>;

const nameSecrets = (text: string, secrets: Secrets): string =>
  Object.entries(secrets)
    .flatMap(([name, value]) => formsOf(value).map((form) => ({ name, form })))
    .toSorted((one, other) => other.form.length - one.form.length)
    .reduce((shown, { name, form }) => shown.replaceAll(form, () => `\${${name}}`), text);

/** Hides these secrets behind their names, and any other that this process knows. */
export const redact = (text: string, secrets: Secrets): string =>
  KnownSecrets.redact(nameSecrets(text, secrets));

/** The end of a stream of text, however much of it there was. */
export class Tail {
  #kept: Buffer = Buffer.alloc(0);

  push(chunk: Buffer): void {
    this.#kept = Buffer.concat([this.#kept, chunk.subarray(-KEPT_BYTES)]).subarray(-KEPT_BYTES);
  }

  /** All kept text, except partial lines at either end, which could hold half a secret. */
  whole(secrets: Secrets): string {
    const text = this.#redacted(secrets);
    return this.#kept.length < KEPT_BYTES ? text : text.replace(/^.*\n?/, "");
  }

  /** The last lines. They are redacted before they are cut, so that no half of a secret is left. */
  text(secrets: Secrets): string {
    // Of one endless line, the end is still worth showing.
    const kept = this.whole(secrets).trim() || this.#redacted(secrets).slice(-SHOWN_CHARACTERS);
    const lines = kept.trim().split(/\r?\n/);
    // A stack trace would push the message that it belongs to out of sight.
    const telling = lines.filter((line) => line.trim() !== "" && !/^\s+at .*[):\d{]$/.test(line));
    return telling.slice(-SHOWN_LINES).join("\n").slice(-SHOWN_CHARACTERS);
  }

  #redacted(secrets: Secrets): string {
    return KnownSecrets.redactCut(nameSecrets(this.#kept.toString(), secrets));
  }
}
