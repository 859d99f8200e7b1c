// D-Bus messages, as far as a client that only calls methods needs them. A tree is thousands of
// small calls, and a general library spends longer on them than the application does.

const LITTLE_ENDIAN = 0x6c;
const FIXED_HEAD = 16;
const TYPE = { call: 1, result: 2, error: 3 };
const FIELD = { path: 1, interface: 2, member: 3, replySerial: 5, destination: 6, signature: 8 };
const ALIGNMENT: Record<string, number> = {
  y: 1,
  g: 1,
  v: 1,
  n: 2,
  q: 2,
  x: 8,
  t: 8,
  d: 8,
  "(": 8,
  "{": 8,
};

export interface Target {
  readonly name: string;
  readonly path: string;
}

/** A method call that gives an `A`: its one result, a list of several, or null for none. */
export interface Call<A> {
  readonly interface: string;
  readonly member: string;
  /** A D-Bus signature of `s`, `i`, `u`, and `v` (a variant that holds a double). */
  readonly signature: string;
  readonly body: ReadonlyArray<string | number>;
  readonly result?: A;
}

const aligned = (at: number, to: number): number => (at + to - 1) & -to;

export const encode = (serial: number, target: Target, call: Call<unknown>): Buffer => {
  const texts = [target.name, target.path, call.interface, call.member, ...call.body];
  const room = texts.reduce<number>((sum, each) => sum + String(each).length * 3 + 32, 64);
  const bytes = Buffer.allocUnsafe(room).fill(0);
  let at = FIXED_HEAD;
  const string = (text: string): void => {
    at = aligned(at, 4);
    const length = bytes.write(text, at + 4);
    at = bytes.writeUInt32LE(length, at) + length + 1;
  };
  const signature = (text: string): void => {
    bytes[at] = text.length;
    at += bytes.write(text, at + 1) + 2;
  };
  const field = (code: number, type: string, text: string): void => {
    at = aligned(at, 8);
    bytes[at++] = code;
    signature(type);
    (type === "g" ? signature : string)(text);
  };

  field(FIELD.path, "o", target.path);
  field(FIELD.destination, "s", target.name);
  field(FIELD.interface, "s", call.interface);
  field(FIELD.member, "s", call.member);
  if (call.signature) field(FIELD.signature, "g", call.signature);
  bytes.writeUInt32LE(at - FIXED_HEAD, 12);
  const bodyAt = (at = aligned(at, 8));
  call.body.forEach((argument, index) => {
    if (typeof argument === "string") return string(argument);
    if (call.signature[index] !== "v")
      return void (at = bytes.writeInt32LE(argument, aligned(at, 4)));
    signature("d");
    at = bytes.writeDoubleLE(argument, aligned(at, 8));
  });
  bytes.set([LITTLE_ENDIAN, TYPE.call, 0, 1]);
  bytes.writeUInt32LE(at - bodyAt, 4);
  bytes.writeUInt32LE(serial, 8);
  return bytes.subarray(0, at);
};

/** Where the type that begins at `from` ends. */
const endOf = (signature: string, from: number): number => {
  let at = from;
  for (let open = 0; at < signature.length;) {
    const code = signature[at++];
    if (code === "(" || code === "{") open++;
    else if (code === ")" || code === "}") open--;
    if (open === 0 && code !== "a") break;
  }
  return at;
};

/** Reads one message. Variants come unwrapped, and dictionaries as lists of pairs. */
class Reader {
  readonly #bytes: Buffer;
  readonly #isLittle: boolean;
  at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#isLittle = bytes[0] === LITTLE_ENDIAN;
  }

  #take(size: number): number {
    this.at = aligned(this.at, size) + size;
    return this.at - size;
  }

  word(at = this.#take(4)): number {
    return this.#isLittle ? this.#bytes.readUInt32LE(at) : this.#bytes.readUInt32BE(at);
  }

  #text(length: number): string {
    this.at += length + 1;
    return this.#bytes.toString("utf8", this.at - length - 1, this.at - 1);
  }

  list(signature: string, from = 0, to = signature.length): Array<unknown> {
    const values = [];
    for (let at = from; at < to; at = endOf(signature, at)) values.push(this.value(signature, at));
    return values;
  }

  value(signature: string, from: number): unknown {
    const code = signature[from] ?? "";
    switch (code) {
      case "s":
      case "o":
        return this.#text(this.word());
      case "g":
        return this.#text(this.#bytes.readUInt8(this.at++));
      case "v":
        return this.value(this.#text(this.#bytes.readUInt8(this.at++)), 0);
      case "y":
        return this.#bytes.readUInt8(this.at++);
      case "u":
        return this.word();
      case "i":
        return this.word() | 0;
      case "b":
        return this.word() !== 0;
      case "d":
        return this.#bytes[this.#isLittle ? "readDoubleLE" : "readDoubleBE"](this.#take(8));
      case "(":
      case "{":
        this.at = aligned(this.at, 8);
        return this.list(signature, from + 1, endOf(signature, from) - 1);
      case "a": {
        const length = this.word();
        this.at = aligned(this.at, ALIGNMENT[signature[from + 1] ?? ""] ?? 4);
        const values = [];
        for (const end = this.at + length; this.at < end;) {
          const before = this.at;
          values.push(this.value(signature, from + 1));
          if (this.at === before || this.at > this.#bytes.length) throw new RangeError("Bad array");
        }
        return values;
      }
      default:
        // No answer that belay uses has one of the other types.
        return void this.#take(ALIGNMENT[code] ?? 4);
    }
  }
}

/** The length of the message that `bytes` begin with, if enough is there to tell. */
export const lengthOf = (bytes: Buffer): number | undefined => {
  if (bytes.length < FIXED_HEAD) return undefined;
  const reader = new Reader(bytes);
  return FIXED_HEAD + Math.ceil(reader.word(12) / 8) * 8 + reader.word(4);
};

export interface Answer {
  readonly serial: number;
  /** Undefined for an error. */
  readonly result: unknown;
}

/** Undefined if the message is no answer. Throws if it is malformed. */
export const decode = (message: Buffer): Answer | undefined => {
  if (message[1] !== TYPE.result && message[1] !== TYPE.error) return undefined;
  const reader = new Reader(message);
  let serial = 0;
  let signature = "";
  reader.at = FIXED_HEAD;
  for (
    const end = FIXED_HEAD + reader.word(12);
    reader.at < end;
    reader.at = aligned(reader.at, 8)
  ) {
    const code = message[reader.at++];
    const value = reader.value("v", 0);
    if (code === FIELD.replySerial) serial = Number(value);
    if (code === FIELD.signature) signature = String(value);
  }
  if (message[1] === TYPE.error) return { serial, result: undefined };
  const results = reader.list(signature);
  return { serial, result: results.length > 1 ? results : (results[0] ?? null) };
};
