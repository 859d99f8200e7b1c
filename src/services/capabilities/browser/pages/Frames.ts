import { readFileSync } from "node:fs";
import type { Frame, JSHandle, Page } from "playwright-core";
import { type Bounds, type Element, State } from "../../../../protocol/Elements.ts";
import {
  FRAME_MARK,
  type Obstacle,
  type PackedTree,
  type PageAgent,
  type Spot,
  type Wanted,
} from "../../../../protocol/Page.ts";
import type { Tree } from "../../../../protocol/Worker.ts";
import type { PageElement } from "../../steps/Node.ts";
import { withoutPasswords } from "./Activity.ts";

const STATES = new Set<unknown>(State.literals);
const isState = (state: unknown): state is State => STATES.has(state);

const text = (value: unknown): string | undefined =>
  typeof value === "string" ? value : undefined;

/** From a document's own pixels to the page's. `view` is the whole of it, and `frame` where that is drawn. */
const place = (bounds: Bounds, view: Bounds | undefined, frame: Bounds | undefined): Bounds => {
  if (view === undefined || frame === undefined) return bounds;
  const [across, down] = [frame.width / (view.width || 1), frame.height / (view.height || 1)];
  return {
    x: frame.x + bounds.x * across,
    y: frame.y + bounds.y * down,
    width: bounds.width * across,
    height: bounds.height * down,
  };
};

/** Validates the script's answer, since a page can replace the functions that the script uses. */
const unpack = (
  { elements }: PackedTree,
  documentNumber: number,
  baseDepth: number,
  drawnAt: Bounds | undefined,
): Array<PageElement> =>
  elements.map(([id, depth, role, name, rest], index) => ({
    handle: `${documentNumber}:${Number(id)}`,
    depth: baseDepth + (index === 0 ? 0 : Math.max(1, Number(depth) || 0)),
    role: String(role),
    name: String(name),
    states: rest?.states?.filter(isState) ?? [],
    actions: [],
    ...(rest && {
      automationId: text(rest.automationId),
      description: text(rest.description),
      value: index === 0 ? withoutPasswords(String(rest.value)) : text(rest.value),
      css: rest.css?.map(String),
      bounds: rest.bounds && place(rest.bounds, elements[0]?.[4]?.bounds, drawnAt),
    }),
  }));

// This file wraps Playwright, and so speaks in promises.

const MAX_FRAMES = 40;
const MAX_TREE_CHARACTERS = 16 * 1024 * 1024;
/** How long to wait for a cross-site frame, which can hang by itself. The page is then read without it. */
const FRAME_WAIT_MS = 1500;
const DRAWING_MS = 500;
const DRAWN =
  "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done())))";

const IS_IN_FIELD = `(() => {
  let at = document.activeElement;
  while (at?.shadowRoot?.activeElement) at = at.shadowRoot.activeElement;
  return at?.matches(":read-write");
})()`;

let script: string | undefined;
let lastNumber = 0;

const agentScript = (): string =>
  (script ??= `(() => { ${readFileSync(new URL(import.meta.resolve("#page")), "utf8")}\nreturn agent; })()`);

/** One document of one frame. */
interface Document {
  readonly number: number;
  readonly frame: Frame;
  readonly agent: JSHandle<PageAgent>;
  /** The element of the parent's document that holds the frame. */
  owner?: { readonly document: Document; readonly id: number };
}

type Member = Exclude<keyof PageAgent, "element">;

const ask = <Name extends Member>(
  { agent }: Document,
  name: Name,
  argument: Parameters<PageAgent[Name]>[0],
): Promise<ReturnType<PageAgent[Name]>> =>
  agent.evaluate(
    (own, [member, given]) => (own[member as Member] as (given: unknown) => never)(given),
    [name, argument] as [string, unknown],
  );

/** Undefined if it fails or takes longer. */
const within = <A>(work: Promise<A>, ms: number): Promise<A | undefined> =>
  new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, undefined);
    void work.then(resolve, () => resolve(undefined)).finally(() => clearTimeout(timer));
  });

const GONE: Obstacle = { obstacle: "Its page has gone elsewhere", isStale: true };

export const isObstacle = (answer: unknown): answer is Obstacle =>
  typeof answer === "object" && answer !== null && "obstacle" in answer;

/** A page's frames as one tree. */
export class Frames {
  readonly #page: Page;
  readonly #documents = new WeakMap<Frame, Promise<Document>>();
  /** The documents of the last reading. */
  #read = new Map<number, Document>();

  constructor(page: Page) {
    this.#page = page;
  }

  async read(wanted: Wanted): Promise<Tree & Pick<PackedTree, "unready" | "fault">> {
    let unready: PackedTree["unready"];
    let fault: string | undefined;
    const read = new Map<number, Document>();
    let isComplete = true;
    let frameCount = 0;

    const readFrame = async (
      frame: Frame,
      depth: number,
      drawnAt?: Bounds,
      owner?: Document["owner"],
    ): Promise<Array<Element>> => {
      const [document, packed] = await this.#readDocument(frame, wanted);
      if (owner === undefined) unready = packed.unready;
      fault ??= packed.fault && String(packed.fault);
      if (owner !== undefined) document.owner = owner;
      read.set(document.number, document);
      isComplete &&= packed.isComplete === true;
      const elements = unpack(packed, document.number, depth, drawnAt);
      const inner = new Map<Element, Array<Element>>();
      const readChild = async (child: Frame): Promise<true> => {
        const holder = await child.frameElement();
        const id = await ask(document, "idOf", holder).finally(() => holder.dispose());
        const at = elements.find(({ handle }) => handle === `${document.number}:${id}`);
        if (at === undefined) return true;
        if (++frameCount > MAX_FRAMES) throw new RangeError("Too many frames");
        inner.set(at, await readFrame(child, at.depth + 1, at.bounds, { document, id }));
        return true;
      };
      const children = await Promise.all(
        frame.childFrames().map((child) => within(readChild(child), FRAME_WAIT_MS)),
      );
      if (!children.every(Boolean)) isComplete = false;
      return inner.size === 0
        ? elements
        : elements.flatMap((element) => [element, ...(inner.get(element) ?? [])]);
    };

    const elements = await readFrame(this.#page.mainFrame(), 0);
    this.#read = read;
    return { elements, isComplete, unready, fault };
  }

  /** Calls the page script in an element's own frame. */
  async about<Name extends Member>(
    handle: string,
    name: Name,
    argument: (id: number) => Parameters<PageAgent[Name]>[0],
  ): Promise<ReturnType<PageAgent[Name]> | Obstacle> {
    const [document, id] = this.#find(handle);
    return document === undefined ? GONE : ask(document, name, argument(id));
  }

  /** A point of the page `at` which a click reaches this element, or `over` it, where its own controls may be in the way. */
  async aim(handle: string, how: "at" | "over"): Promise<Spot | Obstacle> {
    let spot = await this.about(handle, "aim", (id) => id);
    if (how === "over" && "x" in spot) spot = { x: spot.x, y: spot.y };
    for (
      let owner = this.#find(handle)[0]?.owner;
      owner !== undefined && !isObstacle(spot);
      owner = owner.document.owner
    )
      spot = await ask(owner.document, "lift", { id: owner.id, spot });
    // Input finds another site's frame by where that was last drawn, which a scroll has not changed yet.
    const outer = this.#find(handle)[0]?.owner?.document.frame;
    if (outer !== undefined)
      await within(
        outer.evaluate(DRAWN).catch(() => {}),
        DRAWING_MS,
      );
    return spot;
  }

  /** Whether keys would still go to a field of this element's document. */
  async isInField(handle: string): Promise<boolean> {
    const frame = this.#find(handle)[0]?.frame;
    return (await frame?.evaluate(IS_IN_FIELD)) === true;
  }

  async setFiles(handle: string, paths: ReadonlyArray<string>): Promise<void> {
    const [document, id] = this.#find(handle);
    const field = await document?.agent.evaluateHandle((own, which) => own.element(which), id);
    await field
      ?.asElement()
      ?.setInputFiles([...paths])
      .finally(() => field.dispose());
  }

  async markdown(handle: string): Promise<string> {
    const [document, id] = this.#find(handle);
    if (document === undefined) return "";
    const parts = String(await ask(document, "markdown", id)).split(FRAME_MARK);
    const inFrame = async (ownerId: string): Promise<string> => {
      const inner = [...this.#read.values()].find(
        ({ owner }) => owner?.document === document && owner.id === Number(ownerId),
      );
      return (inner && (await within(this.markdown(`${inner.number}:0`), FRAME_WAIT_MS))) ?? "";
    };
    return (
      await Promise.all(parts.map(async (part, index) => (index % 2 === 0 ? part : inFrame(part))))
    ).join("");
  }

  #find(handle: string): [Document | undefined, number] {
    const [number, id] = handle.split(":").map(Number);
    return [this.#read.get(number ?? 0), id ?? 0];
  }

  /** Runs the page script, and injects it again if that fails, since it ends with its document. */
  async #readDocument(
    frame: Frame,
    wanted: Wanted,
    isRetry = false,
  ): Promise<[Document, PackedTree]> {
    const entering =
      this.#documents.get(frame) ??
      frame
        .evaluateHandle<PageAgent>(agentScript())
        .then((agent) => ({ number: ++lastNumber, frame, agent }));
    this.#documents.set(frame, entering);
    try {
      const document = await entering;
      const json = await ask(document, "read", wanted);
      if (json.length > MAX_TREE_CHARACTERS) throw new RangeError("The page has too much text");
      return [document, JSON.parse(json) as PackedTree];
    } catch (error) {
      if (this.#documents.get(frame) === entering) this.#documents.delete(frame);
      if (isRetry) throw error;
      return this.#readDocument(frame, wanted, true);
    }
  }
}
