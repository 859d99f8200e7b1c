import * as Duration from "effect/Duration";
import { timingWith } from "../../../actor/Timing.ts";

export const ClusterTiming = timingWith({
  /** Between two renewals of a node's lease, and two looks at the shared files. */
  heartbeat: Duration.millis(500),
  /** For the database, or another node, to answer a simple question. */
  query: Duration.seconds(2),
  /** A node takes calls for this long after its lease was renewed. */
  nodeLease: Duration.seconds(7),
  /** A node is given up on after this long with no renewal. It has to be well over `nodeLease`. */
  nodeLost: Duration.seconds(12),
  /** Nodes go on for this long with no database. A new node waits as long for one that it has never reached. */
  withoutDatabase: Duration.hours(1),
  /** A node answers another within this, if only to say that a request is still being served. */
  longPoll: Duration.seconds(2),
  /** A request between nodes ends when either has heard nothing of the other for this long. */
  nodeSilence: Duration.seconds(8),
  /** A node that has left still hands requests back for this long, until the others have seen it go. */
  farewell: Duration.millis(1500),
  /** Between two removals of old rows. */
  sweep: Duration.hours(1),
});
