import { jsonOrNothing, stringifyJson } from "../../../protocol/json/JsonText.ts";
import { isObject } from "../../../protocol/Json.ts";
import type { TurnOptions } from "./Options.ts";
import type { McpArgs } from "./wire/generated/agent_pb.ts";
import {
  type Budget,
  CURSOR_LIMITS,
  ENTRY_BYTES,
  type FailureReason,
  formatBytes,
  OVER_BUDGET,
  type PlainMessage,
  PROVIDER,
} from "./wire/Turn.ts";
import { decodeArguments, findRounded, typeArguments } from "./wire/Values.ts";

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

const rounded = fail(
  "limit",
  "A tool call has a whole number that is too large to have come without rounding.",
);

export const isCallers = (args: McpArgs | undefined): boolean =>
  args?.providerIdentifier === PROVIDER.caller;

/** Gathers the calls of tools that are not belay's, and reports each once, when it is whole. */
export class CallerCalls {
  readonly #open = new Map<string, OpenCall>();
  readonly #reported = new Set<string>();
  /** An update names a call by `call_id`, and its exec request by `tool_call_id`. */
  readonly #idsByToolCallId = new Map<string, string>();
  readonly #options: Pick<TurnOptions, "tools" | "request">;
  readonly #budget: Budget;

  constructor(options: Pick<TurnOptions, "tools" | "request">, budget: Budget) {
    this.#options = options;
    this.#budget = budget;
  }

  get hasOpen(): boolean {
    return this.#open.size > 0;
  }

  /** Notes an update. `text` is all of the arguments so far, though the protocol calls it a delta. */
  note(id: string, args: McpArgs | undefined, text = ""): Said {
    if (this.#reported.has(id)) return [];
    if (!this.#open.has(id) && args !== undefined && this.#isShown(args)) {
      const name = args.toolName || args.name;
      if (isCallers(args) && !this.#mayBeCallers(name)) {
        const shown = JSON.stringify(name.slice(0, LONGEST_NAME));
        return fail("protocol", `The server called ${shown}, which the caller did not declare.`);
      }
      if (!this.#budget.take(ENTRY_BYTES + Buffer.byteLength(id + args.toolCallId + name)))
        return fail("limit", OVER_BUDGET);
      this.#open.set(id, { name, text: "" });
      if (args.toolCallId !== "") this.#idsByToolCallId.set(args.toolCallId, id);
    }
    const call = this.#open.get(id);
    if (call === undefined || text.length <= call.text.length) return [];
    const bytes = Buffer.byteLength(text);
    if (bytes > CURSOR_LIMITS.argumentBytes) return tooLarge;
    if (!this.#budget.take(bytes - Buffer.byteLength(call.text))) return fail("limit", OVER_BUDGET);
    call.text = text;
    return [];
  }

  /** A call whose arguments are not known yet stays open, if its exec request is still to come. */
  complete(id: string, args: McpArgs | undefined): Said {
    return this.#close(id, args, this.#open.has(id) || isCallers(args));
  }

  /** An exec request is a call of the caller's tool, or else at most ends one that updates began. */
  requested(execId: number, args: McpArgs): Said {
    const id = this.#idsByToolCallId.get(args.toolCallId) ?? (args.toolCallId || `exec-${execId}`);
    return isCallers(args) || this.#open.has(id) ? this.#close(id, args, false) : [];
  }

  /** Whether to report a call. A caller with tools runs all that it is shown, so it sees only its own. */
  #isShown(args: McpArgs): boolean {
    if (isCallers(args)) return true;
    const isNamed = (args.toolName || args.name) !== "";
    return (
      isNamed && args.providerIdentifier !== PROVIDER.belay && this.#options.tools === undefined
    );
  }

  /** Whether a name may be the caller's tool. If belay knows of no tools and sent no request, any may. */
  #mayBeCallers(name: string): boolean {
    const { tools, request } = this.#options;
    return tools?.some((tool) => tool.name === name) ?? request === undefined;
  }

  #close(id: string, args: McpArgs | undefined, mayWait: boolean): Said {
    const failure = this.note(id, args);
    const call = this.#open.get(id);
    if (call === undefined) return failure;
    const given = args?.args ?? {};
    const bytes = Object.entries(given).reduce(
      (sum, [name, value]) => sum + name.length + value.length,
      0,
    );
    if (bytes > CURSOR_LIMITS.argumentBytes) return tooLarge;
    const decoded = decodeArguments(given);
    // The text of the updates has the digits that the wire's doubles have lost.
    const isRounded = findRounded(decoded) !== undefined;
    const buffered =
      (bytes === 0 || isRounded) && isObject(jsonOrNothing(call.text)) ? call.text : undefined;
    if (isRounded && buffered === undefined) return mayWait ? [] : rounded;
    if (bytes === 0 && buffered === undefined && mayWait) return [];
    const { name } = call;
    const schema = this.#options.tools?.find((tool) => tool.name === name)?.inputSchema;
    const text = buffered ?? stringifyJson(typeArguments(decoded, schema));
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
