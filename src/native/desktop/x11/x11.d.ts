// The package has no types. These are the parts that belay uses.
declare module "x11" {
  /** Returning true marks an error as handled. */
  export type Callback<A> = (error: Error | null | undefined, value: A) => boolean;

  export interface Event {
    readonly name?: string;
    readonly wid?: number;
    /** The key or button of a raw input event. */
    readonly detail?: number;
    /** The area of an Expose event. */
    readonly x?: number;
    readonly y?: number;
    readonly width?: number;
    readonly height?: number;
    /** The drawable of a DamageNotify event. */
    readonly drawable?: number;
    readonly area?: { x: number; y: number; w: number; h: number };
    /** The data of a ClientMessage event. */
    readonly data?: ReadonlyArray<number>;
  }

  export interface Geometry {
    readonly width: number;
    readonly height: number;
    readonly borderWidth: number;
  }

  export interface Image {
    readonly depth: number;
    readonly data: Buffer;
  }

  export interface Extensions {
    composite: {
      RedirectWindow(window: number, update: number): void;
      NameWindowPixmap(window: number, pixmap: number): void;
    };
    damage: {
      Create(damage: number, drawable: number, level: number): void;
    };
    res: {
      QueryClientIds(
        specs: Array<{ client: number; mask: number }>,
        done: Callback<Array<{ value: Array<number> }>>,
      ): void;
    };
    "screen-saver": {
      QueryInfo(drawable: number, done: Callback<{ idle: number }>): void;
    };
    xinput: {
      XISelectEvents(window: number, masks: { deviceId: number; mask: Array<string> }): void;
    };
    xkb: {
      readonly majorOpcode: number;
      readonly UseCoreKbd: number;
      GetState(device: number, done: Callback<{ lockedGroup: number; lockedMods: number }>): void;
      LatchLockState(
        device: number,
        whichLocks: number,
        locks: number,
        setsLockedGroup: boolean,
        lockedGroup: number,
        whichLatches: number,
        latches: number,
        setsLatchedGroup: boolean,
        latchedGroup: number,
      ): void;
    };
    xtest: {
      FakeInput(type: number, detail: number, at: number, root: number, x: number, y: number): void;
    };
  }

  export interface Client {
    readonly screenNum: number | string;
    readonly stream?: { destroy(): void };
    on(name: "event", listener: (event: Event) => void): void;
    on(name: "error" | "end", listener: () => void): void;
    off(name: "event", listener: (event: Event) => void): void;
    require<Name extends keyof Extensions>(name: Name, done: Callback<Extensions[Name]>): void;
    /** How the package's own extensions send a request. */
    seq_num: number;
    readonly replies: Record<number, [((reply: Buffer) => Buffer) | undefined, Callback<Buffer>]>;
    readonly pack_stream: { put(bytes: Buffer): void; submit(hasReply: boolean): void };
    AllocID(): number;
    InternAtom(onlyIfExists: boolean, name: string, done: Callback<number>): void;
    GetProperty(
      remove: number,
      window: number,
      name: number,
      type: number,
      offset: number,
      words: number,
      done: Callback<{ type: number; data: Buffer }>,
    ): void;
    ChangeProperty(
      mode: number,
      window: number,
      name: number,
      type: number,
      bits: number,
      data: Array<number>,
    ): void;
    ChangeWindowAttributes(window: number, values: { eventMask: number }): void;
    GetGeometry(drawable: number, done: Callback<Geometry>): void;
    GetWindowAttributes(
      window: number,
      done: Callback<{ mapState: number; overrideRedirect: number; klass: number }>,
    ): void;

    QueryTree(window: number, done: Callback<{ parent: number; children: Array<number> }>): void;
    TranslateCoordinates(
      from: number,
      to: number,
      x: number,
      y: number,
      done: Callback<{ child: number; destX: number; destY: number }>,
    ): void;
    GetImage(
      format: number,
      drawable: number,
      x: number,
      y: number,
      width: number,
      height: number,
      planes: number,
      done: Callback<Image>,
    ): void;
    SendClientMessage(
      to: number,
      window: number,
      type: number,
      bits: number,
      data: Array<number>,
      mask?: number,
    ): void;
    GetInputFocus(done: Callback<{ focus: number }>): void;
    QueryPointer(
      window: number,
      done: Callback<{ rootX: number; rootY: number; keyMask: number }>,
    ): void;
    QueryKeymap(done: Callback<Buffer>): void;
    GetKeyboardMapping(first: number, count: number, done: Callback<Array<Array<number>>>): void;
    ChangeKeyboardMapping(first: number, perKeycode: number, keysyms: Array<number>): void;
  }

  export interface Display {
    readonly screen: ReadonlyArray<{ readonly root: number }>;
    readonly min_keycode: number;
    readonly max_keycode: number;
    readonly resource_mask: number;
  }

  const x11: {
    createClient(options: { display: string; shm: false }, done: Callback<Display>): Client;
    readonly keySyms: Record<string, { code: number; description: string | null } | undefined>;
  };

  export default x11;
}
