import * as Context from "effect/Context";
import { redact } from "./KnownSecrets.ts";

/** Warns a view's user. In the daemon, that user does not see this process's stderr. */
export class ClientWarning extends Context.Reference<(message: string) => void>(
  "belay/ClientWarning",
  { defaultValue: () => (message) => void process.stderr.write(`belay: ${redact(message)}\n`) },
) {}
