import * as Schema from "effect/Schema";
import { Count, text } from "./Values.ts";

export const Hello = Schema.Struct({
  kind: Schema.Literal("hello"),
  clientInstanceId: text(128),
  protocolMin: Count,
  protocolMax: Count,
  compatibilityEpoch: Count,
  compositionId: Schema.optionalKey(text(128)),
});

export const Welcome = Schema.Struct({
  kind: Schema.Literals(["accepted", "incompatible", "draining"]),
  hostEpoch: text(128),
  selectedProtocol: Schema.optionalKey(Count),
  compatibilityEpoch: Schema.optionalKey(Count),
  compositionId: Schema.optionalKey(text(128)),
});
