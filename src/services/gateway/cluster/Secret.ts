import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** What the nodes make of `BELAY_CLUSTER_SECRET`, which itself is never sent or stored. */
export class ClusterSecret {
  readonly #signing: Buffer;
  readonly #sealing: Buffer;

  constructor(secret: string) {
    const keyFor = (use: string): Buffer =>
      Buffer.from(hkdfSync("sha256", secret, "belay", use, 32));
    [this.#signing, this.#sealing] = [keyFor("signing"), keyFor("sealing")];
  }

  sign(...words: ReadonlyArray<unknown>): string {
    return createHmac("sha256", this.#signing).update(JSON.stringify(words)).digest("hex");
  }

  /** It opens only under the same `name`. */
  seal(name: string, content: Uint8Array): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#sealing, nonce).setAAD(Buffer.from(name));
    return Buffer.concat([nonce, cipher.update(content), cipher.final(), cipher.getAuthTag()]);
  }

  /** It throws for what this secret has not sealed. */
  open(name: string, sealed: Uint8Array): Buffer {
    const cipher = createDecipheriv("aes-256-gcm", this.#sealing, sealed.subarray(0, NONCE_BYTES))
      .setAAD(Buffer.from(name))
      .setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]);
  }
}
