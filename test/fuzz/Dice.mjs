import { createHash } from "node:crypto";

/** Random choices that depend only on the seed. */
export class Dice {
  #state;

  constructor(seed) {
    this.#state = createHash("sha256").update(String(seed)).digest().readUInt32LE() || 1;
  }

  /** From 0 up to, and without, `count`. It is a xorshift generator. */
  below(count) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * count);
  }

  oneIn(count) {
    return this.below(count) === 0;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** From none to `most` things. */
  some(most, make) {
    return Array.from({ length: this.below(most + 1) }, (_, index) => make(index));
  }

  text(pieces, most = 8) {
    return this.some(most, () => this.pick(pieces)).join("");
  }

  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.below(left.length), 1)[0]);
  }
}
