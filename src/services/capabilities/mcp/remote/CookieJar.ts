import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Cookies from "effect/http/Cookies";
import { keepNewest } from "../../../../internal/Collections.ts";
import type { Send } from "./Http.ts";

const MOST_COOKIES = 64;
const LONGEST_COOKIE = 4096;

interface Kept {
  readonly name: string;
  readonly pair: string;
  readonly path: string;
  readonly endsAtMs: number;
}

const isWithin = ({ pathname }: URL, path: string): boolean =>
  `${pathname}/`.startsWith(path.endsWith("/") ? path : `${path}/`);

/**
 * One connection's cookies, in memory, by which a load balancer keeps a session on its node.
 * A connection speaks to one origin, so their domains do not matter.
 */
export class CookieJar {
  readonly #kept = new Map<string, Kept>();

  clear(): void {
    this.#kept.clear();
  }

  /** Sends the cookies with each request, and keeps those of each reply. */
  readonly around =
    (send: Send): Send =>
    (request) => {
      const cookie = this.#headerFor(request.url, request.headers.cookie);
      return Effect.map(
        send(cookie ? { ...request, headers: { ...request.headers, cookie } } : request),
        (reply) => {
          for (const line of reply.headers["set-cookie"] ?? []) this.#keep(line);
          return reply;
        },
      );
    };

  /** The `Cookie` header. A cookie set by the server replaces a configured one of the same name. */
  #headerFor(url: URL, configured = ""): string {
    if (this.#kept.size === 0) return configured;
    const own = [...this.#kept.values()].filter(
      ({ path, endsAtMs }) => endsAtMs > Date.now() && isWithin(url, path),
    );
    const others = configured
      .split(/;\s*/)
      .filter((pair) => pair !== "" && !own.some(({ name }) => pair.startsWith(`${name}=`)));
    return [...others, ...own.map(({ pair }) => pair)].join("; ");
  }

  #keep(line: string): void {
    const [cookie] = Object.values(Cookies.fromSetCookie(line).cookies);
    if (cookie === undefined || cookie.valueEncoded.length > LONGEST_COOKIE) return;
    const { name, valueEncoded, options: { path = "/", maxAge, expires } = {} } = cookie;
    const endsAtMs =
      maxAge === undefined
        ? (expires?.getTime() ?? Infinity)
        : Date.now() + Duration.toMillis(maxAge);
    const key = `${name} ${path}`;
    this.#kept.delete(key);
    this.#kept.set(key, { name, pair: `${name}=${valueEncoded}`, path, endsAtMs });
    keepNewest(this.#kept, MOST_COOKIES);
  }
}
