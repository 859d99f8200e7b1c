import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { COMMAND_SESSION } from "../../protocol/Daemon.ts";
import { Tools, withTools } from "../Attach.ts";
import { requireServer } from "../Configuration.ts";
import { fromCallError } from "../Exit.ts";
import { outFlag, runtimeFlags, word } from "../Flags.ts";
import { prepareFolder, printBlocks } from "../render/Content.ts";
import { fetchList, listingParameters, warnOfGaps } from "../render/Listing.ts";
import { printJson, printTable, waitingFor } from "../render/Terminal.ts";

export const resources = Command.make("resources", listingParameters, (input) =>
  withTools(
    input,
    Effect.fnUntraced(function* (config) {
      const [fixed, templates] = yield* Effect.all(
        [fetchList(config, "resources", input), fetchList(config, "resourceTemplates", input)],
        { concurrency: 2 },
      );
      yield* warnOfGaps("resources", "resources", input);
      if (input.json) {
        return yield* printJson({
          resources: fixed.map(({ capability, name, definition }) => ({
            ...definition,
            uri: name,
            server: capability,
          })),
          resourceTemplates: templates.map(({ capability, name, definition }) => ({
            ...definition,
            uriTemplate: name,
            server: capability,
          })),
        });
      }
      const rows = [...fixed, ...templates].map(({ capability, name, definition }) => [
        capability,
        name,
        definition.title ?? definition.name,
      ]);
      yield* printTable("SERVER, URI, NAME", rows, "There are no resources.");
    }),
  ),
);

const readParameters = {
  server: word("server", "The server that has the resource"),
  uri: word("uri", "Its URI, as belay resources shows it"),
  out: outFlag,
  ...runtimeFlags,
};

export const read = Command.make("read", readParameters, (input) =>
  withTools(
    input,
    Effect.fnUntraced(function* (config) {
      const { server, uri, out, session, json } = input;
      const view = yield* Tools;
      yield* requireServer(config, server);
      yield* prepareFolder(out, json);
      const result = yield* view
        .readResource({ sessionId: session ?? COMMAND_SESSION, capability: server, uri })
        .pipe(
          Effect.mapError(fromCallError),
          waitingFor(() => `Waiting for ${server}`),
        );
      yield* json
        ? printJson(result)
        : printBlocks(result.contents, { out, stream: process.stdout, isExact: true });
    }),
  ),
);

export const prompts = Command.make("prompts", listingParameters, (input) =>
  withTools(
    input,
    Effect.fnUntraced(function* (config) {
      const listed = yield* fetchList(config, "prompts", input);
      yield* warnOfGaps("prompts", "prompts", input);
      if (input.json) {
        return yield* printJson(
          listed.map(({ capability, name, definition }) => ({
            ...definition,
            name,
            advertisedAs: definition.name,
            server: capability,
          })),
        );
      }
      const rows = listed.map(({ capability, name, definition }) => {
        const parameters = (definition.arguments ?? []).map(
          (one) => `${one.name}${one.required === true ? "" : "?"}`,
        );
        return [`${capability}.${name}(${parameters.join(", ")})`, definition.description ?? ""];
      });
      yield* printTable("PROMPT, DESCRIPTION", rows, "There are no prompts.");
    }),
  ),
);
