import * as Duration from "effect/Duration";
import { timingWith } from "../../../actor/Timing.ts";

export const McpTiming = timingWith({
  /** For the answer to `server/discover`, before a server is sent `initialize` too. */
  discover: Duration.seconds(1),
  /** For a server that has been given roots to take them in, before it gets a call. */
  roots: Duration.millis(250),
  /** After a call is given up on, its server's questions may still be about it for this long. */
  straggler: Duration.seconds(10),
  /** A server that was started only to be listed, and that no session will use, stops after this. */
  listOnly: Duration.seconds(1),
  /** Between two looks at a task whose server suggests no interval. */
  taskPoll: Duration.millis(500),
  /** A task whose server cannot be reached for this long is given up on. */
  taskSilence: Duration.minutes(5),
  /** From starting a package without its launcher to looking for an update of it. */
  updateCheck: Duration.seconds(1),
  /** If no such look has been finished for this long, the next start waits for the launcher. */
  updateOverdue: Duration.minutes(5),
});
