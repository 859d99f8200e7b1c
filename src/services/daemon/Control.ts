import * as Effect from "effect/Effect";
import { BUILD, type DaemonReport } from "../../protocol/Daemon.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { ErrorCode, RpcError } from "../../protocol/Link.ts";
import { nearest } from "../../protocol/Wording.ts";
import { ServerPool } from "../mcp/ServerPool.ts";
import type { SharedServer } from "../mcp/SharedServer.ts";
import { methodNotFound, type RequestHandler } from "../rpc/Incoming.ts";
import { Runtime } from "../runtime/Runtime.ts";
import type { Leases } from "./Leases.ts";

const notFound = (
  kind: string,
  wanted: unknown,
  known: ReadonlyArray<string>,
): Effect.Effect<never, RpcError> => {
  const near = nearest(String(wanted), known);
  const listing = known.length === 0 ? "" : ` It has: ${known.slice(0, 20).join(", ")}.`;
  const message = `The daemon has no ${kind} "${String(wanted)}".${near === undefined ? listing : ` Did you mean "${near}"?`}`;
  return Effect.fail(new RpcError({ code: ErrorCode.invalidParams, message }));
};

const failed = ({ message }: { readonly message: string }): RpcError =>
  new RpcError({ code: ErrorCode.internal, message });

/** Answers the commands that look at the daemon and steer it. */
export const answerControl = Effect.fnUntraced(function* (
  leases: Leases,
  keeping: { readonly isKept: () => boolean; readonly keep: () => void },
): Effect.fn.Return<RequestHandler, never, Runtime | ServerPool> {
  const runtime = yield* Runtime;
  const pool = yield* ServerPool;

  /** Several projects may each have a server of one name. Those in the asker's folder are meant. */
  const serversNamed = ({
    name,
    cwd,
  }: JsonObject): Effect.Effect<ReadonlyArray<SharedServer>, RpcError> => {
    const named = pool.held().filter(({ audience }) => audience.names.includes(name as string));
    const here = named.filter((server) => server.report().cwd === cwd);
    if (named.length > 0) return Effect.succeed(here.length > 0 ? here : named);
    return notFound("server", name, [
      ...new Set(pool.held().flatMap(({ audience }) => audience.names)),
    ]);
  };

  const inSession = (
    { name }: JsonObject,
    act: (session: string) => Effect.Effect<void, RpcError>,
  ): Effect.Effect<object, RpcError> => {
    const session = leases.report().find((report) => report.name === name);
    return session === undefined
      ? notFound(
          "session",
          name,
          leases.report().map((report) => report.name),
        )
      : Effect.as(act(session.name), session);
  };

  const report = (): DaemonReport => ({
    pid: process.pid,
    version: BUILD,
    isKept: keeping.isKept(),
    servers: pool.held().map((server) => server.report()),
    sessions: leases.report(),
  });

  return (method, params) => {
    switch (method) {
      case "report":
        return Effect.sync(report);
      case "keep":
        return Effect.andThen(Effect.sync(keeping.keep), Effect.sync(report));
      case "logs":
        return Effect.map(serversNamed(params), (servers) => ({
          logs: servers.map((server) => ({ cwd: server.report().cwd, text: server.log() })),
        }));
      case "restart":
        return Effect.flatMap(serversNamed(params), (servers) =>
          Effect.mapBoth(
            Effect.forEach(servers, ({ restart }) => restart, { concurrency: "unbounded" }),
            {
              onFailure: failed,
              onSuccess: () => ({ servers: servers.map((server) => server.report()) }),
            },
          ),
        );
      case "abort":
        return inSession(params, runtime.abortSession);
      case "release":
        return inSession(params, (session) => Effect.mapError(leases.release(session), failed));
      default:
        return Effect.fail(methodNotFound(method));
    }
  };
});
