import * as Effect from "effect/Effect";
import { isStopped } from "../../../native/files/StopFile.ts";
import { StepEnded } from "./Report.ts";

export const unlessStopped = (stopFile: string): Effect.Effect<void, StepEnded> =>
  Effect.suspend(() =>
    isStopped(stopFile)
      ? new StepEnded({
          status: "stopped",
          note: "The emergency stop is on. Only the user may lift it, with: belay resume",
        })
      : Effect.void,
  );
