import type { ExecutorCommand } from "../../protocol/DesktopOptions.ts";
import { StepEnded } from "../verify/Report.ts";
import type { Desk } from "./Desk.ts";
import type { ExecutorFailed, ExecutorOptions } from "./ExecutorProcess.ts";

const DEFAULT_TIMEOUT_MS = 30_000;

export const executorOptions = (
  desk: Desk,
  executor: ExecutorCommand,
  cwd: string,
): ExecutorOptions => ({
  command: executor.command,
  cwd: executor.cwd ?? cwd,
  env: { ...desk.env, ...executor.env },
  timeoutMs: executor.timeoutMs ?? DEFAULT_TIMEOUT_MS,
});

/** Once an executor has started, only it knows what it has done. */
export const executorEnding = ({ kind, message }: ExecutorFailed): StepEnded =>
  new StepEnded({
    status: kind === "not-started" ? "refused" : "unknown",
    technique: "external",
    note: message,
  });
