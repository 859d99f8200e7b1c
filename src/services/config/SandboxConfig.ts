import * as Result from "effect/Result";
import { HOST_FORMS, parseHost } from "../../native/sandbox/Hosts.ts";
import type { SandboxEntry } from "./ConfigSchema.ts";
import { hasReference, type Variables } from "./Variables.ts";

/** What a local server may reach. With none of these: the system, its installation and its working folder. */
export interface SandboxOptions {
  /** More folders or files to read. */
  readonly read?: ReadonlyArray<string>;
  /** What it may write, in place of its working folder. */
  readonly write?: ReadonlyArray<string>;
  readonly denyRead?: ReadonlyArray<string>;
  readonly denyWrite?: ReadonlyArray<string>;
  /** Hosts, such as `api.example.com`, `*.example.com` or `localhost:5432`. */
  readonly network?: ReadonlyArray<string>;
  /** For belay alone; it may change in any release. */
  readonly guarded?: ReadonlyArray<string>;
  /** For belay alone; it may change in any release. */
  readonly referred?: ReadonlyArray<{ readonly path: string; readonly isItsOwn: boolean }>;
}

const isSound = (key: string, item: string): boolean =>
  key === "network" ? parseHost(item) !== undefined : !/^$|\*/.test(item);

/** What is wrong with the first faulty item that has no variable in it. */
export const faultOfSandbox = (entry: boolean | SandboxEntry = false): string | undefined =>
  Object.entries(typeof entry === "boolean" ? {} : entry).flatMap(([key, items]) =>
    items
      .filter((item) => !isSound(key, item) && (key !== "network" || !hasReference(item)))
      .map(
        (item) =>
          `"${item}" does not do in "${key}": ${key === "network" ? HOST_FORMS : "it takes folders and files, and no globs"}`,
      ),
  )[0];

/** Expands the variables in a sandbox. A relative path stays, and is taken from the server's working folder. */
export const resolveSandbox = (
  entry: true | SandboxEntry,
  variables: Variables,
): Result.Result<SandboxOptions, string> =>
  Result.gen(function* () {
    const resolved: Record<string, ReadonlyArray<string>> = {};
    for (const [key, items] of Object.entries(entry === true ? {} : entry)) {
      const texts = yield* Result.all(
        items.map((item) => variables.expand(item.replace(/^~(?=$|[\\/])/, "${userHome}"))),
      );
      const at = texts.findIndex((text) => (key === "network" ? !isSound(key, text) : text === ""));
      if (at !== -1) return yield* Result.fail(`"${items[at]}" gives nothing that "${key}" takes`);
      resolved[key] = texts;
    }
    return resolved;
  });
