import { WorkerFailure } from "../../../protocol/Worker.ts";

export const refused = (reason: string): WorkerFailure =>
  new WorkerFailure({ failure: "refused", reason });

export const notApplicable = (reason: string): WorkerFailure =>
  new WorkerFailure({ failure: "not-applicable", reason });

export const afterInput = (reason: string): WorkerFailure =>
  new WorkerFailure({ failure: "after-input", reason });
