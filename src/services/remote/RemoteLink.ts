import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Secrets } from "../../native/Tail.ts";
import { type Link, LinkClosed } from "../../protocol/Link.ts";
import type { RemoteAddress } from "../../protocol/RemoteAddress.ts";

export const make = (
  _name: string,
  _address: RemoteAddress,
  _secrets: Secrets,
): Effect.Effect<Link, LinkClosed, Scope.Scope> =>
  Effect.fail(new LinkClosed({ reason: "remote servers are not supported" }));
