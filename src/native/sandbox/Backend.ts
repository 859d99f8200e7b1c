import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Launch, LaunchFailed } from "../process/Launch.ts";
import type { Egress } from "./Egress.ts";
import type { FileAccess } from "./FileAccess.ts";

/** How one system confines a process: a command line to put before the process's own. */
export type Backend = (wanted: {
  readonly access: FileAccess;
  readonly cwd: string;
  readonly egress: Egress;
  /** Whether writes to /tmp may be dropped, and need not be refused. */
  readonly isInstalling: boolean;
  /** For files of the backend's own. */
  readonly folder: string;
}) => Effect.Effect<
  Pick<Launch, "command" | "args" | "onSocket"> & {
    /** For the process. */
    readonly variables: Launch["env"];
    /** For the shell that starts it, inside the sandbox. */
    readonly prelude?: { readonly line: string; readonly variables: Launch["env"] };
  },
  LaunchFailed,
  Scope.Scope
>;
