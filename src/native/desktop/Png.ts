import { crc32, deflateSync } from "node:zlib";
import { type Capture, MAX_REPLY_BYTES } from "../../protocol/Worker.ts";

const MAX_WIDTH = 2048;
/** What fits a reply once it is in base64. */
const MAX_BYTES = Math.floor((MAX_REPLY_BYTES - 4096) * 0.75);
const SIGNATURE = Buffer.from("89504e470d0a1a0a", "hex");

/** Four bytes for each pixel, as X and Windows have them: blue, green, red and one unused. */
export interface Picture {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array;
}

const chunk = (kind: string, data: Buffer): Buffer => {
  const whole = Buffer.concat([Buffer.alloc(4), Buffer.from(kind), data, Buffer.alloc(4)]);
  whole.writeUInt32BE(data.length, 0);
  whole.writeUInt32BE(crc32(whole.subarray(4, -4)), whole.length - 4);
  return whole;
};

const encode = ({ width, height, data }: Picture): Buffer => {
  const rows = Buffer.allocUnsafe((width * 3 + 1) * height);
  for (let y = 0, from = 0, to = 0; y < height; y++) {
    rows[to++] = 0;
    for (let x = 0; x < width; x++, from += 4) {
      rows[to++] = data[from + 2] ?? 0;
      rows[to++] = data[from + 1] ?? 0;
      rows[to++] = data[from] ?? 0;
    }
  }
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 2, 0, 0, 0]);
  header.writeUInt32BE(width, 0);
  header.writeUInt32BE(height, 4);
  return Buffer.concat([
    SIGNATURE,
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(rows, { level: 4 })),
    chunk("IEND", Buffer.alloc(0)),
  ]);
};

/** Narrows each row by averaging, and transposes. Applied twice, it scales a picture down. */
const squeeze = ({ width, height, data }: Picture, scale: number): Picture => {
  const narrow = Math.max(1, Math.round(width / scale));
  const step = width / narrow;
  const result = new Uint8ClampedArray(narrow * height * 4);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < narrow; x++) {
      const start = x * step;
      const end = Math.min(start + step, width);
      let blue = 0;
      let green = 0;
      let red = 0;
      for (let source = Math.floor(start); source < end; source++) {
        const share = (Math.min(source + 1, end) - Math.max(source, start)) / step;
        const from = (y * width + source) * 4;
        blue += (data[from] ?? 0) * share;
        green += (data[from + 1] ?? 0) * share;
        red += (data[from + 2] ?? 0) * share;
      }
      const to = (x * height + y) * 4;
      result[to] = blue;
      result[to + 1] = green;
      result[to + 2] = red;
    }
  }
  return { width: height, height: narrow, data: new Uint8Array(result.buffer) };
};

export const toCapture = (picture: Picture): Capture => {
  for (let scale = Math.max(1, picture.width / MAX_WIDTH); ; scale *= 1.5) {
    const fitted = scale === 1 ? picture : squeeze(squeeze(picture, scale), scale);
    const png = encode(fitted);
    if (png.length > MAX_BYTES) continue;
    const { width, height } = fitted;
    return { png: png.toString("base64"), width, height, scale: picture.width / width };
  }
};
