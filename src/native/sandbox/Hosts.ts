import { isIPv4 } from "node:net";

const WEB_PORTS = [80, 443];
const HOST = /^(\*|(?:\*\.)?(?:[\w-]{1,63}\.){0,100}[\w-]{1,63})(?::([1-9]\d{0,4}))?$/;

/** An item of a sandbox's `network`. */
export interface AllowedHost {
  /** A name, an address, `*.domain` or `*`. */
  readonly pattern: string;
  readonly ports: ReadonlyArray<number>;
}

export const isLoopbackName = (host: string): boolean =>
  host === "localhost" || (isIPv4(host) && host.startsWith("127."));

export const parseHost = (text: string): AllowedHost | undefined => {
  const [, pattern, port] = HOST.exec(text.toLowerCase()) ?? [];
  if (pattern === undefined || Number(port) > 65_535) return undefined;
  // Nothing else in a sandbox's own network could have that address.
  if (isIPv4(pattern) && !isLoopbackName(pattern)) return undefined;
  return { pattern, ports: port === undefined ? WEB_PORTS : [Number(port)] };
};

export const HOST_FORMS =
  'a host is a name such as "api.example.com", "*.example.com" or "localhost:5432", with no scheme or path. Only loopback can be given as an address';

const sameLoopback = (host: string): string => (host === "localhost" ? "127.0.0.1" : host);

/** The items that cover a host. No wildcard covers this machine. */
export const covering = (
  allowed: ReadonlyArray<AllowedHost>,
  host: string,
): ReadonlyArray<AllowedHost> =>
  allowed.filter(({ pattern }) =>
    pattern.startsWith("*")
      ? !isLoopbackName(host) && host.endsWith(pattern.slice(1))
      : sameLoopback(pattern) === sameLoopback(host),
  );

export const describeHost = (host: string, port: number | undefined): string =>
  port === undefined || WEB_PORTS.includes(port) ? host : `${host}:${port}`;
