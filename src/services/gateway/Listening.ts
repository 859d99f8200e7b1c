import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import { addUntilClosed } from "../../internal/Collections.ts";
import { declares, needsExtension } from "../../protocol/Extensions.ts";
import { isObject, isText, type JsonObject, listOf } from "../../protocol/Json.ts";
import { changeFilter, LIST_KINDS } from "../../protocol/Mcp.ts";
import { ACKNOWLEDGED, META, withMeta } from "../../protocol/Modern.ts";
import { TASK_CHANGED } from "../../protocol/Tasks.ts";
import { invalidParams, type RequestId } from "../../protocol/Transport.ts";
import type { ClientHandle } from "../runtime/ClientHandle.ts";
import type { ClientConnection } from "./ClientConnection.ts";
import { makeAnnouncer, type Subscribe } from "./Subscriptions.ts";
import type { Task, Tasks } from "./Tasks.ts";

const SUBSCRIBING_AT_ONCE = 16;

interface Sources {
  readonly connection: ClientConnection;
  readonly subscribe: Subscribe;
  readonly tasks: Tasks;
}

/** Serves `subscriptions/listen`, until the client cancels it or the conversation ends. */
export const listen = Effect.fnUntraced(function* (
  { connection, subscribe, tasks }: Sources,
  { notifications: wanted }: JsonObject,
  id: RequestId,
  caller: ClientHandle,
) {
  const { resourceSubscriptions, taskIds } = isObject(wanted) ? wanted : ({} as JsonObject);
  const [uris, ids] = [resourceSubscriptions ?? [], taskIds ?? []];
  if (!isObject(wanted) || !listOf(isText)(uris) || !listOf(isText)(ids))
    return yield* invalidParams(
      '"notifications" must be an object, and its "resourceSubscriptions" and "taskIds" lists of strings.',
    );
  if (taskIds !== undefined && !declares(caller.capabilities, "tasks"))
    return yield* needsExtension("tasks");
  const tagged = (params: object = {}): JsonObject => withMeta(params, { [META.subscription]: id });
  const notify = (method: string, params: object | undefined): void =>
    connection.notify(method, tagged(params), id);
  const announcer = makeAnnouncer(connection.drained, notify);

  const kinds = LIST_KINDS.filter((kind) => wanted[changeFilter(kind)] === true);
  yield* connection.view.watchLists((kind) => kinds.includes(kind) && announcer.listChanged(kind));

  // It begins with the state as it is, which may have changed since the client last looked.
  const announceTask = Effect.fnUntraced(function* (task: Task) {
    const hasChanged = Latch.makeUnsafe(true);
    yield* addUntilClosed(task.held.listeners, () => hasChanged.openUnsafe());
    while (true) {
      yield* Effect.andThen(hasChanged.await, connection.drained);
      hasChanged.closeUnsafe();
      notify(TASK_CHANGED, tasks.describe(task));
      if (task.held.isOver) return;
    }
  });

  const serve = Effect.gen(function* () {
    const held = yield* Effect.filter(
      new Set(uris as Array<string>),
      (uri) => Effect.isSuccess(subscribe(uri, announcer.resourceUpdated)),
      { concurrency: SUBSCRIBING_AT_ONCE },
    );
    const watched = (yield* Effect.forEach(new Set(ids as Array<string>), (taskId) =>
      Effect.orElseSucceed(tasks.find(taskId, caller), () => []),
    )).flat();
    const notifications = {
      ...Object.fromEntries(kinds.map((kind) => [changeFilter(kind), true])),
      ...(held.length > 0 && { resourceSubscriptions: held }),
      ...(watched.length > 0 && { taskIds: watched.map((task) => task.id) }),
    };
    notify(ACKNOWLEDGED, { notifications });
    for (const task of watched) yield* Effect.forkScoped(announceTask(task));
    return yield* announcer.run;
  });
  yield* Effect.raceFirst(serve, connection.ending);
  return tagged();
}, Effect.scoped);
