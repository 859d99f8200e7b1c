import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { Timing } from "../../actor/Timing.ts";
import { ClientWarning } from "../../native/ClientWarning.ts";
import { redact } from "../../native/KnownSecrets.ts";
import type { StreamLink } from "../../native/StreamLink.ts";
import { EDITED, type Hello, WARNING } from "../../protocol/Daemon.ts";
import { limitPassed } from "../../protocol/Errors.ts";
import { isObject } from "../../protocol/Json.ts";
import { Limits, limitsWith } from "../../protocol/Limits.ts";
import type { Frame } from "../../protocol/Link.ts";
import { openConfigured } from "../configured/ConfiguredView.ts";
import { openLive } from "../configured/LiveView.ts";
import * as Gateway from "../gateway/Gateway.ts";
import { Runtime } from "../runtime/Runtime.ts";
import { unpackSettings } from "./Handover.ts";
import type { Leases } from "./Leases.ts";
import { serveCommand } from "./RemoteView.ts";

/** Serves a client that has come to use tools, with its own configuration, folder and environment. */
export const serveVisitor = Effect.fnUntraced(function* (
  link: StreamLink,
  hello: Extract<Hello, { readonly session: string }>,
  leases: Leases,
  welcome: () => void,
) {
  const runtime = yield* Runtime;
  const timing = yield* Timing;
  const { session: sessionId } = hello;
  const { client } = hello;
  const { cwd, place, edition, variant } = client;
  const config = unpackSettings(client.settings);
  const limits = limitsWith(config.limits);
  if (!leases.has(sessionId) && leases.count() >= limits.sessions)
    return link.write({ refusal: limitPassed("sessions", limits).message });

  const lease =
    hello.intent === "command" ? timing.commandLease : hello.isNamed ? timing.lease : Duration.zero;
  const tenant = { session: sessionId, cwd, place, edition, variant, lease };
  welcome();
  if (hello.intent === "command") {
    const warnings = new Set<string>();
    const view = yield* leases
      .attach(tenant, openConfigured(config, client))
      .pipe(Effect.provideService(ClientWarning, (message) => warnings.add(redact(message))));
    return yield* serveCommand(link, view, { sessionId, cwd }, warnings);
  }

  const warn = (message: string): unknown =>
    link.isCongested() ||
    link.write({ jsonrpc: "2.0", method: WARNING, params: { message: redact(message) } });
  const view = yield* leases
    .attach(tenant, openLive(config, client, warn))
    .pipe(Effect.provideService(ClientWarning, warn));

  const applyEdit = (frame: Frame): Effect.Effect<void> =>
    frame._tag === "Message" && isObject(frame.value) && frame.value.method === EDITED
      ? view.apply(unpackSettings(frame.value.params))
      : Effect.void;
  const read = Effect.tap(link.read, (frames) =>
    Effect.forEach(frames, applyEdit, { discard: true }),
  );
  // A named session may have other connections, whose calls are none of this one's business.
  const abort = hello.isNamed ? Effect.void : runtime.abortSession(sessionId);
  yield* Gateway.serve(
    { ...link, read },
    { view, sessionId, cwd, abort, isResumed: hello.isResumed },
  ).pipe(Effect.provideService(Limits, limits));
}, Effect.scoped);
