import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const requestFor = ({ number, server, habit }, id, more) => ({
  id,
  method: "tools/call",
  params: {
    name: `${server}__${habit === "denied" ? habit : "work"}`,
    arguments: { number: habit === "invalid" ? `${number}th` : number, habit, ...more },
    ...(habit === "progress" && { _meta: { progressToken: id } }),
  },
});

/** A client of `belay serve`. All count their ids from 1, so that a misrouted answer finds a taker. */
export class StdioSession {
  isGone = false;
  #book;
  #child;
  #calls = new Map();
  #lastId = 0;

  constructor(site, book) {
    this.#book = book;
    this.#child = site.spawn(["serve"]);
    this.name = `stdio-${this.#child.pid}`;
    this.ready = new Promise((resolve) => {
      createInterface({ input: this.#child.stdout }).on("line", (line) => {
        if (this.isGone) return;
        const message = JSON.parse(line);
        if (message.id !== 0) return this.#hear(message);
        this.#write({ method: "notifications/initialized" });
        resolve();
      });
      void this.#child.ended.then(() => {
        if (!this.isGone) book.strays.push(`${this.name} ended: ${this.#child.errorText}`);
        this.#forsake("unanswered");
        resolve();
      });
    });
    const params = { protocolVersion: "2025-11-25", capabilities: {} };
    this.#write({ id: 0, method: "initialize", params });
  }

  send(call, more) {
    call.id = ++this.#lastId;
    this.#calls.set(call.id, call);
    this.#write(requestFor(call, call.id, more));
    if (this.isGone) call.close("abandoned");
  }

  cancel(call) {
    this.#write({ method: "notifications/cancelled", params: { requestId: call.id } });
    call.close("cancelled");
  }

  /** Gives the number of calls that were in flight. */
  vanish(how) {
    if (how === "SIGKILL") this.#child.kill(how);
    else for (const pipe of [this.#child.stdin, this.#child.stdout]) pipe.destroy();
    return this.#forsake("abandoned");
  }

  leave() {
    this.isGone = true;
    this.#child.stdin.end();
  }

  #forsake(end) {
    this.isGone = true;
    const open = [...this.#calls.values()].filter((call) => call.end === undefined);
    for (const call of open) call.close(end);
    return open.length;
  }

  #write(message) {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #hear(message) {
    const { id, method, params } = message;
    if (method?.endsWith("/list_changed")) return;
    const call = this.#calls.get(id ?? params?.progressToken);
    if (call !== undefined && method === undefined) this.#book.answer(call, message);
    else if (call === undefined || call.isAnswered || params.message !== String(call.number))
      this.#book.stray(call, message);
  }
}

/** A client of `belay serve --http`, which cancels a call by dropping its request. */
export class HttpSession {
  isGone = false;
  #book;
  #url;
  #options;
  #requests = new Map();
  #lastId = 0;

  constructor(site, book, url, name) {
    this.#book = book;
    this.#url = url;
    this.#options = {
      agent: new Agent({ keepAlive: true, timeout: 2000 }),
      method: "POST",
      headers: {
        authorization: `Bearer ${site.token}`,
        "belay-session": name,
        "content-type": "application/json",
      },
    };
  }

  send(call, more) {
    const fail = () => call.close("unanswered");
    const sent = request(this.#url, this.#options, (reply) =>
      text(reply).then((body) => this.#book.answer(call, JSON.parse(body)), fail),
    );
    this.#requests.set(call, sent);
    sent.on("error", fail).on("close", () => this.#requests.delete(call));
    sent.end(JSON.stringify({ jsonrpc: "2.0", ...requestFor(call, ++this.#lastId, more) }));
  }

  cancel(call) {
    call.close("cancelled");
    this.#requests.get(call)?.destroy();
  }

  leave() {
    this.isGone = true;
    this.#options.agent.destroy();
  }
}
