import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import * as Struct from "effect/Struct";
import type { BrowserOptions } from "../../protocol/BrowserOptions.ts";
import type { Exposure } from "../runtime/Capability.ts";
import type { BuiltIn } from "./BuiltInEntry.ts";
import { BrowserEntry } from "./ConfigSchema.ts";

export interface BrowserConfig {
  readonly builtIn: "browser";
  readonly options: BrowserOptions & Exposure;
}

const Unguarded = Schema.Struct(Struct.omit(BrowserEntry.fields, ["guard"]));

export const BROWSER: BuiltIn<BrowserConfig> = {
  name: "browser",
  keys: [[[], Object.keys(BrowserEntry.fields)]],
  read: ({ document, program, common }) =>
    Result.gen(function* () {
      const entry = yield* document.decode(Unguarded, ["browser"]);
      const executablePath = yield* program(entry.executablePath, "executablePath");
      return { builtIn: "browser" as const, options: { ...entry, ...common, executablePath } };
    }),
};
