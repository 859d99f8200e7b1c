import * as Duration from "effect/Duration";
import { LIST_KINDS, type ListKind, type Listing } from "../../protocol/Mcp.ts";
import type { Host, Status } from "../runtime/Capability.ts";

/** One configuration's entry for a server. */
export interface User {
  readonly name: string;
  readonly host: Host;
  readonly connectTimeout: Duration.Duration;
  idleTimeout: Duration.Duration;
}

/** Those who share a server. Each hears all that it reports, and a newcomer what it has reported. */
export class Audience implements Host {
  readonly #users = new Set<User>();
  #lists: Partial<Listing> = {};
  #problems: Partial<Record<ListKind, string | undefined>> = {};
  #instructions: string | undefined;
  #status: Status = { state: "idle" };
  #longest = { connectTimeout: Duration.zero, idleTimeout: Duration.zero };

  get names(): ReadonlyArray<string> {
    return [...new Set(Array.from(this.#users, ({ name }) => name))];
  }

  get status(): Status {
    return this.#status;
  }

  /** The most patient user decides. */
  get timeouts(): Pick<User, "connectTimeout" | "idleTimeout"> {
    return this.#longest;
  }

  add(user: User): void {
    this.#users.add(user);
    this.#weighTimeouts();
    user.host.instruct(this.#instructions);
    user.host.publish(this.#lists);
    for (const kind of LIST_KINDS) user.host.reportList(kind, this.#problems[kind]);
    if (this.#status.state !== "idle") user.host.reportStatus(this.#status);
  }

  /** The user still hears, and no longer keeps the server from stopping. */
  letGo(user: User): void {
    user.idleTimeout = Duration.zero;
    this.#weighTimeouts();
  }

  remove(user: User): void {
    this.#users.delete(user);
    this.#weighTimeouts();
  }

  #weighTimeouts(): void {
    if (this.#users.size === 0) return;
    const longest = (timeout: "connectTimeout" | "idleTimeout"): Duration.Duration =>
      Array.from(this.#users, (user) => user[timeout]).reduce((one, other) =>
        Duration.max(one, other),
      );
    this.#longest = {
      connectTimeout: longest("connectTimeout"),
      idleTimeout: longest("idleTimeout"),
    };
  }

  readonly publish: Host["publish"] = (lists) => {
    this.#lists = { ...this.#lists, ...lists };
    for (const { host } of this.#users) host.publish(lists);
  };

  readonly reportList: Host["reportList"] = (kind, problem) => {
    this.#problems[kind] = problem;
    for (const { host } of this.#users) host.reportList(kind, problem);
  };

  readonly instruct: Host["instruct"] = (instructions) => {
    this.#instructions = instructions;
    for (const { host } of this.#users) host.instruct(instructions);
  };

  readonly reportStatus: Host["reportStatus"] = (status) => {
    this.#status = status;
    for (const { host } of this.#users) host.reportStatus(status);
  };
}
