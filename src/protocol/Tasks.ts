import { isObject, type JsonObject } from "./Json.ts";
import { metaOf } from "./Modern.ts";

// Two protocols share these names: the Tasks extension, and the tasks of revision 2025-11-25.

export const GET_TASK = "tasks/get";
export const CANCEL_TASK = "tasks/cancel";
/** Only the extension has these. */
export const UPDATE_TASK = "tasks/update";
export const TASK_CHANGED = "notifications/tasks";
/** Only revision 2025-11-25 has these. */
export const TASK_RESULT = "tasks/result";
export const LIST_TASKS = "tasks/list";
export const RELATED_TASK = "io.modelcontextprotocol/related-task";

/** Tells a call's caller that the call has become slow enough to be a task. It never reaches a client. */
export const TASK_NEWS = "belay/task";

export interface TaskNews {
  readonly statusMessage?: string | undefined;
  readonly pollIntervalMs?: number | undefined;
  readonly ttlMs?: number | undefined;
  readonly capability?: string | undefined;
  /** The server's id. A task that has one goes on when its call ends, until it is cancelled by this id. */
  readonly taskId?: string | undefined;
}

export const withoutRelatedTask = (holder: JsonObject): JsonObject => {
  if (!isObject(holder._meta) || !(RELATED_TASK in holder._meta)) return holder;
  const { [RELATED_TASK]: _related, ...meta } = metaOf(holder);
  const { _meta, ...rest } = holder;
  return Object.keys(meta).length === 0 ? rest : { ...rest, _meta: meta };
};
