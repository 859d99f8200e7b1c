import { SegmentWriter } from "../../src/native/files/SegmentLog.ts";

/** Puts ended calls into a workspace's journal. */
export const writeCalls = (workspace, calls) => {
  const writer = new SegmentWriter(workspace.path("home/state/journal"));
  const usual = { v: 1, at: Date.now(), session: "cli", delivery: "completed", ms: 1 };
  for (const [index, call] of calls.entries())
    writer.append(JSON.stringify({ ...usual, id: `earlier-${index}`, ...call }), 2 ** 25);
  writer.close();
};
