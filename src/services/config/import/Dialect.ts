import type * as Result from "effect/Result";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { ConfigContext } from "../ConfigContext.ts";
import type { ConfigDocument } from "../ConfigDocument.ts";
import type { ServerEntry } from "../ConfigSchema.ts";
import type { Path } from "../Syntax.ts";
import type { Syntax } from "./References.ts";

export interface FileContext {
  readonly document: ConfigDocument;
  readonly sources: ConfigContext;
  readonly consulted: Set<string>;
  /** Parsed side files, so that each is read once however many servers there are. */
  readonly sideFiles: Map<string, Result.Result<ConfigDocument, string>>;
  /** Decoded settings by file and path, so that each is decoded once. */
  readonly settings: Map<string, Result.Result<unknown, string>>;
}

/** One thing that a client says about a server outside its entry. */
export type Setting =
  | { readonly _tag: "Off"; readonly where: string }
  | { readonly _tag: "Hidden"; readonly where: string; readonly glob: string }
  | { readonly _tag: "Only"; readonly globs: ReadonlyArray<string> }
  | { readonly _tag: "FewVariables" }
  | {
      readonly _tag: "Default";
      readonly key: "connectTimeoutMs" | "callTimeoutMs";
      readonly ms: number;
    };

/** Fails when a list cannot be understood, which disables the server. */
export type SettingsReader = (
  context: FileContext,
  name: string,
  entry: ServerEntry,
) => Result.Result<ReadonlyArray<Setting>, string>;

/** How a client is to start belay. */
export interface Launch {
  readonly command: string;
  readonly args: ReadonlyArray<string>;
  readonly env: Readonly<Record<string, string>>;
  /** The client's own variables that belay's servers refer to. */
  readonly variables: ReadonlyArray<string>;
  /** The longest call timeout that is set for one of its servers, if any is. */
  readonly callTimeoutMs: number | undefined;
  /** The longest connect timeout that is set for one of its servers, if any is. */
  readonly connectTimeoutMs?: number | undefined;
}

/** A remote server, with its references in the client's own syntax. */
export interface Remote {
  readonly type: "http" | "sse";
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
}

/** How one client differs from the others. Keys that mean the same everywhere are in ForeignEntry. */
export interface Dialect {
  readonly title: string;
  /** Where the client keeps its servers. */
  readonly container: Path;
  readonly syntax: Syntax;
  /** The file holds other settings too, so its root is never a map of servers. */
  readonly hasOtherSettings?: true;
  /** How it refers to one of its own variables, if it can. */
  readonly reference?: (name: string) => string;
  /** Which of its own variables it gives a local server, unless a setting says `FewVariables`. */
  readonly passesEnvironment?: true | "no-secrets";
  /** Whether it merges entries of one name across files, so that an entry may be partial. */
  readonly mergesEntries?: true;
  /** Where a sign-in returns to, for an entry that has a registered client and names no address. */
  readonly signInReturn?: (
    url: string,
    port: number | undefined,
    document: ConfigDocument,
  ) => { readonly redirectUri: string; readonly callbackPort?: number };
  /** The variables that it passes to a headers helper. */
  readonly helperVariables?: (name: string, url: string) => Readonly<Record<string, string>>;
  /** What `timeout` bounds, and its unit. */
  readonly timeout?: {
    readonly key: "connectTimeoutMs" | "callTimeoutMs";
    readonly unitMs: number;
  };
  /** The transport of a `url` with no type. By default HTTP, then SSE. */
  readonly untypedUrl?: "http" | "sse";
  /** Its type `http` falls back to SSE. */
  readonly httpFallsBack?: true;
  readonly settings?: SettingsReader;
  /** What the client keeps where belay cannot read it. */
  readonly unseen?: string;
  /** The entry that starts belay. By default `command`, `args` and `env`. */
  readonly pointer?: (launch: Launch) => JsonObject;
  /** The entry of a remote server, if it can have that one. By default `type`, `url` and `headers`. */
  readonly remote?: (remote: Remote) => JsonObject | undefined;
}
