import * as Effect from "effect/Effect";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { Control, ControlAnswers } from "../../../protocol/Reports.ts";
import { internalError, type RpcError } from "../../../protocol/Transport.ts";
import { mergeActivity } from "../../operations/control/Merging.ts";
import type { Member } from "./Leases.ts";

type Watched = ControlAnswers["watch"];

export type AskControl = (
  node: string,
  method: string,
  params: JsonObject,
) => Effect.Effect<{ readonly answer?: unknown; readonly error?: string } | undefined>;

/** Another node's report, with `@address` after each name. Its process ids would be taken for this machine's. */
const seenFromAfar = (report: Partial<Watched>, { address }: Member): Partial<Watched> => {
  const at = (name: string): string => `${name}@${address}`;
  // For one session, `calls` is a count.
  const { servers, sessions, calls } = report;
  return {
    ...report,
    ...(servers && {
      servers: servers.map((server) => ({
        ...server,
        id: at(server.id),
        pids: [],
        sessions: server.sessions.map(at),
      })),
    }),
    ...(sessions && {
      sessions: sessions.map((session) => ({ ...session, name: at(session.name) })),
    }),
    ...(Array.isArray(calls) && {
      calls: calls.map((call) => ({ ...call, id: at(call.id), session: at(call.session) })),
    }),
  };
};

/** Shows every node's sessions and servers to the commands and the dashboard, and steers each where it is. */
export const clusterControl = (
  own: Control<RpcError>,
  others: () => ReadonlyArray<Member>,
  ask: AskControl,
): Control<RpcError> => {
  // A node that does not answer is left out.
  const gather = Effect.fnUntraced(function* (method: "report" | "watch") {
    const mine = (yield* own(method)) as Watched;
    const theirs = yield* Effect.forEach(
      others(),
      (other) =>
        Effect.map(ask(other.id, method, {}), (reply) =>
          reply?.answer ? (seenFromAfar(reply.answer, other) as Watched) : [],
        ),
      { concurrency: "unbounded" },
    );
    const all = [mine, ...theirs.flat()];
    return {
      ...mine,
      ...(method === "watch" && mergeActivity(all)),
      servers: [
        ...mine.servers,
        ...theirs.flat().flatMap(({ servers }) => servers.filter(({ starts }) => starts > 0)),
      ],
      sessions: all.flatMap(({ sessions }) => sessions),
    };
  });

  const steer = (
    method: keyof ControlAnswers,
    params: JsonObject,
  ): Effect.Effect<unknown, RpcError> => {
    const key = "id" in params ? "id" : "name";
    const named = String(params[key]);
    const holder = others().find(({ address }) => named.endsWith(`@${address}`));
    if (holder === undefined) return own(method, params);
    return Effect.flatMap(
      ask(holder.id, method, { ...params, [key]: named.slice(0, -holder.address.length - 1) }),
      (reply) =>
        reply?.answer
          ? Effect.succeed(seenFromAfar(reply.answer, holder))
          : internalError(reply?.error ?? `The node at ${holder.address} does not answer.`),
    );
  };

  return ((method: keyof ControlAnswers, params: JsonObject = {}) =>
    method === "report" || method === "watch"
      ? gather(method)
      : steer(method, params)) as Control<RpcError>;
};
