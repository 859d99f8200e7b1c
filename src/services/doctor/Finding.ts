export type Check =
  | "node"
  | "configuration"
  | "command"
  | "server"
  | "login"
  | "schemas"
  | "pins"
  | "daemon"
  | "browser"
  | "desktop"
  | "stop";

export interface Finding {
  readonly check: Check;
  /** The server that it is about. */
  readonly server: string | null;
  /** A fault keeps something from working, or is unsafe. A warning may be meant. */
  readonly status: "ok" | "warning" | "fault";
  readonly message: string;
  /** Null only when all is well. A command in it comes last, after "run: ". */
  readonly fix: string | null;
}

interface Findings {
  readonly ok: (message: string) => Finding;
  readonly warning: (message: string, fix: string) => Finding;
  readonly fault: (message: string, fix: string) => Finding;
}

export const about = (check: Check, server: string | null = null): Findings => ({
  ok: (message) => ({ check, server, status: "ok", message, fix: null }),
  warning: (message, fix) => ({ check, server, status: "warning", message, fix }),
  fault: (message, fix) => ({ check, server, status: "fault", message, fix }),
});

export const capitalized = (text: string): string =>
  text.replace(/^[a-z]/, (first) => first.toUpperCase());

const MOST_NAMED = 5;

export const nameSome = (names: ReadonlyArray<string>): string =>
  names.length > MOST_NAMED
    ? `${names.slice(0, MOST_NAMED).join(", ")} and ${names.length - MOST_NAMED} more`
    : names.join(", ");
