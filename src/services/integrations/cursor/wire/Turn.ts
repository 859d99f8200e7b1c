import * as Data from "effect/Data";

const MIB = 1024 * 1024;

export const CURSOR_LIMITS = {
  payloadBytes: 16 * MIB,
  argumentBytes: 2 * MIB,
  /** All that a turn keeps: keys and values, open tool calls, and requests that are running. */
  turnBytes: 32 * MIB,
  /** Answers that the server has not read yet. Beyond this, belay waits for it. */
  unreadBytes: 16 * MIB,
  callerTools: 330,
  callerToolBytes: 120_000,
  blobBytes: 16 * MIB,
  allBlobBytes: 64 * MIB,
  blobs: 4096,
};

export const formatBytes = (bytes: number): string => `${bytes / MIB} MiB`;

/** The provider identifiers of the tools that belay runs, and of those that its caller does. */
export const PROVIDER = { belay: "belay", caller: "belay-caller" } as const;

export type FailureReason =
  | "invalid-options"
  | "unreachable"
  | "server"
  | "protocol"
  | "limit"
  | "silent"
  | "closed"
  | "cancelled";

export class TurnFailed extends Data.TaggedError("TurnFailed")<{
  readonly reason: FailureReason;
  readonly message: string;
  /** Whether some of belay's frames never reached the server. */
  readonly isUndelivered?: boolean;
}> {}

export interface Usage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly totalTokens?: number;
  readonly contextTotalTokens?: number;
  readonly cachedInputTokens?: number;
  readonly cacheReadInputTokens?: number;
  readonly cacheCreationInputTokens?: number;
  readonly reasoningOutputTokens?: number;
  /** Whether the figures are estimates, because the server gave none. */
  readonly estimated?: boolean;
}

export type CursorEvent =
  | { readonly type: "text_delta"; readonly text: string }
  | { readonly type: "thinking_delta"; readonly thinking: string }
  | { readonly type: "tool_call_start"; readonly id: string; readonly name: string }
  | { readonly type: "tool_call_delta"; readonly id: string; readonly arguments: string }
  | { readonly type: "tool_call_end"; readonly id: string }
  | { readonly type: "heartbeat" }
  | { readonly type: "done"; readonly usage?: Usage }
  | {
      readonly type: "error";
      readonly reason: FailureReason;
      readonly message: string;
      /** False once the turn has had a local side effect. */
      readonly safeToRetry: boolean;
      readonly usage?: Usage;
    };

/** What a server says, apart from any wire format. */
export type PlainMessage =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "thinking"; readonly thinking: string }
  | { readonly type: "tool_call_start"; readonly id: string; readonly name: string }
  | { readonly type: "tool_call_delta"; readonly id?: string; readonly arguments: string }
  | { readonly type: "tool_call_end"; readonly id?: string }
  | { readonly type: "heartbeat" }
  | { readonly type: "local_side_effect" }
  | { readonly type: "done"; readonly usage?: Usage }
  | {
      readonly type: "error";
      readonly message: string;
      readonly reason?: FailureReason;
      readonly usage?: Usage;
    }
  | { readonly type: "kv_get"; readonly key: string }
  | { readonly type: "kv_set"; readonly key: string; readonly value: Uint8Array }
  | { readonly type: "exec"; readonly execCase: string; readonly requestId: string };

export type PlainReply =
  | { readonly type: "kv_value"; readonly key: string; readonly value?: Uint8Array }
  | { readonly type: "kv_stored"; readonly key: string }
  | {
      readonly type: "exec_result";
      readonly requestId: string;
      readonly ok: boolean;
      readonly message: string;
    };

/** The size charged for each kept entry, so that empty ones cannot pile up either. */
export const ENTRY_BYTES = 128;

export const OVER_BUDGET = `The turn would hold more than its limit of ${formatBytes(CURSOR_LIMITS.turnBytes)}.`;

/** The memory of one turn. */
export class Budget {
  #left = CURSOR_LIMITS.turnBytes;

  /** False, with nothing taken, if that much is not left. */
  take(bytes: number): boolean {
    if (bytes > this.#left) return false;
    this.#left -= bytes;
    return true;
  }

  giveBack(bytes: number): void {
    this.#left += bytes;
  }
}
