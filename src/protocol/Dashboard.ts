import type { HeldReport } from "./Approvals.ts";
import type { Delivery } from "./Errors.ts";
import type { JsonObject } from "./Json.ts";
import type { ControlAnswers, ServerReport } from "./Reports.ts";

// Between the dashboard's page and its routes, which are always of one build.

export interface Branch extends Omit<ServerReport, "id" | "kind"> {
  /** Null where there is nothing to steer: it has never been opened, or runs elsewhere. */
  readonly id: string | null;
  /** As in a `ServerReport`, or `lent`. */
  readonly kind: string;
  readonly processes: ReadonlyArray<{ readonly pid: number; readonly memoryBytes: number | null }>;
}

export interface DashboardState {
  readonly host: "daemon" | "http";
  /** Null while no belay is running. */
  readonly runtime: Omit<ControlAnswers["watch"], "servers"> | null;
  /** What is wrong with the configuration's files. */
  readonly faults: ReadonlyArray<string>;
  /** Whether there is a journal. Without one, only the calls that running belays remember are shown. */
  readonly hasJournal: boolean;
  readonly branches: ReadonlyArray<Branch>;
  readonly held: ReadonlyArray<HeldReport>;
  /** The emergency stop. */
  readonly isStopped: boolean;
  readonly nowMs: number;
}

export interface ToolReport {
  readonly capability: string;
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JsonObject;
}

export interface PlaygroundReport {
  readonly delivery: Delivery;
  readonly result: {
    readonly content: ReadonlyArray<JsonObject>;
    readonly structuredContent?: unknown;
    readonly isError?: boolean | undefined;
  };
}
