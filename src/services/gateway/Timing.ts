import * as Duration from "effect/Duration";
import { timingWith } from "../../actor/Timing.ts";

export const GatewayTiming = timingWith({
  /** How long the outcome of a call that asked for input is kept for its client. */
  outcome: Duration.minutes(2),
  /** How long a task's outcome is kept, unless its server names longer. */
  task: Duration.hours(1),
  /** An HTTP request that is unanswered for this long gets a stream that can be resumed. */
  priming: Duration.millis(100),
  /** How long such a stream waits for its client to come back. */
  resumption: Duration.minutes(1),
  /** For calls in flight when the HTTP server is told to stop. */
  httpDrain: Duration.seconds(10),
});
