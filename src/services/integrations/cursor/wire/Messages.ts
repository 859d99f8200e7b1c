import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import * as Result from "effect/Result";
import { asSentence, describeCause } from "../../../../internal/Format.ts";
import { jsonOrNothing } from "../../../../protocol/json/JsonText.ts";
import { isObject } from "../../../../protocol/Json.ts";
import { toFrame } from "./Framing.ts";
import {
  AgentClientMessageSchema,
  type AgentServerMessage,
  AgentServerMessageSchema,
  type ExecClientMessageSchema,
  type ExecServerMessage,
  ServerOutlineSchema,
} from "./generated/agent_pb.ts";
import { CURSOR_LIMITS, TurnFailed } from "./Turn.ts";

export type ServerMessage = AgentServerMessage["message"];

export type ClientMessage = NonNullable<
  MessageInitShape<typeof AgentClientMessageSchema>["message"]
>;

export type ExecAnswer = NonNullable<MessageInitShape<typeof ExecClientMessageSchema>["message"]>;

const SKIP_UNKNOWN = { readUnknownFields: false };

export const encode = (message: ClientMessage): Uint8Array =>
  toFrame(toBinary(AgentClientMessageSchema, create(AgentClientMessageSchema, { message })));

/** Strips an excessive action list before decoding: millions of empty actions fit in a frame. */
const withoutActions = (payload: Uint8Array): AgentServerMessage | undefined => {
  if (payload.length <= CURSOR_LIMITS.argumentBytes) return undefined;
  const exec = fromBinary(ServerOutlineSchema, payload, SKIP_UNKNOWN).execServerMessage;
  if (exec?.computerUseArgs === undefined) return undefined;
  const { id, execId } = exec;
  return create(AgentServerMessageSchema, {
    message: {
      case: "execServerMessage",
      value: { id, execId, message: { case: "computerUseArgs", value: {} } },
    },
  });
};

export const decode = (payload: Uint8Array): Result.Result<ServerMessage, TurnFailed> =>
  Result.try({
    try: () =>
      (withoutActions(payload) ?? fromBinary(AgentServerMessageSchema, payload, SKIP_UNKNOWN))
        .message,
    catch: (cause) =>
      new TurnFailed({
        reason: "protocol",
        message: `A frame is not an agent.v1.AgentServerMessage: ${asSentence(describeCause(cause))}`,
      }),
  });

/** The failure that an end-of-stream frame tells of, if any. `quote` makes its words fit to show. */
export const readEnd = (
  payload: Uint8Array,
  quote: (text: string) => string,
): TurnFailed | undefined => {
  const end = jsonOrNothing(payload);
  if (!isObject(end)) {
    const message = "The frame that ends the stream does not hold a JSON object.";
    return new TurnFailed({ reason: "protocol", message });
  }
  const { error } = end;
  if (error === undefined || error === null) return undefined;
  const words = (isObject(error) ? [error.code, error.message] : [error]).filter(
    (part) => typeof part === "string" || typeof part === "number",
  );
  const message = `The server ended the turn with an error: ${asSentence(quote(words.join(": ")) || "it gave no reason")}`;
  return new TurnFailed({ reason: "server", message });
};

export const answerTo = (
  { id, execId }: ExecServerMessage,
  message: ExecAnswer,
): ClientMessage => ({ case: "execClientMessage", value: { id, execId, message } });

export const streamClose = (id: number): ClientMessage => ({
  case: "execClientControlMessage",
  value: { message: { case: "streamClose", value: { id } } },
});

/** The error frames for a request with no typed answer. A close follows, in case the request is streamed. */
export const thrown = (id: number, error: string): ReadonlyArray<ClientMessage> => [
  { case: "execClientControlMessage", value: { message: { case: "throw", value: { id, error } } } },
  streamClose(id),
];
