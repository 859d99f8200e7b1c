// What a script's thread and belay say to each other. Arguments and results travel as JSON text.

export const SCRIPT_LIMITS = {
  /** Of computing. Waiting for tools does not count. */
  busyMs: 10_000,
  memoryBytes: 256 * 1024 * 1024,
  /** Of what it returns and logs, together. */
  outputCharacters: 256 * 1024,
  /** Of the pictures and sounds that it returns, as base64. */
  mediaCharacters: 32 * 1024 * 1024,
  calls: 10_000,
  /** Further calls wait their turn, within the script's own memory. */
  callsAtOnce: 32,
  /** In one process. Further scripts wait their turn. */
  scriptsAtOnce: 16,
  /** So that one session's waiting scripts do not take every turn. */
  scriptsPerSession: 4,
};

export interface Media {
  readonly type: "image" | "audio";
  readonly mimeType: string;
  readonly data: string;
}

export type FromScript =
  | {
      readonly _tag: "Call";
      readonly id: number;
      /** Empty for a tool that is called by the name that clients see. */
      readonly server: string;
      readonly tool: string;
      readonly args: string;
    }
  | { readonly _tag: "Log"; readonly text: string }
  /** It has thrown, and only waits for its open calls. */
  | { readonly _tag: "Failing" }
  | { readonly _tag: "Returned"; readonly text: string; readonly media: ReadonlyArray<Media> }
  | { readonly _tag: "Failed"; readonly reason: string };

/** The outcome of a call: `{result}`, or `{error}` with the fields of what the script throws. */
export interface ToScript {
  readonly id: number;
  readonly json: string;
}
