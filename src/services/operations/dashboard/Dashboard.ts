import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { sha256 } from "../../../internal/Digest.ts";
import { redact, redactJson } from "../../../native/KnownSecrets.ts";
import { Limits } from "../../../protocol/Limits.ts";
import { newSecret, type Tokens } from "../../access/Tokens.ts";
import {
  authenticate,
  bearerOf,
  bears,
  reject,
  type Rejection,
} from "../../gateway/http/Authentication.ts";
import type { Route } from "../../gateway/http/Listener.ts";
import { readJson } from "../../gateway/http/RequestBody.ts";
import { sendJson, whenClosed } from "../../gateway/http/SseWriter.ts";
import { makeApi } from "./Api.ts";
import type { Source } from "./Source.ts";

const TICKET_LIFETIME_MS = 60_000;

/** Who may use a dashboard: any admin token, and one of its own that ends with its process. */
export class Admission {
  readonly token = newSecret();
  readonly #tokens: Tokens;
  /** Each ticket's expiry, by its hash. */
  readonly #tickets = new Map<string, number>();

  constructor(tokens: Tokens) {
    this.#tokens = tokens;
  }

  refusal(headers: IncomingHttpHeaders): Rejection | undefined {
    if (bears(headers, this.token)) return undefined;
    const admin = authenticate(headers, this.#tokens, "admin");
    return Result.isFailure(admin) ? admin.failure : undefined;
  }

  /** Issues a short-lived, single-use ticket for the token, since other users can read a browser's command line. */
  issueTicket(): string {
    const ticket = randomBytes(24).toString("base64url");
    this.#tickets.set(sha256(ticket), Date.now() + TICKET_LIFETIME_MS);
    return ticket;
  }

  spendTicket(headers: IncomingHttpHeaders): boolean {
    const key = sha256(bearerOf(headers) ?? "");
    const expiresAtMs = this.#tickets.get(key) ?? 0;
    this.#tickets.delete(key);
    return Date.now() < expiresAtMs;
  }
}

const API = "/api/";
const METRICS = "/metrics";

/** Fields that are not redacted: a password such as "postgres" would hide the names that the page acts by. */
const LISTED_NAMES = new Map([
  [`${API}state`, ["names"]],
  [`${API}calls`, ["tool"]],
  [`${API}tools`, ["capability", "name"]],
]);

/** The page's static files. They hold nothing of the user's, so they need no token. */
const FILES = new Map([
  ["", { name: "index.html", type: "text/html; charset=utf-8" }],
  ["/script.js", { name: "script.js", type: "text/javascript; charset=utf-8" }],
  ["/style.css", { name: "style.css", type: "text/css; charset=utf-8" }],
  ["/icon.svg", { name: "icon.svg", type: "image/svg+xml" }],
]);

// The browser itself then refuses anything from outside, any text as markup, and any frame around the page.
const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const sendFile = (
  response: ServerResponse,
  method: string | undefined,
  path: string,
): Effect.Effect<void, Rejection> => {
  const file = method === "GET" || method === "HEAD" ? FILES.get(path) : undefined;
  if (file === undefined)
    return reject(404, "The dashboard is at /, and with serve --http MCP is at /mcp.");
  return Effect.map(
    Effect.promise(() => readFile(new URL(file.name, import.meta.resolve("#dashboard")))),
    (content) =>
      void response
        .writeHead(200, {
          "content-type": file.type,
          "content-security-policy": CONTENT_POLICY,
          "referrer-policy": "no-referrer",
        })
        .end(content),
  );
};

const sendMetrics = Effect.fnUntraced(function* (response: ServerResponse, source: Source) {
  const answer = yield* Effect.mapError(source.control("metrics"), ({ message }) =>
    reject(503, redact(message)),
  );
  if (answer === undefined) return yield* reject(503, "The daemon is not running.");
  response
    .writeHead(200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" })
    .end(answer.text);
});

export interface Dashboard {
  readonly route: Route;
  readonly admission: Admission;
}

export const makeDashboard = Effect.fnUntraced(function* (
  source: Source,
  tokens: Tokens,
): Effect.fn.Return<Dashboard> {
  const limits = yield* Limits;
  const api = yield* makeApi(source);
  const admission = new Admission(tokens);

  const route: Route = Effect.fnUntraced(function* (request, response, path) {
    const { method, headers } = request;
    if (!path.startsWith(API) && path !== METRICS) return yield* sendFile(response, method, path);
    if (path === `${API}enter` && admission.spendTicket(headers))
      return sendJson(response, 200, { token: admission.token });
    const refusal = admission.refusal(headers);
    if (refusal !== undefined) return yield* refusal;
    if (path === METRICS) return yield* sendMetrics(response, source);
    const verb = api.get(path.slice(API.length));
    if (verb === undefined || method !== "POST")
      return yield* reject(404, "The dashboard has no such request.");
    const { value } = yield* readJson(request, limits);
    const answer = yield* Effect.mapError(verb(value, whenClosed(response)), ({ message }) =>
      reject(400, redact(message)),
    );
    sendJson(response, 200, redactJson(answer, LISTED_NAMES.get(path)) as object);
  });

  return { route, admission };
});
