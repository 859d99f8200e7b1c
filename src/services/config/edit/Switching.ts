import * as Result from "effect/Result";
import { shellWord } from "../../../internal/Format.ts";
import { isObject } from "../../../protocol/Json.ts";
import type { Sources } from "../Config.ts";
import type { ConfigFile } from "../ConfigFile.ts";
import { BUILT_INS } from "../Registry.ts";
import type { Path } from "../Syntax.ts";
import type { Change } from "./TextEdits.ts";
import { openOwn, type Scope } from "./OwnFile.ts";

export const isBuiltInName = (name: string): boolean => BUILT_INS.some((one) => one.name === name);

/** Where a file has the entry that goes by this name. A built-in that is off leaves its name to a server. */
export const entryIn = (
  { document, servers, isOwn }: ConfigFile,
  name: string,
): Path | undefined => {
  const server = servers.find((one) => one.name === name)?.at;
  if (!isOwn || !isBuiltInName(name) || document.valueAt([name]) === undefined) return server;
  return document.valueAt([name, "enabled"]) === true ? [name] : (server ?? [name]);
};

const isBuiltInAt = (file: ConfigFile, at: Path): boolean => file.isOwn && at.length === 1;

const isOn = (file: ConfigFile, at: Path): boolean =>
  (file.document.valueAt([...at, "enabled"]) ?? !isBuiltInAt(file, at)) === true &&
  (file.document.valueAt([...at, "disabled"]) ?? false) === false;

const hasSettings = ({ document }: ConfigFile, at: Path): boolean =>
  document.keysAt(at).some((key) => key !== "enabled" && key !== "disabled");

/** The changes that turn an entry on or off: none if it is so already, and undefined if there is no such entry. */
export const switching = (
  { file, scope }: { readonly file: ConfigFile; readonly scope: Scope },
  name: string,
  enabled: boolean,
  sources: Sources,
): Result.Result<ReadonlyArray<Change> | undefined, string> =>
  Result.gen(function* () {
    const { document, containers } = file;
    const at = entryIn(file, name);
    if (at !== undefined && !isObject(document.valueAt(at)))
      return yield* Result.fail(`${document.where(at)}: "${name}" is not an object`);

    // A project's entry replaces the user's whole, so one that is only a switch may only turn it off.
    const isSwitch = scope === "project" && (at === undefined || !hasSettings(file, at));
    const users = isSwitch ? yield* openOwn("user", sources) : undefined;
    const theirs = users && entryIn(users, name);
    if (enabled && users && theirs && hasSettings(users, theirs)) {
      if (isOn(users, theirs)) return at === undefined ? [] : [{ at, value: undefined }];
      const { path } = users.document;
      return yield* Result.fail(
        `"${name}" has its settings in ${path}, and is turned off there. Run: belay enable ${shellWord(name)} --config ${shellWord(path)}`,
      );
    }

    if (at !== undefined) {
      if (isOn(file, at) === enabled) return [];
      return [
        { at: [...at, "enabled"], value: enabled },
        { at: [...at, "disabled"], value: undefined },
      ];
    }
    if (users && theirs && !isBuiltInAt(users, theirs))
      return [{ at: [...(containers[0] ?? []), name], value: { enabled } }];
    if (!isBuiltInName(name)) return undefined;
    if (!enabled && scope === "user") return [];
    if (!file.isOwn)
      return yield* Result.fail(
        `${document.path} is a bare map of servers. Move them under "mcpServers", and try again`,
      );
    return [{ at: [name], value: { enabled } }];
  });
