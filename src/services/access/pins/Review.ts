import * as fs from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { describeFileError, namesIn } from "../../../native/files/Files.ts";
import { holdLock } from "../../../native/files/TicketLock.ts";
import { digestOf, type Pin, unapproved, type Wording } from "./Pin.ts";
import { pinsFolder, PinStore, PinsUnusable, readPinFile } from "./PinStore.ts";

/** A belay that still sees the change notes it again. */
const WAITS_FOR_MS = 7 * 24 * 3600 * 1000;

/** A wording that waits for the user. */
export interface Change {
  readonly server: string;
  /** Null for the server's instructions. */
  readonly tool: string | null;
  /** Where a local server was running. */
  readonly folder: string | null;
  /** Null for what is new. */
  readonly before: Wording["fields"] | null;
  readonly after: Wording["fields"];
}

export interface Review {
  readonly approved: ReadonlyArray<Change>;
  readonly waiting: ReadonlyArray<Change>;
  readonly problems: ReadonlyArray<PinsUnusable>;
}

/** Which of a server's tools are meant. Null is its instructions. */
export type Choice = (server: string, tool: string | null) => boolean;

/** By server, what running belays have noted. */
const readWaiting = (stateFolder: string): Map<string, Array<Pin>> => {
  const folder = pinsFolder(stateFolder);
  const byServer = new Map<string, Array<Pin>>();
  for (const name of namesIn(folder).filter((each) => each.endsWith(".waiting.json"))) {
    const path = join(folder, name);
    const file = Result.getOrUndefined(readPinFile(path));
    if (file === undefined) continue;
    const notedMs = fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - notedMs > WAITS_FOR_MS) Result.try(() => fs.rmSync(path));
    else byServer.set(file.server, [...(byServer.get(file.server) ?? []), ...file.pins]);
  }
  return byServer;
};

const isSameSpot = (one: Pin, other: Pin): boolean =>
  one.tool === other.tool && one.place === other.place;

/** One for each wording, however many places have seen it. */
const asChanges = (
  server: string,
  news: ReadonlyArray<Pin>,
  pins: ReadonlyArray<Pin>,
): Array<Change> =>
  Array.from(new Map(news.map((pin) => [digestOf(pin), pin])).values(), (pin) => {
    const old =
      pins.find((each) => isSameSpot(each, pin)) ?? pins.findLast(({ tool }) => tool === pin.tool);
    return {
      server,
      tool: pin.tool,
      folder: pin.folder,
      before: old?.fields ?? null,
      after: pin.fields,
    };
  });

const reviewServer = (
  store: PinStore,
  noted: ReadonlyArray<Pin>,
  choice: Choice | undefined,
): Result.Result<Omit<Review, "problems">, PinsUnusable> =>
  Result.gen(function* () {
    const { server } = store;
    const old = yield* store.approved();
    // With its pins deleted, the next sight of it is a first one.
    if (old === undefined) return { approved: [], waiting: [] };
    const isMeant = ({ tool }: Pin): boolean => choice?.(server, tool) ?? true;
    const shown = Result.getOrUndefined(readPinFile(store.shownPath))?.pins ?? [];
    const granted = choice === undefined ? [] : unapproved(shown.filter(isMeant), old);
    const pins = [
      ...old.filter((pin) => !granted.some((each) => isSameSpot(each, pin))),
      ...granted,
    ];
    if (granted.length > 0) yield* store.write(store.approvedPath, pins);
    const waiting = unapproved(noted.filter(isMeant), pins);
    yield* store.write(store.shownPath, [...shown.filter((pin) => !isMeant(pin)), ...waiting]);
    return { approved: asChanges(server, granted, old), waiting: asChanges(server, waiting, pins) };
  });

/** The names that can be approved now. It records nothing as shown. */
export const namesWaiting = (stateFolder: string): ReadonlyArray<string> =>
  [...readWaiting(stateFolder)].flatMap(([server, pins]) => [
    server,
    ...pins.flatMap(({ tool }) => (tool === null ? [] : `${server}.${tool}`)),
  ]);

/**
 * Approves what `choice` names, in the wording that the last review gave as `waiting`, and in no other.
 * The caller has to show what this one gives as `waiting`: all of it, or what is left of the choice.
 */
export const review = Effect.fnUntraced(function* (stateFolder: string, choice?: Choice) {
  const found = {
    approved: [] as Array<Change>,
    waiting: [] as Array<Change>,
    problems: [] as Array<PinsUnusable>,
  };
  const noted = readWaiting(stateFolder);
  if (noted.size === 0) return found;
  const folder = pinsFolder(stateFolder);
  yield* Effect.mapError(
    holdLock(join(folder, "lock")),
    ({ cause }) =>
      new PinsUnusable({
        problem: `${folder} cannot be written: ${describeFileError(cause)}`,
        fix: "Make it a folder that you can write to",
      }),
  );
  for (const [server, pins] of noted) {
    if (choice !== undefined && !pins.some(({ tool }) => choice(server, tool))) continue;
    const outcome = reviewServer(new PinStore(stateFolder, server), pins, choice);
    if (Result.isFailure(outcome)) found.problems.push(outcome.failure);
    else {
      found.approved.push(...outcome.success.approved);
      found.waiting.push(...outcome.success.waiting);
    }
  }
  return found satisfies Review;
}, Effect.scoped);
