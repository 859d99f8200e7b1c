import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { jsonBytes } from "../../protocol/Json.ts";
import {
  type ArgsOf,
  type Identity,
  MAX_REPLY_BYTES,
  type Operation,
  OPERATIONS,
  refused,
  type ResultOf,
  type Tree,
  type Window,
  WORKER_MS,
} from "../../protocol/Worker.ts";
import type { Attempt } from "./Backend.ts";
import { beginAction, giveBack, restore } from "./Focus.ts";
import { checkStop, type Job, within } from "./Job.ts";
import { launch } from "./Launching.ts";
import { revisionOf } from "./Programs.ts";
import { input, release } from "./RealInput.ts";
import { findWindow, sortWindows } from "./Windows.ts";

type Handler<Name extends Operation> = (job: Job, args: ArgsOf<Name>) => Attempt<ResultOf<Name>>;

const timed =
  <Args, Result>(handler: (job: Job, args: Args) => Attempt<Result>) =>
  (job: Job, args: Args): Attempt<Result> =>
    Effect.suspend(() => handler(job, args)).pipe(within(job, WORKER_MS.action));

/** Cuts a tree to fit a reply. Elements follow their parents, so any prefix is a valid tree. */
const fitted = (tree: Tree): Tree => {
  let room = MAX_REPLY_BYTES - 1024;
  const end = tree.elements.findIndex((element) => (room -= jsonBytes(element) + 1) < 0);
  return end === -1 ? tree : { elements: tree.elements.slice(0, end), isComplete: false };
};

const inBackground = Effect.fnUntraced(function* (
  job: Job,
  identity: Identity,
  act: (window: Window) => Attempt<void>,
) {
  const endMs = performance.now() + WORKER_MS.action + WORKER_MS.cleanUp - job.startUpMs;
  const action = yield* Effect.gen(function* () {
    yield* checkStop(job);
    const window = yield* findWindow(job, identity);
    const begun = yield* beginAction(job);
    yield* checkStop(job);
    job.maySend = true;
    yield* act(window);
    return begun;
  }).pipe(within(job, WORKER_MS.action));
  const foreground = yield* giveBack(job, action, { pids: [identity.pid], hasToken: false, endMs });
  return { foreground, userWindowId: action.userWindowId };
});

const HANDLERS: { readonly [Name in Operation]: Handler<Name> } = {
  windows: timed((job) =>
    Effect.map(sortWindows(job), ({ allowed, excluded }) => ({
      windows: allowed,
      showsExcluded: excluded.some(({ isAway }) => !isAway),
    })),
  ),
  tree: timed((job, { window, withBounds }) =>
    findWindow(job, window).pipe(
      Effect.flatMap((found) => job.backend.tree(found, withBounds)),
      Effect.map(fitted),
    ),
  ),
  capture: timed((job, { window }) =>
    window === undefined
      ? Effect.flatMap(sortWindows(job), ({ excluded }) => job.backend.captureScreen(excluded))
      : Effect.flatMap(findWindow(job, window), job.backend.capture),
  ),
  perform: (job, { window, handle, technique }) =>
    inBackground(job, window, (found) => job.backend.perform(found, handle, technique)),
  input,
  restore: (job, args) => Effect.map(restore(job, args), (foreground) => ({ foreground })),
  pointer: timed((job) => job.backend.pointer),
  release: timed((job) => Effect.as(release(job), {})),
  close: (job, { window }) => inBackground(job, window, job.backend.close),
  launch,
  revision: timed((job, { window }) =>
    findWindow(job, window).pipe(
      Effect.flatMap(({ pid }) => revisionOf(pid)),
      Effect.map((revision) => ({ revision })),
    ),
  ),
};

export const decode = <A>(schema: Schema.Decoder<A>, request: unknown): Attempt<A> =>
  Schema.decodeUnknownEffect(schema)(request).pipe(
    Effect.mapError(({ message }) =>
      refused(`the request is malformed: ${message.replaceAll(/\s+/g, " ")}`),
    ),
  );

const ARGUMENTS: { readonly [Name in Operation]: { readonly args: Schema.Decoder<ArgsOf<Name>> } } =
  OPERATIONS;

type Prepared = (job: Job) => Attempt<object>;

const bind = <Name extends Operation>(name: Name, request: unknown): Attempt<Prepared> =>
  Effect.map(decode(ARGUMENTS[name].args, request), (args) => (job) => HANDLERS[name](job, args));

const isOperation = (name: string): name is Operation => Object.hasOwn(OPERATIONS, name);

/** Decodes a request's arguments, and returns the function that runs it. */
export const prepare = (operation: string, request: unknown): Attempt<Prepared> =>
  isOperation(operation)
    ? bind(operation, request)
    : refused(`there is no operation ${JSON.stringify(operation)}`);
