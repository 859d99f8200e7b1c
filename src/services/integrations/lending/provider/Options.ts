import * as Schema from "effect/Schema";
import { asSentence } from "../../../../internal/Format.ts";

export interface LendOptions {
  /** A `ws://` or `wss://` address, its `http` form, or a socket's path. */
  readonly to: string;
  /** The host's lender token. A socket needs none. */
  readonly token?: string | undefined;
  /** Speak Maka's protocol, in the host's own compatibility epoch. */
  readonly maka?: boolean | undefined;
  /** Send the token over `ws://` to another machine. */
  readonly allowCleartext?: boolean | undefined;
  /** Keep the host's sessions, with their resources, while the link is down. */
  readonly keepSessions?: boolean | undefined;
  /** Tell handlers of the host's working folder in place of this process's. */
  readonly useHostFolder?: boolean | undefined;
  /** False shows no sign-in page for the host. */
  readonly signIn?: boolean | undefined;
  /** The id by which the host recognises this lender after a restart. One is made up if there is none. */
  readonly instanceId?: string | undefined;
}

/** Lending has ended, for a reason that a retry would not fix. */
export class LendFailed extends Schema.TaggedError<LendFailed>()("LendFailed", {
  why: Schema.Literals(["options", "refused", "incompatible", "superseded"]),
  reason: Schema.String,
}) {
  override get message(): string {
    return `Cannot lend: ${asSentence(this.reason)}`;
  }
}
