import * as Result from "effect/Result";
import * as Struct from "effect/Struct";
import { linkTarget } from "../../../native/files/Files.ts";
import { isIgnored } from "../../../native/process/Git.ts";
import type { Sources } from "../Config.ts";
import { type ConfigFile, entryNamed } from "../ConfigFile.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import type { WrittenServer } from "../WrittenServer.ts";
import { type ClientFile, folderOf, isPrivate } from "./ClientFiles.ts";
import { clientsSeeing, hidingChanges } from "./ClientProfiles.ts";
import {
  entryChanges,
  isSameServer,
  lacksVariables,
  openOwn,
  type Scope,
  writeChanges,
} from "./OwnFile.ts";
import { pointsAtBelay } from "./Pointer.ts";
import { notesOnSecrets } from "./Secrets.ts";
import { SHARED_AS_CHECKED, sharedIfChecked } from "./Sharing.ts";
import { LACKS_VARIABLES } from "./Staying.ts";

export interface FoundServer {
  readonly name: string;
  readonly from: string;
  readonly scope: Scope;
  readonly outcome: "added" | "replaced" | "present" | "conflict" | "skipped";
  readonly enabled: boolean;
  /** The project folder that it is limited to. */
  readonly onlyIn?: string | undefined;
  readonly notes: ReadonlyArray<string>;
}

type Outcome = Pick<FoundServer, "outcome" | "notes">;

const skipped = (why: string): Outcome => ({ outcome: "skipped", notes: [why] });
const conflict = (why: string): Outcome => ({ outcome: "conflict", notes: [why] });

const notesOnVariables = ({ inheritEnv }: ServerEntry): ReadonlyArray<string> =>
  inheritEnv
    ? [
        `Its client gives it ${inheritEnv === true ? "all of its variables" : "all of its variables but secrets"}, so it gets "inheritEnv": ${JSON.stringify(inheritEnv)}`,
      ]
    : [];

interface Options {
  readonly force: boolean;
  readonly dryRun: boolean;
  /** The user named the file, so its servers are additions, which every client gets. */
  readonly isNamed: boolean;
}

/** One of belay's files, and the entries that are to be written to it. */
interface Target {
  readonly own: ConfigFile;
  readonly scope: Scope;
  readonly taken: Map<string, ServerEntry>;
}

/** A client keeps a sign-in for each entry, so two of one URL may be two accounts. */
const withOwnAccount = (
  name: string,
  entry: ServerEntry,
  siblings: ReadonlyArray<WrittenServer>,
): ServerEntry => {
  const first = siblings.find((other) => Result.getOrUndefined(other.entry)?.url === entry.url);
  const isAuthorized = Object.keys(entry.headers ?? {}).some((key) => /^authorization$/i.test(key));
  return entry.url === undefined || entry.oauth === false || isAuthorized || first?.name === name
    ? entry
    : { ...entry, oauth: { account: name, ...entry.oauth } };
};

/** Merges a client's entry with an equal one that belay has, or is importing from another client. */
const meet = (
  name: string,
  rival: ServerEntry,
  written: ServerEntry,
  entry: ServerEntry,
  { taken }: Target,
): Outcome => {
  const notes: Array<string> = [];
  let merged = rival;
  if (lacksVariables(rival, written) && taken.has(name)) {
    // A client that passes few variables passes belay as few, so it loses nothing by this.
    merged = { ...merged, ...Struct.pick(entry, ["env", "inheritEnv"]) };
    notes.push(...notesOnVariables(entry));
  } else if (lacksVariables(rival, written)) notes.push(`Its ${LACKS_VARIABLES}`);
  const [folder] = entry.onlyIn ?? [];
  if (folder !== undefined && rival.onlyIn?.includes(folder) === false) {
    merged = { ...merged, onlyIn: [...rival.onlyIn, folder] };
    notes.push(`${folder} is added to its "onlyIn"`);
  }
  const { redirectUri } = entry.oauth || {};
  if (redirectUri !== undefined && (rival.oauth || {}).redirectUri === undefined)
    notes.push(`If signing in fails, set its "oauth.redirectUri" to its client's: ${redirectUri}`);
  if (merged !== rival) taken.set(name, merged);
  return { outcome: "present", notes };
};

/** Decides a server's outcome. An entry that is to be written is put in `taken`. */
const judge = (
  server: WrittenServer,
  siblings: ReadonlyArray<WrittenServer>,
  target: Target,
  { force }: Options,
  sources: Sources,
): Outcome => {
  const { name, entry: written, off, notes } = server;
  const { own, scope, taken } = target;
  if (Result.isFailure(written)) return skipped(written.failure);
  if (name === "") return skipped("A server needs a name");
  if (pointsAtBelay(name, written.success, sources)) return skipped("It is belay itself");

  const shared = sharedIfChecked(written.success, scope, sources);
  const folder = folderOf(server);
  const entry = { ...withOwnAccount(name, shared, siblings), ...(folder && { onlyIn: [folder] }) };
  const existing = own.servers.find((one) => one.name === name);
  const rival = taken.get(name) ?? entryNamed(own, name);
  // To widen one that is kept to a project would give it to its client everywhere.
  const isAsWide = rival?.onlyIn === undefined || entry.onlyIn !== undefined;
  if (rival !== undefined && isAsWide && isSameServer(rival, entry, sources))
    return meet(name, rival, written.success, entry, target);
  if (taken.has(name))
    return conflict("Another server of this name was found first. Rename one of them");
  if (existing !== undefined && !force)
    return conflict(
      `${own.document.where(existing.at)} has another server of this name. To replace it, pass --force`,
    );
  // Replacing an entry must not set its server free.
  const sandbox =
    entry.command === undefined || entry.sandbox !== undefined ? undefined : rival?.sandbox;
  taken.set(name, sandbox ? { ...entry, sandbox } : entry);
  const { account } = entry.oauth || {};
  return {
    outcome: existing === undefined ? "added" : "replaced",
    notes: [
      ...(sandbox ? ["It keeps its sandbox"] : []),
      ...(off === undefined ? [] : [`It is turned off: ${off}`]),
      ...(folder === undefined
        ? []
        : [`It is your own, for one project, so it goes to your file with "onlyIn": ${folder}`]),
      ...(shared === written.success ? [] : [SHARED_AS_CHECKED]),
      ...(account === name
        ? ['Another entry has its URL, so it gets a sign-in of its own, by "oauth.account"']
        : []),
      ...notesOnVariables(entry),
      ...notesOnSecrets(entry),
      ...notes,
    ],
  };
};

/** Why a project's server is not copied to the project's belay.json, if it is not. */
const objectionTo = (
  { name }: WrittenServer,
  from: string,
  [users, projects]: readonly [Target, Target],
  { force }: Options,
): Outcome | undefined => {
  const { path } = projects.own.document;
  if (linkTarget(path) === linkTarget(users.own.document.path))
    return skipped(
      "It is a project's, and would be used here without trust. To take it, pass --from FILE",
    );
  if (isPrivate(from) && !isIgnored(path))
    return skipped(
      `Its file is private, and git would commit ${path}. Have git ignore that too, or pass --from FILE`,
    );
  const isUsers = users.taken.has(name) || users.own.servers.some((server) => server.name === name);
  const isNew = !projects.own.servers.some((server) => server.name === name);
  return isUsers && isNew && !force
    ? conflict(
        "Here it would take the place of your own server of this name, for every client. To let it, pass --force",
      )
    : undefined;
};

/** A project's servers go to the project's file, where they wait for the user's trust. */
export const importServers = (
  files: ReadonlyArray<ClientFile>,
  options: Options,
  sources: Sources,
): Result.Result<
  { readonly findings: ReadonlyArray<FoundServer>; readonly hiddenFrom: ReadonlyArray<string> },
  string
> =>
  Result.gen(function* () {
    const found = files.flatMap(({ path, scope, content }) => {
      const siblings = Result.getOrUndefined(content)?.servers ?? [];
      return siblings.map((server) => ({ server, siblings, from: path, scope }));
    });
    if (found.length === 0) return { findings: [], hiddenFrom: [] };
    const open = (scope: Scope): Result.Result<Target, string> =>
      Result.map(openOwn(scope, sources), (own) => ({ own, scope, taken: new Map() }));
    const users = yield* open("user");
    const projects = found.some(({ scope }) => scope === "project")
      ? yield* open("project")
      : undefined;

    const findings = (projects ? [users, projects] : [users]).flatMap((target) =>
      found
        .filter(({ scope }) => scope === target.scope)
        .map(({ server, siblings, from, scope }) => ({
          name: server.name,
          from,
          scope,
          enabled: server.off === undefined,
          onlyIn: folderOf(server),
          ...((target === projects &&
            Result.isSuccess(server.entry) &&
            objectionTo(server, from, [users, projects], options)) ||
            judge(server, siblings, target, options, sources)),
        })),
    );

    // One client's server is not another's, and its own client runs it itself until the next install.
    const hidden = findings.flatMap(({ name, outcome, scope }) => {
      const isNew =
        outcome === "added" && (scope === "user" || entryNamed(users.own, name) === undefined);
      return isNew && !options.isNamed ? [name] : [];
    });
    const hiddenFrom = [...new Set(hidden.flatMap((name) => clientsSeeing(users.own, name)))];
    if (options.dryRun) return { findings, hiddenFrom };
    for (const { own, scope, taken } of projects ? [users, projects] : [users]) {
      const hiding = scope === "user" && hidden.length > 0 ? hidingChanges(own, hidden) : [];
      const changes = [...(yield* entryChanges(own, taken, sources)), ...hiding];
      if (changes.length > 0) yield* writeChanges(own, changes);
    }
    return { findings, hiddenFrom };
  });
