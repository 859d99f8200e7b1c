import { checkedServerOf } from "../CheckedServers.ts";
import type { Sources } from "../Config.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import { projectUseOf } from "../ProjectUse.ts";
import { sharedFolder } from "../SharedFolder.ts";
import type { Scope } from "./OwnFile.ts";

export interface Sharing {
  /** The keys to set. */
  readonly keys: Pick<ServerEntry, "isolation" | "cwd">;
  /** Why each project folder needs a process of its own, if it does. */
  readonly projectUse: string | undefined;
}

/** The fixed `cwd` for a shared server. A project's file uses ".", since other machines read it too. */
const fixedCwd = (scope: Scope, sources: Sources): string =>
  scope === "project" ? "." : sharedFolder(sources);

export const sharingOf = (entry: ServerEntry, scope: Scope, sources: Sources): Sharing => {
  const writesItsFolder =
    entry.sandbox === true || (entry.sandbox && entry.sandbox.write === undefined);
  const projectUse =
    projectUseOf(entry, sources.cwd) ??
    (writesItsFolder && entry.cwd === undefined
      ? "its sandbox has it write its working folder"
      : undefined);
  const needsCwd = entry.command !== undefined && entry.cwd === undefined && !projectUse;
  return {
    keys: { isolation: "shared", ...(needsCwd && { cwd: fixedCwd(scope, sources) }) },
    projectUse,
  };
};

const reference = (name: string): string => `\${${name}:-}`;

/** Shares a checked server, unless its entry says otherwise. Gives any other entry back as it is. */
export const sharedIfChecked = (
  entry: ServerEntry,
  scope: Scope,
  sources: Sources,
): ServerEntry => {
  const checked = entry.isolation === "session" ? undefined : checkedServerOf(entry);
  if (checked === undefined || entry.roots === true) return entry;
  const { keys, projectUse } = sharingOf(entry, scope, sources);
  if (projectUse !== undefined) return entry;
  // Named, they part clients with different tokens. Inherited, one client's would serve them all.
  const { inheritEnv, ...rest } = entry;
  const named = (inheritEnv ? checked.variables : []).map((name) => [name, reference(name)]);
  const env = { ...Object.fromEntries(named), ...entry.env };
  return { ...rest, ...(Object.keys(env).length > 0 && { env }), ...keys };
};

export const SHARED_AS_CHECKED =
  'It is known to keep nothing for one client, so it is written with "isolation": "shared" and a fixed "cwd"';

/** The entry without what sharing adds to it. */
export const withoutSharing = (entry: ServerEntry, sources: Sources): ServerEntry => {
  const variables = checkedServerOf(entry)?.variables ?? [];
  const env = Object.entries(entry.env ?? {}).filter(
    ([name, value]) => !(variables.includes(name) && value === reference(name)),
  );
  const { cwd, ...rest } = entry;
  const isAdded = entry.isolation === "shared" && [".", sharedFolder(sources)].includes(cwd ?? "");
  return { ...(isAdded ? rest : entry), env: Object.fromEntries(env) };
};
