import type * as Effect from "effect/Effect";
import type * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import type { Branch, DashboardState } from "../../../protocol/Dashboard.ts";
import type { Control } from "../../../protocol/Reports.ts";
import type { Config } from "../../config/Config.ts";
import type { CommandView } from "../../gateway/daemon/RemoteView.ts";

/** The session of the calls that are made from the page. */
export const DASHBOARD_SESSION = "dashboard";

export interface Failure {
  readonly message: string;
}

/** The runtime that a dashboard shows: in its own process, or the daemon. */
export interface Source {
  readonly host: DashboardState["host"];
  readonly stateFolder: string;
  readonly control: Control<Failure, never, undefined>;
  /** As its files are now, or what is wrong with them. */
  readonly config: () => Result.Result<Config, string>;
  /** Every capability of the configuration, also those that the runtime has not opened. */
  readonly offered: Effect.Effect<ReadonlyArray<Offered>>;
  readonly view: Effect.Effect<CommandView, Failure, Scope.Scope>;
}

export interface Offered extends Pick<Branch, "state" | "kind"> {
  readonly name: string;
  readonly error?: string | undefined;
}
