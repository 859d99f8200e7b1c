import { isAbsolute } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { covering, parseHost } from "../../../native/sandbox/Hosts.ts";
import type { ConfigDocument } from "../ConfigDocument.ts";
import { Sandbox, type ServerEntry } from "../ConfigSchema.ts";
import type { Path } from "../Syntax.ts";
import { unknownSandboxKey } from "../UnknownKeys.ts";
import type { Rewrite } from "./EntryParts.ts";
import { Names } from "./ForeignEntry.ts";

const Files = Schema.Struct({ allowWrite: Names, denyRead: Names, denyWrite: Names });
const Network = Schema.Struct({ allowedDomains: Names, deniedDomains: Names });
const OfVsCode = Schema.Struct({
  filesystem: Schema.optionalKey(Files),
  network: Schema.optionalKey(Network),
});

const readRules = (
  document: ConfigDocument,
  at: Path,
): Result.Result<typeof OfVsCode.Type, string> => {
  const [unknown] = Object.entries({ "": OfVsCode, filesystem: Files, network: Network }).flatMap(
    ([key, { fields }]) =>
      document.unknownKeys(
        key === "" ? at : [...at, key],
        Object.keys(fields),
        ", and the sandbox would be another without it",
      ),
  );
  return unknown === undefined ? document.decode(OfVsCode, at) : Result.fail(unknown);
};

const overlap = (one: string, other: string): boolean =>
  [
    [one, other],
    [other, one],
  ].some(([wide = "", narrow = ""]) => covering([parseHost(wide) ?? []].flat(), narrow).length > 0);

/** An entry's sandbox: belay's own, or VS Code's, whose rules stand in the entry or beside the servers. */
export const sandboxOf = (
  document: ConfigDocument,
  at: Path,
  rewrite: Rewrite,
): Result.Result<ServerEntry["sandbox"], string> =>
  Result.gen(function* () {
    const own = [...at, "sandbox"];
    const isEnabled = document.valueAt([...at, "sandboxEnabled"]);
    if (isEnabled !== true) {
      const isVsCodes =
        document.has([...own, "filesystem"]) || document.keysAt([...own, "network"]).length > 0;
      if (!document.has(own) || (isEnabled === false && isVsCodes)) return undefined;
      const unknown = unknownSandboxKey(document, at);
      return yield* unknown === undefined ? document.decode(Sandbox, own) : Result.fail(unknown);
    }
    const all = yield* Result.all(
      [[...at.slice(0, -2), "sandbox"], own].map((path) => readRules(document, path)),
    );
    const paths = (key: keyof typeof Files.Type): ReadonlyArray<string> =>
      all
        .flatMap(({ filesystem }) => filesystem?.[key] ?? [])
        .map((path) => rewrite(path, "sandbox"))
        .map((path) =>
          isAbsolute(path) || /^(~|\$\{)/.test(path) ? path : `\${workspaceFolder}/${path}`,
        );
    const hosts = (key: keyof typeof Network.Type): ReadonlyArray<string> =>
      all.flatMap(({ network }) => network?.[key] ?? []);
    const network = hosts("allowedDomains");
    const exception = hosts("deniedDomains").find((denied) =>
      network.some((allowed) => overlap(allowed, denied)),
    );
    if (exception !== undefined)
      return yield* Result.fail(
        `${document.where(own)}: belay's sandbox cannot take ${exception} out of the hosts that it allows. List only those that are wanted`,
      );
    const lists = Object.entries({
      denyRead: paths("denyRead"),
      denyWrite: paths("denyWrite"),
      network,
    });
    return {
      write: paths("allowWrite"),
      ...Object.fromEntries(lists.filter(([, items]) => items.length > 0)),
    };
  });
