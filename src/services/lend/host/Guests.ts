import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { jsonBytes } from "../../../protocol/Json.ts";
import { asNamePart, quoted } from "../../../protocol/lending/Dialect.ts";
import { type LimitValues, limitsWith } from "../../../protocol/Limits.ts";
import type { Tool } from "../../../protocol/Mcp.ts";
import type { Settings } from "../../configured/ConfiguredView.ts";
import type { LiveView } from "../../configured/LiveView.ts";
import { unavailableServer } from "../../mcp/McpServer.ts";
import { LENDER_GONE } from "./Bindings.ts";
import type { Principal } from "./Lender.ts";
import { lentCapability, offeredBy, type Source, toolsOf } from "./LentCapability.ts";
import type { Roster } from "./Roster.ts";

export interface Guests {
  /** Applies an edit to the configuration, and keeps the lent capabilities. */
  readonly apply: (edited: Settings) => Effect.Effect<void>;
  /** Brings the view up to date with the roster. What `withdrawer` no longer offers is forgotten. */
  readonly refresh: (withdrawer?: Principal) => Effect.Effect<void>;
  /** What was renamed or left out. */
  readonly notesFor: (principal: Principal) => ReadonlyArray<string>;
}

const keyOf = ({ principal, serverId }: Source): string => `${principal.key} ${serverId}`;

const asWire = (text: string): string => text.replace(/[^A-Za-z0-9_-]/g, "_");

const prefixesOf = ({ servers }: Settings): Map<string, string> =>
  new Map(
    Array.from(servers, ([name, server]) => {
      const entry = Result.getOrUndefined(server);
      const { toolPrefix } = (entry && "builtIn" in entry ? entry.options : entry) ?? {};
      return [name, asWire(toolPrefix ?? `${name}__`)];
    }),
  );

const limitPassedBy = (tools: ReadonlyArray<Tool>, limits: LimitValues): string | false =>
  (tools.length > limits.toolsPerServer && "toolsPerServer") ||
  (jsonBytes(tools) > limits.catalogBytes && "catalogBytes");

/** Gives what lenders offer a place in a view, under names that take nothing from anyone else. */
export const make = Effect.fnUntraced(function* (
  view: LiveView,
  initial: Settings,
  roster: Roster,
): Effect.fn.Return<Guests, never, Scope.Scope> {
  const oneAtATime = Semaphore.makeUnsafe(1).withPermits(1);
  let settings = initial;
  let applied = { settings, essence: "[]" };
  /** A name stays with its source while the lender is away, so that no other can step into it. */
  let placed = new Map<string, Source & { readonly name: string }>();
  let notes: ReadonlyArray<{ readonly principal: Principal; readonly text: string }> = [];

  /** Tells whether a name, or any tool's name under it, could be a configured capability's. */
  const configuredNames = Effect.gen(function* () {
    const prefixes = prefixesOf(settings);
    const all = [...prefixes.values()];
    // With no prefix, only a capability's list can tell.
    const listed = all.includes("")
      ? yield* Effect.orElseSucceed(view.list("tools"), () => [])
      : [];
    const bare = listed.filter(({ capability }) => prefixes.get(capability) === "");
    const taken = [...all.filter(Boolean), ...bare.map(({ name }) => asWire(name))];
    return (name: string): boolean =>
      prefixes.has(name) ||
      taken.some((other) => other.startsWith(`${name}__`)) ||
      all.some((prefix) => prefix !== "" && `${name}__`.startsWith(prefix));
  });

  const place = (isConfigured: (name: string) => boolean, withdrawer?: Principal): void => {
    const limits = limitsWith(settings.limits);
    const present = new Map<string, Source>();
    for (const { principal, manifest } of roster.all)
      for (const { serverId } of manifest?.offers.flatMap(({ tools }) => tools) ?? [])
        present.set(keyOf({ principal, serverId }), { principal, serverId });
    const said: Array<(typeof notes)[number]> = [];
    const note = ({ principal, serverId }: Source, what: string): void =>
      void said.push({ principal, text: `${quoted(serverId)} of "${principal.name}" ${what}.` });

    const next = new Map(
      [...placed].filter(
        ([key, { name, principal }]) =>
          !isConfigured(name) && (present.has(key) || principal.key !== withdrawer?.key),
      ),
    );
    const room = Math.max(0, limits.servers - settings.servers.size);
    // Beyond the room there is, the work would be for nothing.
    for (const [key, source] of [...present].slice(0, 2 * limits.servers)) {
      const passed = limitPassedBy(toolsOf(offeredBy(roster, source)), limits);
      const taken = new Set(Array.from(next.values(), ({ name }) => name));
      const name =
        next.get(key)?.name ??
        [source.serverId, `${source.principal.name}-${source.serverId}`]
          .map(asNamePart)
          .find((wanted) => !isConfigured(wanted) && !taken.has(wanted));
      if (passed === false && name !== undefined) next.set(key, { ...source, name });
      else {
        next.delete(key);
        note(source, `is left out: ${passed ? `it passes "${passed}"` : "its name is taken"}`);
      }
    }
    // Those that are away make room first, and then the latest to come.
    const leavers = [...next].filter(([key]) => !present.has(key));
    const stayers = [...next].filter(([key]) => present.has(key)).toReversed();
    for (const [key, source] of [...leavers, ...stayers].slice(0, Math.max(0, next.size - room))) {
      next.delete(key);
      if (present.has(key)) note(source, 'is left out: it passes "servers"');
    }
    for (const source of next.values())
      if (source.name !== source.serverId) note(source, `is offered as "${source.name}"`);
    placed = next;
    notes = said;
  };

  const refresh = Effect.fnUntraced(function* (withdrawer?: Principal) {
    const before = new Set(notes.map(({ text }) => text));
    if (placed.size + roster.all.length > 0) place(yield* configuredNames, withdrawer);
    for (const { text } of notes) if (!before.has(text)) yield* Effect.logWarning(text);
    const sources = Array.from(placed.values(), (source) => ({
      source,
      offered: offeredBy(roster, source),
    }));
    const essence = JSON.stringify(
      sources.map(({ source, offered }) => [source, toolsOf(offered), offered[0]?.lender.dialect]),
    );
    if (essence === applied.essence && settings === applied.settings) return;
    applied = { settings, essence };
    const guests = sources.map(({ source, offered }) =>
      offered.length === 0
        ? unavailableServer(source.name, LENDER_GONE)
        : lentCapability(source.name, source, roster),
    );
    yield* view.apply({ ...settings, guests });
  }, oneAtATime);

  const hasChanged = Latch.makeUnsafe(false);
  yield* view.watchLists((kind) => kind === "tools" && placed.size > 0 && hasChanged.openUnsafe());
  yield* hasChanged.await.pipe(
    Effect.andThen(hasChanged.close),
    Effect.andThen(refresh()),
    Effect.forever,
    Effect.forkScoped,
  );

  return {
    refresh,
    apply: (edited) =>
      Effect.andThen(oneAtATime(Effect.sync(() => (settings = edited))), refresh()),
    notesFor: ({ key }) =>
      notes.flatMap(({ principal, text }) => (principal.key === key ? text : [])),
  };
});
