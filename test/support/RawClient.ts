import { createInterface } from "node:readline";

/** An MCP client with no manners, over a child's stdio. Every line that it reads has to be JSON. */
export class RawClient {
  /** Whatever was not the answer to a `request`. */
  others = [];
  lastId = 0;
  #waiting = new Map();

  constructor(child) {
    this.child = child;
    this.lines = createInterface({ input: child.stdout }).on("line", (line) => {
      // A child that the test has killed may have been in the middle of a line.
      if (child.killed && child.stdout.readableEnded) return;
      const message = JSON.parse(line);
      const resolve = message.method === undefined && this.#waiting.get(message.id);
      if (!resolve) return this.others.push(message);
      this.#waiting.delete(message.id);
      resolve(message);
    });
  }

  send(message) {
    this.child.stdin.write(
      `${typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message })}\n`,
    );
  }

  request(method, params) {
    return new Promise((resolve) => {
      this.#waiting.set(++this.lastId, resolve);
      this.send({ id: this.lastId, method, params });
    });
  }

  async call(name, args = {}, _meta = undefined) {
    const { result, error } = await this.request("tools/call", { name, arguments: args, _meta });
    return {
      ...result,
      error,
      text: result?.content?.[0]?.text,
      outcome: result?._meta?.["belay/outcome"],
    };
  }

  async toolNames() {
    return (await this.request("tools/list")).result.tools.map(({ name }) => name);
  }

  notifications(method) {
    return this.others.filter((message) => message.method === `notifications/${method}`);
  }
}
