const KEPT_BYTES = 16 * 1024;
const SHOWN_LINES = 10;
const SHOWN_CHARACTERS = 1500;

/** Shorter values, such as `1` or `true`, would blot out ordinary text. */
const SHORTEST_SECRET = 6;

/** Values by the name to show in their place. */
export type Secrets = Readonly<Record<string, string>>;

export const redact = (text: string, secrets: Secrets): string =>
  Object.entries(secrets)
    .flatMap(([name, value]) =>
      [value, JSON.stringify(value).slice(1, -1), ...value.split(/\r?\n/)].map((form) => ({
        name,
        form,
      })),
    )
    .filter(({ form }) => form.length >= SHORTEST_SECRET)
    .toSorted((one, other) => other.form.length - one.form.length)
    .reduce((shown, { name, form }) => shown.replaceAll(form, () => `\${${name}}`), text);

/** The end of a stream of text, however much of it there was. */
export class Tail {
  #kept: Buffer = Buffer.alloc(0);

  push(chunk: Buffer): void {
    this.#kept = Buffer.concat([this.#kept, chunk.subarray(-KEPT_BYTES)]).subarray(-KEPT_BYTES);
  }

  /** All that is kept, but for a first line that was cut, which could hold half a secret. */
  whole(secrets: Secrets): string {
    const text = redact(this.#kept.toString(), secrets);
    return this.#kept.length < KEPT_BYTES ? text : text.replace(/^.*\n?/, "");
  }

  /** Redacts before it cuts, so that no half of a secret is left. */
  text(secrets: Secrets): string {
    const lines = redact(this.#kept.toString(), secrets).trim().split(/\r?\n/);
    // A stack trace would push the message that it belongs to out of sight.
    const telling = lines.filter((line) => line.trim() !== "" && !/^\s+at .*[):\d{]$/.test(line));
    return telling.slice(-SHOWN_LINES).join("\n").slice(-SHOWN_CHARACTERS);
  }
}
