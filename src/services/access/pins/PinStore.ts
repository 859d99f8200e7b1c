import * as fs from "node:fs";
import { join } from "node:path";
import * as Data from "effect/Data";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../../internal/Digest.ts";
import { createFile, replaceFile } from "../../../native/files/AtomicFile.ts";
import {
  describeFileError,
  fileStamp,
  isPresent,
  makePrivateFolder,
  removeFile,
} from "../../../native/files/Files.ts";
import { Pin, type Place } from "./Pin.ts";

const FORMAT_VERSION = 1;

export class PinsUnusable extends Data.TaggedError("PinsUnusable")<{
  readonly problem: string;
  readonly fix: string;
}> {
  override get message(): string {
    return `${this.problem}. ${this.fix}`;
  }
}

const PinFile = Schema.Struct({
  version: Schema.Literal(FORMAT_VERSION),
  server: Schema.String,
  pins: Schema.Array(Pin),
});

const decodeFile = Schema.decodeUnknownOption(Schema.fromJsonString(PinFile));
const decodeVersion = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ version: Schema.Finite })),
);

type Outcome<A> = Result.Result<A, PinsUnusable>;

export const pinsFolder = (stateFolder: string): string => join(stateFolder, "pins");

/** Undefined if it is not there. */
export const readPinFile = (path: string): Outcome<typeof PinFile.Type | undefined> =>
  Result.gen(function* () {
    if (!isPresent(path)) return undefined;
    const text = yield* Result.try({
      try: () => fs.readFileSync(path, "utf8"),
      catch: (error) =>
        new PinsUnusable({
          problem: `${path} cannot be read: ${describeFileError(error)}`,
          fix: "Make it a file that you can read",
        }),
    });
    const file = Option.getOrUndefined(decodeFile(text));
    if (file !== undefined) return file;
    const version = Option.getOrUndefined(decodeVersion(text))?.version ?? 0;
    return yield* Result.fail(
      new PinsUnusable(
        version > FORMAT_VERSION
          ? { problem: `${path} is in format ${version}, of a newer belay`, fix: "Upgrade belay" }
          : {
              problem: `${path} is damaged`,
              fix: "Restore it, or delete it to approve the server as it is now",
            },
      ),
    );
  });

/**
 * The pins of every server of one name. A running belay only ever creates `approved`, and writes its own
 * place's `waiting`, so it needs no lock. `belay approve` writes the rest, under one.
 */
export class PinStore {
  readonly server: string;
  readonly #folder: string;
  readonly #stem: string;

  constructor(stateFolder: string, server: string) {
    this.server = server;
    this.#folder = pinsFolder(stateFolder);
    const legible = server.replace(/[^\w-]/g, "_").slice(0, 40);
    this.#stem = join(this.#folder, `${legible}-${sha256(server).slice(0, 16)}`);
  }

  get approvedPath(): string {
    return `${this.#stem}.json`;
  }

  get shownPath(): string {
    return `${this.#stem}.shown.json`;
  }

  waitingPath({ place }: Place): string {
    return `${this.#stem}.${place}.waiting.json`;
  }

  /** Undefined for a server that was never seen. */
  approved(): Outcome<ReadonlyArray<Pin> | undefined> {
    return Result.map(readPinFile(this.approvedPath), (file) => file?.pins);
  }

  /** Changes when the approved pins do. */
  stamp(): string {
    return fileStamp(this.approvedPath) ?? "missing";
  }

  /** Does nothing if another process has seen the server first. */
  approveFirstSight(pins: ReadonlyArray<Pin>): Outcome<void> {
    return this.#save(this.approvedPath, pins, createFile);
  }

  write(path: string, pins: ReadonlyArray<Pin>): Outcome<void> {
    return this.#save(path, pins, replaceFile);
  }

  /** For what can be seen again: a failure loses nothing. */
  note(path: string, pins: ReadonlyArray<Pin>): void {
    if (pins.length === 0) removeFile(path);
    else this.#save(path, pins, (to, text) => replaceFile(to, text, { flush: false }));
  }

  #save(
    path: string,
    pins: ReadonlyArray<Pin>,
    put: (path: string, text: string) => void,
  ): Outcome<void> {
    return Result.try({
      try: () => {
        makePrivateFolder(this.#folder);
        put(path, `${JSON.stringify({ version: FORMAT_VERSION, server: this.server, pins })}\n`);
      },
      catch: (error) =>
        new PinsUnusable({
          problem: `${path} cannot be written: ${describeFileError(error)}`,
          fix: `Make ${this.#folder} a folder that you can write to`,
        }),
    });
  }
}
