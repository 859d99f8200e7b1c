import { RELAY_METHODS } from "../../protocol/Daemon.ts";
import { isObject, type JsonObject } from "../../protocol/Json.ts";
import { CANCELLED } from "../../protocol/Mcp.ts";
import { ACKNOWLEDGED, LISTEN, META, metaOf } from "../../protocol/Modern.ts";
import { asSentence } from "../../protocol/Wording.ts";

const REPLAYED = `${RELAY_METHODS}replayed `;

const describe = ({ method, params }: JsonObject): string =>
  method === "resources/subscribe" && isObject(params)
    ? `subscription to ${JSON.stringify(params.uri)}`
    : `request ${JSON.stringify(method)}`;

/** What a client and a daemon have going between them, which the next daemon has to be told. */
export class Standing {
  readonly #settings = new Map<unknown, JsonObject>();
  readonly #subscriptions = new Map<unknown, JsonObject>();
  readonly #listens = new Map<unknown, { request: JsonObject; isAcknowledged: boolean }>();
  /** The daemon's requests that the client has yet to answer. */
  readonly #questions = new Set<unknown>();
  readonly #maxSubscriptions: number;
  readonly #warn: (message: string) => void;

  constructor(maxSubscriptions: number, warn: (message: string) => void) {
    this.#maxSubscriptions = maxSubscriptions;
    this.#warn = warn;
  }

  get isListening(): boolean {
    return this.#subscriptions.size + this.#listens.size > 0;
  }

  fromClient(message: JsonObject): void {
    const { id, method } = message;
    const params = isObject(message.params) ? message.params : {};
    if (method === undefined) this.#questions.delete(id);
    else if (method === "initialize" || method === "logging/setLevel")
      this.#settings.set(method, message);
    else if (method === "resources/unsubscribe") this.#subscriptions.delete(params.uri);
    else if (method === "resources/subscribe" && this.#subscriptions.size < this.#maxSubscriptions)
      this.#subscriptions.set(params.uri, message);
    else if (method === LISTEN && id !== undefined)
      this.#listens.set(id, { request: message, isAcknowledged: false });
    else if (method === CANCELLED) this.#listens.delete(params.requestId);
  }

  /** False if it only answers a replay, and so is not for the client. */
  fromDaemon({ id, method, params, error }: JsonObject): boolean {
    if (method === undefined) {
      if (typeof id === "string" && id.startsWith(REPLAYED)) {
        if (isObject(error))
          this.#warn(
            `The daemon has been restarted, and the client's ${id.slice(REPLAYED.length)} could not be renewed: ${asSentence(String(error.message))} The client has to ask again.`,
          );
        return false;
      }
      this.#listens.delete(id);
      for (const [uri, request] of error === undefined ? [] : this.#subscriptions)
        if (request.id === id) this.#subscriptions.delete(uri);
    } else if (id !== undefined) this.#questions.add(id);
    else if (method === CANCELLED) this.#questions.delete((params as JsonObject).requestId);
    const listen = method === ACKNOWLEDGED && this.#listens.get(metaOf(params)[META.subscription]);
    if (!listen) return true;
    const isRepeat = listen.isAcknowledged;
    listen.isAcknowledged = true;
    return !isRepeat;
  }

  /** For the client, once the daemon that asked has gone. */
  withdrawQuestions(): ReadonlyArray<JsonObject> {
    const withdrawals = Array.from(this.#questions, (requestId) => ({
      jsonrpc: "2.0",
      method: CANCELLED,
      params: { requestId, reason: "belay's daemon has ended" },
    }));
    this.#questions.clear();
    return withdrawals;
  }

  /** For a new daemon, before anything else. */
  replay(): ReadonlyArray<JsonObject> {
    return [
      ...[...this.#settings.values(), ...this.#subscriptions.values()].map((request) => ({
        ...request,
        id: REPLAYED + describe(request),
      })),
      ...Array.from(this.#listens.values(), ({ request }) => request),
    ];
  }
}
