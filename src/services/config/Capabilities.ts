import { dirname, join } from "node:path";
import * as Result from "effect/Result";
import { isOrdinaryFile, realPath } from "../../native/files/Files.ts";
import { isWithin } from "../../native/files/Links.ts";
import { DEFAULT_LIMITS } from "../../protocol/Limits.ts";
import { type BuiltIn, type BuiltInConfig, builtInWarnings, readBuiltIn } from "./BuiltIn.ts";
import type { CapabilityConfig, Sources } from "./Config.ts";
import { projectFoldersOf } from "./ConfigContext.ts";
import type { ConfigDocument } from "./ConfigDocument.ts";
import { type ConfigFile, FILE_NAME } from "./ConfigFile.ts";

import { credentialsAmong, credentialsKeptApart, under, within } from "./Credentials.ts";
import { builtInOf } from "./Registry.ts";
import { isBelayItself } from "./SelfReference.ts";
import { resolveServer, type ServerConfig } from "./ServerConfig.ts";
import { provideSharedFolder } from "./SharedFolder.ts";
import { Variables } from "./Variables.ts";
import { variablesSetBy, Withholding } from "./Withholding.ts";
import { restrictionsOf, type WrittenServer } from "./WrittenServer.ts";

/** The secrets that an entry holds, wherever in it they stand. */
export const credentialsOf = (server: ServerConfig | BuiltInConfig): ReadonlyArray<string> => {
  if ("builtIn" in server) return builtInOf(server).secrets?.(server.options) ?? [];
  if ("command" in server) {
    const inArguments = server.args.flatMap((argument, index) => {
      const flag = server.args[index - 1] ?? "";
      const isValue = /^-[\w-]+$/.test(flag) && !argument.startsWith("-");
      const [, name = "", value = ""] = /^([\w-]+)=(.*)$/s.exec(argument) ?? [];
      return [...under(isValue ? flag : "", argument), ...under(name, value)];
    });
    return [...credentialsAmong(server.env), ...inArguments];
  }
  const { clientSecret, privateKey } = server.oauth || {};
  return [
    ...within(server.url),
    ...(privateKey === undefined ? [] : [privateKey]),
    ...credentialsAmong({ ...server.env, ...server.headers, clientSecret }),
  ];
};

/** Gathers what the entries of a configuration come to. `Config` says what each field holds. */
export class Capabilities {
  readonly servers = new Map<string, Result.Result<CapabilityConfig, string>>();
  readonly skipped = new Map<string, string>();
  readonly restrictions = new Map<string, string>();
  readonly secrets = new Set<string>();
  readonly warnings: Array<string> = [];
  readonly #sources: Sources;
  readonly #consulted: Set<string>;
  readonly #most: number;
  /** For each file that only servers' entries refer to, which do. */
  readonly #referrers = new Map<string, Array<string>>();
  #project: ReadonlyArray<string> | undefined;

  /** Each file that is looked for is added to `consulted`. */
  constructor(sources: Sources, consulted: Set<string>, most = DEFAULT_LIMITS.servers) {
    this.#sources = sources;
    this.#consulted = consulted;
    this.#most = most;
  }

  addBuiltIn(builtIn: BuiltIn, document: ConfigDocument): void {
    const { name } = builtIn;
    const variables = new Variables(this.#sources, dirname(document.path), this.#consulted);
    const entry = readBuiltIn(builtIn, document, variables, this.#sources.folders.state);
    this.#noteSecrets(variables, entry);
    this.#warn(builtInWarnings(builtIn, document));
    // All of this entry restricts, so an edit that breaks it turns the capability off.
    this.restrictions.set(name, JSON.stringify(document.valueAt([name])));
    if (entry === undefined) this.skipped.set(name, '"enabled" is not true');
    else this.servers.set(name, entry);
  }

  /** After the built-ins. `withheld`: a project's entries stood in their places, and are no longer trusted. */
  addServers(files: ReadonlyArray<ConfigFile>, withheld: ReadonlyArray<string>): void {
    const written = files.flatMap((file) => file.servers.map((server) => ({ file, server })));
    // A later file's entry replaces an earlier one's.
    const used = new Map(written.map((one) => [one.server.name, one]));
    for (const [name, { file, server }] of used)
      this.#addServer(server, file, withheld.includes(name));

    // An entry that is off, wrong or replaced still shows whose a variable is.
    const withholding = new Withholding(this.#sources.environment);
    const noted = written.map((one) => {
      const { name, at } = one.server;
      const entry = Result.getOrUndefined(one.server.entry);
      const served = used.get(name) === one ? this.servers.get(name) : undefined;
      // A local server, or a remote one with a helper.
      const local =
        served?._tag === "Success" && "env" in served.success ? served.success : undefined;
      const env = local?.env ?? variablesSetBy(entry ?? {}, this.#variablesOf(one.file, new Set()));
      return {
        name,
        entry,
        local,
        own: withholding.note(entry ?? one.file.document.valueAt(at), env),
      };
    });
    for (const { name, entry, local, own } of noted) {
      if (entry === undefined || local === undefined) continue;
      if ("command" in local) provideSharedFolder(local, this.#sources);
      const server = withholding.apply(local, entry, own);
      this.servers.set(name, Result.succeed(this.#guarding(name, server, files)));
    }
  }

  /** Keeps a sandboxed server from the configuration. A project's file needs no guard, since an edit ends its trust. */
  #guarding(name: string, server: ServerConfig, files: ReadonlyArray<ConfigFile>): ServerConfig {
    if (!("command" in server) || server.sandbox === undefined) return server;
    const { state, config } = this.#sources.folders;
    const [main = "", ...others] = this.#consulted;
    const isElsewhere = (path: string): boolean =>
      isOrdinaryFile(path) && ![state, config].some((own) => isWithin(own, path));
    const isPlain = (path: string): boolean => {
      const text = files.find(({ document }) => document.path === path)?.document.file.text;
      return text === undefined
        ? path === join(this.#sources.cwd, FILE_NAME)
        : ![...this.secrets].some((secret) => text.includes(secret));
    };
    const plain = others.filter((path) => isElsewhere(path) && isPlain(path));
    const referred = [main, ...others]
      .filter((path) => isElsewhere(path) && !isPlain(path))
      .map((path) => ({
        path,
        isItsOwn: this.#referrers.get(path)?.every((one) => one === name) ?? false,
      }));
    const denyRead = [...(server.sandbox.denyRead ?? []), ...plain];
    return { ...server, sandbox: { ...server.sandbox, denyRead, referred, guarded: [main] } };
  }

  #variablesOf({ document, workspace }: ConfigFile, consulted: Set<string>): Variables {
    return new Variables({ ...this.#sources, cwd: workspace }, dirname(document.path), consulted);
  }

  #isHere(folders: ReadonlyArray<string>, file: ConfigFile): boolean {
    const variables = this.#variablesOf(file, this.#consulted);
    this.#project ??= projectFoldersOf(realPath(this.#sources.cwd));
    return folders.some((folder) => this.#project?.includes(realPath(variables.locate(folder))));
  }

  #addServer(
    { name, at, entry, off, notes, explain }: WrittenServer,
    file: ConfigFile,
    isWithheld: boolean,
  ): void {
    const { document, workspace } = file;
    const warn = (why: string): void =>
      this.#warn([explain({ at: [], problem: `"${name}" is skipped: ${why}.` })]);
    const skip = (why: string): void => {
      this.skipped.set(name, why);
      warn(why);
    };
    if (this.servers.has(name)) return warn(`belay's own ${name} has that name`);
    // A built-in that is off leaves its name to a server.
    this.skipped.delete(name);
    if (off !== undefined) return void this.skipped.set(name, off);
    const onlyIn = Result.getOrUndefined(entry)?.onlyIn;
    if (onlyIn !== undefined && !this.#isHere(onlyIn, file))
      return void this.skipped.set(
        name,
        `"onlyIn" keeps it to ${onlyIn.join(", ") || "no folder"}`,
      );
    if (isWithheld)
      return skip("the project's file replaced it, and has changed since it was trusted");

    this.#warn(notes);
    this.restrictions.set(name, restrictionsOf(document, at));
    const { path } = document;
    const sources = { ...this.#sources, cwd: workspace };
    const referred = new Set<string>();
    const variables = this.#variablesOf(file, referred);
    const server = Result.flatMap(entry, (own) =>
      Result.mapError(resolveServer(own, variables, sources), explain),
    );
    for (const each of referred) {
      if (!this.#consulted.has(each)) this.#referrers.set(each, []);
      this.#referrers.get(each)?.push(name);
      this.#consulted.add(each);
    }
    this.#noteSecrets(variables, server);
    const known = Result.getOrElse(server, () => Result.getOrUndefined(entry)) ?? {};
    const home = this.#sources.folders.config;
    if (name === "") skip("a server needs a name");
    else if (this.servers.size >= this.#most) skip(`it passes the limit "servers" (${this.#most})`);
    else if ("command" in known && isBelayItself(known, { path, home })) skip("it is belay itself");
    else this.servers.set(name, server);
  }

  #warn(warnings: ReadonlyArray<string>): void {
    for (const warning of warnings) this.warnings.push(warning);
  }

  #noteSecrets(
    variables: Variables,
    entry: Result.Result<CapabilityConfig, string> | undefined,
  ): void {
    const own = entry?._tag === "Success" ? credentialsOf(entry.success) : [];
    for (const secret of [...credentialsKeptApart(variables.secrets), ...own])
      this.secrets.add(secret);
  }
}
