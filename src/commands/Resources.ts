import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { withTools } from "./Attach.ts";
import { fetchList, listingParameters, warnOfGaps } from "./Listing.ts";
import { printJson, printLines, table } from "./Terminal.ts";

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
      yield* printLines(
        rows.length === 0
          ? ["There are no resources."]
          : table([["SERVER", "URI", "NAME"], ...rows]),
      );
    }),
  ),
);
