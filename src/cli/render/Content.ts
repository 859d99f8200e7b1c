import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { describeCause } from "../../internal/Format.ts";
import { stringifyJson } from "../../protocol/json/JsonText.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { type CommandFailed, wrongUsage } from "../Exit.ts";
import { asText, warn, write } from "./Terminal.ts";

// A server chooses the media type, so it must not choose an ending that a desktop would run.
const ENDINGS = new Map([
  ["image/png", "png"],
  ["image/jpeg", "jpg"],
  ["image/gif", "gif"],
  ["image/webp", "webp"],
  ["image/svg+xml", "svg"],
  ["audio/wav", "wav"],
  ["audio/mpeg", "mp3"],
  ["audio/ogg", "ogg"],
  ["video/mp4", "mp4"],
  ["application/pdf", "pdf"],
  ["application/json", "json"],
  ["application/zip", "zip"],
  ["application/gzip", "gz"],
  ["text/plain", "txt"],
]);

/** Creates the output folder before the call, so that a bad folder cannot lose a result. */
export const prepareFolder = (
  out: string | undefined,
  asJson: boolean,
): Effect.Effect<void, CommandFailed> =>
  out !== undefined && asJson
    ? wrongUsage(
        "--json prints binary content as base64, and saves nothing. Leave out --out or --json.",
      )
    : Effect.try({
        try: () => {
          if (out !== undefined) mkdirSync(out, { recursive: true });
        },
        catch: (error) =>
          wrongUsage(`The folder for --out cannot be made (${describeCause(error)}).`),
      });

/** Prints text as it is, and saves binary blocks to files, never over one that exists. */
export const printBlocks = Effect.fnUntraced(function* (
  blocks: ReadonlyArray<JsonObject>,
  options: {
    readonly out: string | undefined;
    readonly stream: NodeJS.WriteStream;
    /** One text, sent to a pipe or a file, gets no newline added. */
    readonly isExact?: boolean;
  },
) {
  const { stream } = options;
  let folder = options.out;

  const save = (base64: string, mimeType: unknown): string => {
    const bytes = Buffer.from(base64, "base64");
    try {
      folder ??= mkdtempSync(join(tmpdir(), "belay-"));
      const ending = ENDINGS.get(String(mimeType).replace(/;.*/s, "")) ?? "bin";
      const pathOf = (count: number): string => resolve(folder ?? "", `content-${count}.${ending}`);
      let count = 1;
      while (existsSync(pathOf(count))) count++;
      writeFileSync(pathOf(count), bytes, { flag: "wx" });
      return `[${typeof mimeType === "string" ? mimeType : "binary"}, ${bytes.length} bytes, saved to ${pathOf(count)}]`;
    } catch (error) {
      warn(
        `A binary block could not be saved (${describeCause(error)}), so it is printed as base64.`,
      );
      return base64;
    }
  };

  const render = (block: JsonObject): string => {
    const inner = block.type === "resource" && isObject(block.resource) ? block.resource : block;
    const binary = inner.data ?? inner.blob;
    if (typeof inner.text === "string") return inner.text;
    if (typeof binary === "string") return save(binary, inner.mimeType);
    return block.type === "resource_link"
      ? `[resource ${String(block.uri)}]`
      : stringifyJson(block);
  };

  for (const block of blocks) {
    const text = render(block);
    const isExact =
      options.isExact === true && blocks.length === 1 && text === block.text && !stream.isTTY;
    yield* write(
      (stream.isTTY ? asText(text) : text) + (isExact || text.endsWith("\n") ? "" : "\n"),
      stream,
    );
  }
});
