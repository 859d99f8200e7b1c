import * as fs from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as DateTime from "effect/DateTime";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../../internal/Digest.ts";
import { asSentence, formatMillis } from "../../../internal/Format.ts";
import { describeFileError, errorCode, isPresent } from "../../../native/files/Files.ts";
import { holdLock } from "../../../native/files/TicketLock.ts";
import { jsonOrNothing } from "../../../protocol/json/JsonText.ts";
import { writeText } from "../../config/TextFile.ts";
import { ancestorsOf, isControl, type Node, type Reading } from "../steps/Node.ts";
import { Postcondition, Selector } from "../steps/Step.ts";

const RECIPE_SCHEMA = 1;

export const RecipeName = Schema.String.check(Schema.isPattern(/^[a-z0-9][a-z0-9-]{0,79}$/));

const Sha256 = Schema.String.check(Schema.isPattern(/^[0-9a-f]{64}$/));

/** One step that was verified in an application, as it is stored. */
export const Recipe = Schema.Struct({
  schema: Schema.Literal(RECIPE_SCHEMA),
  appHash: Sha256,
  name: RecipeName,
  structureHash: Sha256,
  revision: Schema.NullOr(Sha256),
  kind: Schema.Literals(["click", "secondary"]),
  selector: Selector,
  expect: Postcondition,
  action: Schema.optionalKey(Schema.NonEmptyString),
  verifiedAt: Schema.String.check(Schema.isPattern(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/)),
  verifiedCount: Schema.Int.check(Schema.isGreaterThanOrEqualTo(1)),
}).check(
  Schema.makeFilter(
    ({ kind, action }) =>
      (kind === "secondary") === (action !== undefined) ||
      'a "secondary" step needs an "action", and a "click" must not have one',
  ),
);
export type Recipe = typeof Recipe.Type;

export type RecipeDraft = Pick<
  Recipe,
  "name" | "structureHash" | "revision" | "kind" | "selector" | "expect"
> & { readonly action?: string | undefined };

/** Roles whose content is the user's data, which changes from day to day. */
const holdsData = ({ role }: Node): boolean =>
  /^(list|listbox|table|grid|tree|treegrid|combobox|document)$/.test(role);

/** Tells whether a window is built as it was: by roles, ids and the names of controls, without values or titles. */
export const structureHash = ({ front }: Reading): string =>
  sha256(
    JSON.stringify(
      front
        .filter((node) => !ancestorsOf(node).some(holdsData))
        .map((node) => [
          node.depth,
          node.role,
          node.automationId,
          isControl(node) && node.role !== "tab" ? node.name : "",
        ]),
    ),
  );

export class RecipeFailed extends Schema.TaggedError<RecipeFailed>()("RecipeFailed", {
  kind: Schema.Literals(["invalid", "damaged", "later-schema", "busy", "storage"]),
  reason: Schema.String,
}) {
  override get message(): string {
    return asSentence(this.reason);
  }
}

type Attempt<A> = Effect.Effect<A, RecipeFailed>;

interface Listed {
  readonly name: string;
  /** The recipe, or why it cannot be used. */
  readonly recipe: Result.Result<Recipe, RecipeFailed["kind"]>;
}

export interface RecipeStore {
  readonly read: (app: string, name: string) => Attempt<Recipe | undefined>;
  readonly list: (app: string) => Attempt<ReadonlyArray<Listed>>;
  /** Stores a recipe, or adds 1 to the count of an equal one. A damaged or different one is replaced. */
  readonly learn: (app: string, draft: RecipeDraft) => Attempt<Recipe>;
  /** Adds 1, unless the recipe has been forgotten or replaced meanwhile. */
  readonly countRun: (app: string, recipe: Recipe) => Attempt<Recipe | undefined>;
  /** Deletes a recipe. False if there was none. */
  readonly forget: (app: string, name: string) => Attempt<boolean>;
}

const LOCK_WAIT_MS = 10_000;
const LARGEST_BYTES = 256 * 1024;
const UNFINISHED_WRITE = /\.json\.[0-9a-f-]{36}\.tmp$/;

const isName = Schema.is(RecipeName);
const isLater = Schema.is(
  Schema.Struct({ schema: Schema.Finite.check(Schema.isGreaterThan(RECIPE_SCHEMA)) }),
);
const decodeRecipe = Schema.decodeUnknownEffect(Recipe, { onExcessProperty: "error" });

const storageFailed = (problem: string): RecipeFailed =>
  new RecipeFailed({ kind: "storage", reason: `${problem}. Check its permissions and the disk` });

const unusable = (path: string, error: unknown): RecipeFailed =>
  storageFailed(`${path} cannot be used: ${describeFileError(error)}`);

/** Undefined if `path` is not there. */
const ifPresent = <A>(path: string, use: () => A): Attempt<A | undefined> =>
  Effect.catch(Effect.try(use), ({ cause }) =>
    errorCode(cause) === "ENOENT" ? Effect.undefined : unusable(path, cause),
  );

const checkName = (name: string): Attempt<void> => {
  if (isName(name)) return Effect.void;
  const reason = "That is not a recipe's name. Use 1 to 80 of a-z, 0-9 and -, not starting with -";
  return new RecipeFailed({ kind: "invalid", reason });
};

const isSame = (one: Recipe, other: Recipe): boolean => {
  const uncounted = { verifiedAt: "", verifiedCount: 0 };
  return isDeepStrictEqual({ ...one, ...uncounted }, { ...other, ...uncounted });
};

const unlessDamaged = <A>(reading: Attempt<A>): Attempt<A | undefined> =>
  Effect.catchIf(
    reading,
    (error) => error.kind === "damaged",
    () => Effect.undefined,
  );

const now = Effect.map(DateTime.now, DateTime.formatIso);

/** The recipes of every application, shared by all of the user's belay processes. */
export const recipeStore = (stateFolder: string, lockWaitMs = LOCK_WAIT_MS): RecipeStore => {
  const folderOf = (app: string): string => join(stateFolder, "recipes", sha256(app));
  const pathOf = (app: string, name: string): string => join(folderOf(app), `${name}.json`);

  // Writes are atomic, so reading takes no lock.
  const read = Effect.fnUntraced(function* (app: string, name: string) {
    yield* checkName(name);
    const path = pathOf(app, name);
    const text = yield* ifPresent(path, () => {
      const entry = fs.statSync(path);
      return entry.isFile() && entry.size <= LARGEST_BYTES ? fs.readFileSync(path, "utf8") : "";
    });
    if (text === undefined) return undefined;
    const json = jsonOrNothing(text);
    if (isLater(json)) {
      const reason = `The recipe "${name}" was written by a later belay (schema ${json.schema}). Update belay, or use another name`;
      return yield* new RecipeFailed({ kind: "later-schema", reason });
    }
    const recipe = yield* Effect.orElseSucceed(decodeRecipe(json), () => undefined);
    if (recipe?.name === name && recipe.appHash === sha256(app)) return recipe;
    const reason = `The recipe "${name}" is damaged (${path}). Relearn it, or forget it`;
    return yield* new RecipeFailed({ kind: "damaged", reason });
  });

  const filesOf = (app: string): Attempt<ReadonlyArray<string>> =>
    Effect.map(
      ifPresent(folderOf(app), () => fs.readdirSync(folderOf(app))),
      (files) => files ?? [],
    );

  const list = Effect.fnUntraced(function* (app: string) {
    const names = (yield* filesOf(app))
      .filter((file) => file.endsWith(".json"))
      .map((file) => file.slice(0, -".json".length));
    const listed: Array<Listed> = [];
    for (const name of names.filter(isName).toSorted()) {
      const found = yield* Effect.result(read(app, name));
      if (Result.isFailure(found)) listed.push({ name, recipe: Result.fail(found.failure.kind) });
      // One that is not there was forgotten a moment ago.
      else if (found.success !== undefined)
        listed.push({ name, recipe: Result.succeed(found.success) });
    }
    return listed;
  });

  /** Locks an application's recipes until the scope closes. */
  const lock = Effect.fnUntraced(function* (app: string) {
    const tickets = join(folderOf(app), ".lock");
    const held = yield* holdLock(tickets, { waitsForSilent: true }).pipe(
      Effect.mapError(({ cause }) => unusable(tickets, cause)),
      Effect.timeoutOption(lockWaitMs),
    );
    if (Option.isNone(held)) {
      const reason = `Another belay process has kept this application's recipes locked for ${formatMillis(lockWaitMs)}. Try again, or resume or end that process. If there is none, delete ${tickets}`;
      return yield* new RecipeFailed({ kind: "busy", reason });
    }
    // Nobody else is writing, so these are a killed writer's.
    for (const file of (yield* filesOf(app)).filter((entry) => UNFINISHED_WRITE.test(entry)))
      yield* Effect.ignore(Effect.try(() => fs.rmSync(join(folderOf(app), file))));
    return undefined;
  });

  const write = (app: string, recipe: Recipe): Attempt<Recipe> => {
    const text = `${JSON.stringify(recipe, undefined, 2)}\n`;
    if (Buffer.byteLength(text) > LARGEST_BYTES) {
      const reason = "The recipe is too large to keep. Use a shorter selector and postcondition";
      return new RecipeFailed({ kind: "invalid", reason });
    }
    const written = writeText(pathOf(app, recipe.name), { text });
    return Effect.as(Effect.mapError(Effect.fromResult(written), storageFailed), recipe);
  };

  const addOne = (app: string, kept: Recipe): Attempt<Recipe> =>
    Effect.flatMap(now, (verifiedAt) =>
      write(app, { ...kept, verifiedAt, verifiedCount: kept.verifiedCount + 1 }),
    );

  const learn = Effect.fnUntraced(function* (app: string, draft: RecipeDraft) {
    const { name, revision, kind, selector, expect, action } = draft;
    yield* checkName(name);
    const step = {
      name,
      structureHash: draft.structureHash,
      revision,
      kind,
      selector,
      expect,
      action,
    };
    const record = { schema: RECIPE_SCHEMA, appHash: sha256(app), ...step, verifiedAt: yield* now };
    // Judged as it will be read back, which is without the fields that are undefined.
    const stored = jsonOrNothing(JSON.stringify({ ...record, verifiedCount: 1 }));
    const fresh = yield* Effect.mapError(decodeRecipe(stored), ({ message }) => {
      const reason = `The step cannot be kept as a recipe: ${message.replace(/\s+/g, " ")}. Correct it and learn it again`;
      return new RecipeFailed({ kind: "invalid", reason });
    });
    yield* lock(app);
    const kept = yield* unlessDamaged(read(app, name));
    return yield* kept !== undefined && isSame(kept, fresh) ? addOne(app, kept) : write(app, fresh);
  }, Effect.scoped);

  const countRun = Effect.fnUntraced(function* (app: string, recipe: Recipe) {
    yield* lock(app);
    const kept = yield* read(app, recipe.name);
    return kept !== undefined && isSame(kept, recipe) ? yield* addOne(app, kept) : undefined;
  }, Effect.scoped);

  const forget = Effect.fnUntraced(function* (app: string, name: string) {
    yield* checkName(name);
    const path = pathOf(app, name);
    if (!isPresent(path)) return false;
    yield* lock(app);
    // Fails for a record of a later schema, which is not this version's to remove.
    yield* unlessDamaged(read(app, name));
    return (yield* ifPresent(path, () => (fs.unlinkSync(path), true))) ?? false;
  }, Effect.scoped);

  return { read, list, learn, countRun, forget };
};
