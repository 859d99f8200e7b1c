import type { BrowserContext, ConnectOverCDPTransport, Page } from "playwright-core";
import type { Message } from "./Pipe.ts";

interface Target {
  readonly targetId: string;
  readonly type: string;
  readonly title: string;
  readonly url: string;
  readonly openerId?: string;
}

/** The first id of belay's own requests, above any that Playwright uses. */
const FIRST_OWN_ID = 2 ** 30;

const handleOf = ({ targetId }: Target): string => `t${targetId.slice(0, 8).toLowerCase()}`;

/**
 * Stands between Playwright and the user's browser. Playwright would attach to every tab, run scripts
 * in it and answer its dialogs. Here it learns only of those that the agent opens or names, and of their pop-ups.
 */
export class UserTabs {
  static readonly of = new WeakMap<BrowserContext, UserTabs>();
  readonly transport: ConnectOverCDPTransport;
  readonly #send: (message: Message) => void;
  readonly #targets = new Map<string, Target>();
  readonly #attached = new Set<string>();
  readonly #opened = new Set<string>();
  readonly #replies = new Map<number, (reply: Message) => void>();
  readonly #pages = new Map<string, Page>();
  #lastId = FIRST_OWN_ID;

  constructor(send: (message: Message) => void, close: () => void) {
    this.#send = send;
    this.transport = { close, send: (message) => this.#pass(message as Message) };
  }

  /** Takes what the browser has sent. */
  receive(message: Message): void {
    const { id = -1, sessionId, method, params = {} } = message;
    const own = this.#replies.get(id);
    if (this.#replies.delete(id)) return own?.(message);
    const target = params.targetInfo as Target | undefined;
    if (sessionId === undefined && method === "Target.targetDestroyed")
      this.#targets.delete(String(params.targetId));
    if (sessionId === undefined && target?.type === "page") {
      this.#targets.set(target.targetId, target);
      const opener = method === "Target.targetCreated" ? (target.openerId ?? "") : "";
      if (this.#opened.has(opener)) this.#opened.add(target.targetId);
      if (this.#attached.has(opener)) void this.#attach(target.targetId);
    }
    this.transport.onmessage?.(message);
  }

  /** The web pages that the user has open, and the agent has not named. */
  others(): ReadonlyArray<{ readonly id: string; readonly title: string; readonly url: string }> {
    return [...this.#targets.values()]
      .filter(({ targetId, url }) => !this.#attached.has(targetId) && /^https?:/.test(url))
      .map((target) => ({ ...target, id: handleOf(target) }));
  }

  async attach(context: BrowserContext, handle: string): Promise<Page | undefined> {
    const known = this.#pages.get(handle);
    if (known !== undefined) return known.isClosed() ? undefined : known;
    const target = [...this.#targets.values()].find((each) => handleOf(each) === handle);
    if (target === undefined || !this.others().some(({ id }) => id === handle)) return undefined;
    const isIt = async (page: Page): Promise<boolean> => {
      const session = await context.newCDPSession(page);
      const { targetInfo } = await session
        .send("Target.getTargetInfo")
        .finally(() => session.detach());
      return targetInfo.targetId === target.targetId;
    };
    const [page] = await Promise.all([
      context.waitForEvent("page", isIt),
      this.#attach(target.targetId),
    ]);
    this.#pages.set(handle, page);
    return page;
  }

  /** Disconnects. The user's own tabs stay open. */
  async closeOpened(): Promise<void> {
    await Promise.all(
      Array.from(this.#opened, (targetId) => this.#ask("Target.closeTarget", { targetId })),
    );
  }

  #ask(method: string, params: Message["params"] & {}): Promise<Message> {
    const id = ++this.#lastId;
    return new Promise((resolve) => {
      this.#replies.set(id, resolve);
      this.#send({ id, method, params });
    });
  }

  #attach(targetId: string): Promise<Message> {
    this.#attached.add(targetId);
    return this.#ask("Target.attachToTarget", { targetId, flatten: true });
  }

  #pass(message: Message): void {
    const { id = 0, sessionId, method, params } = message;
    if (sessionId === undefined && method === "Target.setAutoAttach")
      return this.#send({ id, method: "Target.setDiscoverTargets", params: { discover: true } });
    if (sessionId !== undefined || method !== "Target.createTarget") return this.#send(message);
    // In a window of its own it runs at full speed, and takes nothing from the tab that the user is in.
    void this.#ask(method, { ...params, newWindow: true, background: true }).then(async (reply) => {
      const targetId = reply.result?.targetId;
      if (typeof targetId === "string") await (this.#opened.add(targetId), this.#attach(targetId));
      this.transport.onmessage?.({ ...reply, id });
    });
  }
}
