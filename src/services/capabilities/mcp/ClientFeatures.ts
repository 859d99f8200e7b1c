import { carried, EXTENSIONS } from "../../../protocol/Extensions.ts";
import type { JsonObject } from "../../../protocol/Json.ts";
import type { Revision } from "../../../protocol/Mcp.ts";
import type { Declaration } from "../../../protocol/Modern.ts";
import { CLIENT_FEATURES, type ClientFeature } from "../../../protocol/ServerRequests.ts";
import type { ClientHandle } from "../../runtime/ClientHandle.ts";

/** The revision that belay speaks to a server, and the client features that the server may use. */
export interface ClientFeatures extends Readonly<Record<ClientFeature, boolean>> {
  readonly revision: Revision | undefined;
  readonly isRemote: boolean;
}

/** The client's capabilities that are passed on to the server. */
export const offered = (clientFeatures: ClientFeatures, capabilities: JsonObject): JsonObject => ({
  ...Object.fromEntries(
    CLIENT_FEATURES.filter((feature) => clientFeatures[feature] && capabilities[feature]).map(
      (feature) => [feature, capabilities[feature]],
    ),
  ),
  ...(capabilities.extensions !== undefined && carried({ extensions: capabilities.extensions })),
});

/** A shared server lists its tools once for all clients, some of which may show pages. */
export const FOR_PAGES = {
  extensions: { [EXTENSIONS.apps]: { mimeTypes: ["text/html;profile=mcp-app"] } },
};

/** What belay's own requests to a modern server declare: its lists may depend on it. */
export const declarationFor = (
  clientFeatures: ClientFeatures,
  client: ClientHandle | undefined,
): Declaration => ({
  capabilities: offered(clientFeatures, client?.capabilities ?? {}),
  info: client?.info,
  logLevel: undefined,
});

/** A shared server's `initialize` is for every client, so it declares all that one of them might do. */
export const offeredInAdvance = (clientFeatures: ClientFeatures, revision: Revision): JsonObject =>
  offered(clientFeatures, {
    ...FOR_PAGES,
    roots: { listChanged: true },
    ...(revision >= "2025-11-25"
      ? { elicitation: { form: {}, url: {} }, sampling: { tools: {} } }
      : { elicitation: revision >= "2025-06-18" && {}, sampling: {} }),
  });
