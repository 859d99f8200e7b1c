import type { McpArgs } from "../../protocol/cursor/generated/agent_pb.ts";
import {
  CURSOR_LIMITS,
  type FailureReason,
  formatBytes,
  type PlainMessage,
  PROVIDER,
} from "../../protocol/cursor/Turn.ts";
import { decodeArguments, typeArguments } from "../../protocol/cursor/Values.ts";
import { type Budget, ENTRY_BYTES, OVER_BUDGET } from "./Budget.ts";
import type { CallerTool } from "./Options.ts";

type Said = ReadonlyArray<PlainMessage>;

interface OpenCall {
  readonly name: string;
  /** The longest text of its arguments so far. */
  text: string;
}

const LONGEST_NAME = 200;

const fail = (reason: FailureReason, message: string): Said => [{ type: "error", reason, message }];

const tooLarge = fail(
  "limit",
  `A tool call's arguments are larger than the limit of ${formatBytes(CURSOR_LIMITS.argumentBytes)}.`,
);

const isWhole = (text: string): boolean => {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
};

export const isCallers = (args: McpArgs | undefined): args is McpArgs =>
  args?.providerIdentifier === PROVIDER.caller;

/** Gathers the calls of the caller's own tools, and reports each once, when it is whole. */
export class CallerCalls {
  readonly #open = new Map<string, OpenCall>();
  readonly #reported = new Set<string>();
  readonly #declared: ReadonlyArray<CallerTool> | undefined;
  readonly #budget: Budget;

  /** With `declared` undefined, someone else has told the server of the tools, and any name passes. */
  constructor(declared: ReadonlyArray<CallerTool> | undefined, budget: Budget) {
    this.#declared = declared;
    this.#budget = budget;
  }

  get hasOpen(): boolean {
    return this.#open.size > 0;
  }

  /** `text` is all of the arguments so far, though the wire calls it a delta. */
  note(id: string, args: McpArgs | undefined, text = ""): Said {
    if (this.#reported.has(id)) return [];
    if (!this.#open.has(id) && isCallers(args)) {
      const name = args.toolName || args.name;
      if (this.#declared?.every((tool) => tool.name !== name) === true) {
        const shown = JSON.stringify(name.slice(0, LONGEST_NAME));
        return fail("protocol", `The server called ${shown}, which the caller did not declare.`);
      }
      if (!this.#budget.take(ENTRY_BYTES + Buffer.byteLength(id + name)))
        return fail("limit", OVER_BUDGET);
      this.#open.set(id, { name, text: "" });
    }
    const call = this.#open.get(id);
    if (call === undefined || text.length <= call.text.length) return [];
    const bytes = Buffer.byteLength(text);
    if (bytes > CURSOR_LIMITS.argumentBytes) return tooLarge;
    if (!this.#budget.take(bytes - Buffer.byteLength(call.text))) return fail("limit", OVER_BUDGET);
    call.text = text;
    return [];
  }

  /** A call whose arguments are not known yet stays open, unless this is its `exec` request. */
  complete(id: string, args: McpArgs | undefined, by: "update" | "exec"): Said {
    const failure = this.note(id, args);
    const call = this.#open.get(id);
    if (call === undefined) return failure;
    const given = args?.args ?? {};
    const bytes = Object.entries(given).reduce(
      (sum, [name, value]) => sum + name.length + value.length,
      0,
    );
    if (bytes > CURSOR_LIMITS.argumentBytes) return tooLarge;
    const buffered = bytes === 0 && isWhole(call.text) ? call.text : undefined;
    if (bytes === 0 && buffered === undefined && by === "update") return [];
    const { name } = call;
    const schema = this.#declared?.find((tool) => tool.name === name)?.inputSchema;
    const text = buffered ?? JSON.stringify(typeArguments(decodeArguments(given), schema));
    this.#budget.giveBack(Buffer.byteLength(call.text));
    this.#open.delete(id);
    this.#reported.add(id);
    return [
      { type: "tool_call_start", id, name },
      { type: "tool_call_delta", id, arguments: text },
      { type: "tool_call_end", id },
    ];
  }
}
