import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import x11 from "x11";
import type { Callback, Client, Display, Event, Extensions } from "x11";
import { refused, type WorkerFailure } from "../../../protocol/Worker.ts";
import type { Attempt } from "../Backend.ts";

const MAX_PROPERTY_WORDS = 16_384;

/** A connection to the X server. Whatever was made through it ends with it. */
export interface Server {
  readonly client: Client;
  readonly display: Display;
  readonly root: number;
  readonly ask: <A>(request: (done: Callback<A>) => void) => Attempt<A>;
  readonly extension: <Name extends keyof Extensions>(name: Name) => Attempt<Extensions[Name]>;
  readonly atom: (name: string) => Attempt<number>;
  /** Empty if the window has no such property. */
  readonly property: (window: number, name: string) => Attempt<Buffer>;
  readonly numbers: (window: number, name: string) => Attempt<Array<number>>;
  /** Returns once the server has dealt with all that was sent. */
  readonly sync: Attempt<void>;
  readonly listen: (listener: (event: Event) => void) => Effect.Effect<void, never, Scope.Scope>;
}

const open = (name: string): Attempt<{ client: Client; display: Display }> =>
  Effect.callback((resume) => {
    const fail = (): void =>
      resume(refused(`the X display ${name} cannot be opened: check DISPLAY and XAUTHORITY`));
    try {
      const client = x11.createClient({ display: name, shm: false }, (error, display) => {
        if (error) fail();
        else resume(Effect.succeed({ client, display }));
        return true;
      });
      // This also takes the errors of requests that have no reply, such as to a window that has gone.
      client.on("error", fail);
    } catch {
      fail();
    }
  });

export const connect: Effect.Effect<Server, WorkerFailure, Scope.Scope> = Effect.gen(function* () {
  const name = process.env["DISPLAY"];
  if (!name) return yield* refused("there is no X display: set DISPLAY in belay's environment");
  const { client, display } = yield* Effect.acquireRelease(open(name), (opened) =>
    Effect.sync(() => opened.client.stream?.destroy()),
  );
  const root = display.screen[Number(client.screenNum)]?.root;
  if (root === undefined) return yield* refused(`the X display ${name} has no such screen`);

  const gone = refused("the X display has closed");
  const waiting = new Set<(failure: typeof gone) => void>();
  let isClosed = false;
  client.on("end", () => {
    isClosed = true;
    for (const resume of waiting) resume(gone);
  });

  const ask: Server["ask"] = (request) =>
    Effect.callback((resume) => {
      if (isClosed) return resume(gone);
      waiting.add(resume);
      request((error, value) => {
        waiting.delete(resume);
        resume(
          error
            ? refused(`the X server answered "${error.message}": list the windows again`)
            : Effect.succeed(value),
        );
        return true;
      });
    });

  // The library answers known atoms only on the next turn of the event loop.
  const atoms = new Map<string, number>();
  const atom: Server["atom"] = Effect.fnUntraced(function* (text) {
    const id =
      atoms.get(text) ?? (yield* ask<number>((done) => client.InternAtom(false, text, done)));
    atoms.set(text, id);
    return id;
  });

  const property: Server["property"] = Effect.fnUntraced(function* (window, text) {
    const id = yield* atom(text);
    const { data } = yield* ask<{ data: Buffer }>((done) =>
      client.GetProperty(0, window, id, 0, 0, MAX_PROPERTY_WORDS, done),
    );
    return data;
  });

  return {
    client,
    display,
    root,
    ask,
    atom,
    property,
    numbers: (window, text) =>
      Effect.map(property(window, text), (data) =>
        Array.from({ length: data.length >> 2 }, (_, index) => data.readUInt32LE(index * 4)),
      ),
    extension: <Name extends keyof Extensions>(extension: Name) =>
      ask<Extensions[Name]>((done) => client.require(extension, done)).pipe(
        Effect.mapError(() => refused(`the X server lacks the ${extension} extension`)),
      ),
    sync: Effect.asVoid(ask((done) => client.GetInputFocus(done))),
    listen: (listener) =>
      Effect.acquireRelease(
        Effect.sync(() => client.on("event", listener)),
        () => Effect.sync(() => client.off("event", listener)),
      ),
  };
});
