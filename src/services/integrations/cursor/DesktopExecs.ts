import type { MessageInitShape } from "@bufbuild/protobuf";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import type { CallError } from "../../../protocol/Errors.ts";
import { isObject, type JsonObject } from "../../../protocol/Json.ts";
import { type CallToolResult, textOf } from "../../../protocol/Mcp.ts";
import { COMPUTER_FACTS, ComputerFacts } from "../../capabilities/desktop/ComputerAction.ts";
import { asCallId, type Exec, type ExecContext, textOrNothing } from "./Exec.ts";
import type {
  ComputerUseAction,
  ComputerUseArgs,
  Coordinate,
  RecordScreenArgs,
  RecordScreenResultSchema,
} from "./wire/generated/agent_pb.ts";
import type { ExecAnswer } from "./wire/Messages.ts";

const NO_COMPUTER =
  'Computer use is not supported here, and nothing was done. The user can turn it on in belay\'s configuration, under "desktop": "enabled", with "rawInput" or a "computerUseCommand".';
const NO_RECORDING =
  'Screen recording is not supported here, and nothing was done. The user can turn it on in belay\'s configuration, under "desktop": "enabled".';

const BUTTONS = ["left", "right", "middle", "back", "forward"];
const DIRECTIONS = ["up", "down", "left", "right"];
const MODES = ["start", "save", "discard"];
const REJECTED = { otherwise: 0, forSlashes: 1 };
const LARGEST_INT32 = 2 ** 31 - 1;

/** On the wire 0 means not given. An unknown number stays one, for validation to refuse. */
const named = (names: ReadonlyArray<string>, number: number | undefined): unknown =>
  number ? (names[number - 1] ?? number) : undefined;

const given = (fields: JsonObject): JsonObject => Record.filter(fields, Predicate.isNotUndefined);

const toPoint = ({ x, y }: Coordinate): JsonObject => ({ x, y });

interface WireFields {
  readonly $typeName?: string;
  readonly coordinate?: Coordinate | undefined;
  readonly path?: ReadonlyArray<Coordinate>;
  readonly button?: number;
  readonly direction?: number;
  readonly count?: number;
  readonly amount?: number;
  readonly modifierKeys?: string | undefined;
}

const toAction = ({ action }: ComputerUseAction): JsonObject => {
  const { $typeName: _name, ...fields }: WireFields = action.value ?? {};
  return given({
    ...fields,
    type: action.case ?? "unknown",
    coordinate: fields.coordinate && toPoint(fields.coordinate),
    path: fields.path?.map(toPoint),
    button: named(BUTTONS, fields.button),
    direction: named(DIRECTIONS, fields.direction),
    count: fields.count || undefined,
    amount: fields.amount || undefined,
    modifierKeys: fields.modifierKeys || undefined,
  });
};

/** Undefined where there is no desktop, or it does not offer the tool. */
const callDesktop = (
  { tools, ...context }: ExecContext,
  toolCallId: string,
  tool: string,
  args: JsonObject,
): Effect.Effect<CallToolResult | undefined, CallError> =>
  Effect.catchTag(
    tools.call({
      ...context,
      callId: asCallId(toolCallId),
      capability: "desktop",
      tool,
      arguments: args,
    }),
    "NotFound",
    () => Effect.undefined,
  );

const computerResult = (
  result: CallToolResult,
  actionCount: number,
  tookMs: number,
): ExecAnswer => {
  const facts = Option.getOrElse(
    Schema.decodeUnknownOption(ComputerFacts)(result._meta?.[COMPUTER_FACTS]),
    (): ComputerFacts => ({}),
  );
  const image = result.content.find((block) => block.type === "image");
  const common = {
    actionCount,
    durationMs: Math.min(LARGEST_INT32, Math.round(facts.durationMs ?? tookMs)),
    ...(image && { screenshot: image.data }),
  };
  const { cursorPosition, screenshotPath } = facts;
  const text = textOf(result);
  return {
    case: "computerUseResult",
    value: {
      result:
        result.isError === true
          ? { case: "error", value: { ...common, error: text } }
          : {
              case: "success",
              value: { ...common, log: text, ...given({ cursorPosition, screenshotPath }) },
            },
    },
  };
};

export const computerUse = ({ toolCallId, actions }: ComputerUseArgs): Exec => {
  const failed: Exec["failed"] = (error) => ({
    case: "computerUseResult",
    value: { result: { case: "error", value: { error, actionCount: actions.length } } },
  });
  return {
    failed,
    isOnScreen: true,
    run: (context) =>
      callDesktop(context, toolCallId, "computer", { actions: actions.map(toAction) }).pipe(
        Effect.timed,
        Effect.map(([took, result]) =>
          result === undefined
            ? failed(NO_COMPUTER)
            : computerResult(result, actions.length, Duration.toMillis(took)),
        ),
      ),
  };
};

type Recorded = NonNullable<MessageInitShape<typeof RecordScreenResultSchema>["result"]>;

const recorded = (result: CallToolResult, saveAsFilename = ""): Recorded => {
  const done = isObject(result.structuredContent) ? result.structuredContent : {};
  const wasSaveAsFilenameIgnored = done.wasSaveAsFilenameIgnored === true;
  switch (done.mode) {
    case "start": {
      const wasPriorRecordingCancelled = done.wasPriorRecordingCancelled === true;
      return {
        case: "startSuccess",
        value: { wasPriorRecordingCancelled, wasSaveAsFilenameIgnored },
      };
    }
    case "save": {
      const reason = /[\\/]/.test(saveAsFilename) ? REJECTED.forSlashes : REJECTED.otherwise;
      return {
        case: "saveSuccess",
        value: {
          path: textOrNothing(done.path) ?? "",
          recordingDurationMs: BigInt(Math.round(Number(done.recordingDurationMs) || 0)),
          ...(wasSaveAsFilenameIgnored && { requestedFilePathRejectedReason: reason }),
        },
      };
    }
    case "discard":
      return { case: "discardSuccess", value: {} };
    default:
      return { case: "failure", value: { error: textOf(result) } };
  }
};

export const recordScreen = ({ toolCallId, mode, saveAsFilename }: RecordScreenArgs): Exec => {
  const answer = (result: Recorded): ExecAnswer => ({
    case: "recordScreenResult",
    value: { result },
  });
  const failed: Exec["failed"] = (error) => answer({ case: "failure", value: { error } });
  const args = given({ mode: named(MODES, mode), saveAsFilename: saveAsFilename || undefined });
  return {
    failed,
    isOnScreen: true,
    run: (context) =>
      Effect.map(callDesktop(context, toolCallId, "record", args), (result) =>
        result === undefined ? failed(NO_RECORDING) : answer(recorded(result, saveAsFilename)),
      ),
  };
};
