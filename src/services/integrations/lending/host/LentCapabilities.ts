import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Result from "effect/Result";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { stringifyJson } from "../../../../protocol/json/JsonText.ts";
import { jsonBytes } from "../../../../protocol/Json.ts";
import { limitsWith, type LimitValues } from "../../../../protocol/Limits.ts";
import type { Tool } from "../../../../protocol/Mcp.ts";
import { sanitize } from "../../../../protocol/WireNames.ts";
import { unavailableServer } from "../../../capabilities/mcp/McpProvider.ts";
import type { Settings } from "../../../views/ConfiguredView.ts";
import type { ReloadingView } from "../../../views/ReloadingView.ts";
import { asNamePart, quoted } from "../wire/Dialect.ts";
import type { Principal } from "./Lender.ts";
import { LENDER_GONE, type LenderRegistry } from "./LenderRegistry.ts";
import { keyOf, lentCapability, offeredBy, type Source, toolsOf } from "./LentCapability.ts";

export interface LentCapabilities {
  /** Applies an edit to the configuration, and keeps the lent capabilities. */
  readonly apply: (edited: Settings) => Effect.Effect<void>;
  /** Updates the view from the registry. A capability that was `withdrawn` on purpose frees its name. */
  readonly refresh: (withdrawn?: ReadonlyArray<Source>) => Effect.Effect<void>;
  /** What was renamed or left out. */
  readonly notesFor: (principal: Principal) => ReadonlyArray<string>;
}

const MOST_NOTES = 64;

const prefixesOf = ({ servers }: Settings): Map<string, string> =>
  new Map(
    Array.from(servers, ([name, server]) => {
      const entry = Result.getOrUndefined(server);
      const { toolPrefix } = (entry && "builtIn" in entry ? entry.options : entry) ?? {};
      return [name, sanitize(toolPrefix ?? `${name}__`)];
    }),
  );

const limitPassedBy = (tools: ReadonlyArray<Tool>, limits: LimitValues): string | false =>
  (tools.length > limits.toolsPerServer && "toolsPerServer") ||
  (jsonBytes(tools) > limits.catalogBytes && "catalogBytes");

/** Gives what lenders offer a place in a view, under names that take nothing from anyone else. */
export const make = Effect.fnUntraced(function* (
  view: ReloadingView,
  initial: Settings,
  registry: LenderRegistry,
): Effect.fn.Return<LentCapabilities, never, Scope.Scope> {
  const oneAtATime = Semaphore.makeUnsafe(1).withPermits(1);
  let settings = initial;
  let applied = { settings, essence: "[]" };
  /** Each source's name. It is kept while the lender is away, so that no other can take it. */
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
    const taken = [...all.filter(Boolean), ...bare.map(({ name }) => sanitize(name))];
    return (name: string): boolean =>
      prefixes.has(name) ||
      taken.some((other) => other.startsWith(`${name}__`)) ||
      all.some((prefix) => prefix !== "" && `${name}__`.startsWith(prefix));
  });

  const place = (
    isConfigured: (name: string) => boolean,
    withdrawn: ReadonlyArray<Source>,
  ): void => {
    const limits = limitsWith(settings.limits);
    const room = Math.max(0, limits.servers - settings.servers.size);
    const present = new Map<string, Source>();
    for (const { principal, offered } of registry.all)
      for (const serverId of offered.keys())
        present.set(keyOf({ principal, serverId }), { principal, serverId });
    const said: Array<(typeof notes)[number]> = [];
    const note = ({ principal, serverId }: Source, what: string): void => {
      if (said.length < MOST_NOTES)
        said.push({ principal, text: `${quoted(serverId)} of "${principal.name}" ${what}.` });
    };

    const next = new Map([...placed].filter(([, { name }]) => !isConfigured(name)).slice(0, room));
    for (const key of withdrawn.map(keyOf)) if (!present.has(key)) next.delete(key);

    /** Admits a source, or says why not. */
    const admit = (key: string, source: Source): string | undefined => {
      const others = [...next].filter(([other]) => other !== key);
      // Only a name of its own that is out of use makes room, or it could push another's out and take it.
      const spare = others.find(
        ([other, { principal }]) => principal.key === source.principal.key && !present.has(other),
      );
      if (others.length >= room && spare === undefined) return 'it passes "servers"';
      const passed = limitPassedBy(toolsOf(offeredBy(registry, source)), limits);
      if (passed !== false) return `it passes "${passed}"`;
      const name =
        next.get(key)?.name ??
        [source.serverId, `${source.principal.name}-${source.serverId}`]
          .map(asNamePart)
          .find((free) => !isConfigured(free) && others.every(([, other]) => other.name !== free));
      if (name === undefined) return "its name is taken";
      if (others.length >= room && spare !== undefined) next.delete(spare[0]);
      next.set(key, { ...source, name });
      return undefined;
    };
    for (const [key, source] of present) {
      const why = admit(key, source);
      if (why === undefined) continue;
      next.delete(key);
      note(source, `is left out: ${why}`);
    }
    for (const source of next.values())
      if (source.name !== source.serverId) note(source, `is offered as "${source.name}"`);
    placed = next;
    notes = said;
  };

  const refresh = Effect.fnUntraced(function* (withdrawn: ReadonlyArray<Source> = []) {
    const before = new Set(notes.map(({ text }) => text));
    if (placed.size + registry.all.length > 0) place(yield* configuredNames, withdrawn);
    for (const { text } of notes) if (!before.has(text)) yield* Effect.logWarning(text);
    const sources = Array.from(placed.values(), (source) => ({
      source,
      offered: offeredBy(registry, source),
    }));
    const essence = stringifyJson(
      sources.map(({ source, offered }) => [source, toolsOf(offered), offered[0]?.lender.dialect]),
    );
    if (essence === applied.essence && settings === applied.settings) return;
    applied = { settings, essence };
    const lent = sources.map(({ source, offered }) =>
      offered.length === 0
        ? unavailableServer(source.name, LENDER_GONE)
        : lentCapability(source.name, source, registry),
    );
    yield* view.apply({ ...settings, lent });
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
