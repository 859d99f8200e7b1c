import * as Schema from "effect/Schema";
import * as registered from "../capabilities/BuiltIns.ts";
import type { BuiltInMode } from "../runtime/ToolMode.ts";
import type { BuiltIn, BuiltInConfig } from "./BuiltIn.ts";
import { configFile, ServerEntry } from "./ConfigSchema.ts";

const all: ReadonlyArray<BuiltIn | BuiltInMode> = Object.values(registered);

export const BUILT_INS: ReadonlyArray<BuiltIn> = all.filter((each) => "settings" in each);

export const TOOL_MODES: ReadonlyArray<BuiltInMode> = all.filter((each) => "toolMode" in each);

export const toolModeNamed = (name: string | undefined): BuiltInMode | undefined =>
  TOOL_MODES.find(({ toolMode }) => toolMode === name);

export const builtInOf = ({ builtIn }: BuiltInConfig): BuiltIn =>
  BUILT_INS.find(({ name }) => name === builtIn) as BuiltIn;

/** What is published as belay.schema.json. */
export const publishedSchema = (): object => ({
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "belay configuration",
  allowComments: true,
  allowTrailingCommas: true,
  ...Schema.toJsonSchemaDocument(
    Schema.Struct({
      ...configFile(ServerEntry, TOOL_MODES).fields,
      ...Object.fromEntries(
        BUILT_INS.map(({ name, settings }) => [name, Schema.optionalKey(settings)]),
      ),
    }),
    {
      onExcessProperty: "error",
    },
  ).schema,
});
