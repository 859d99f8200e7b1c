import type { OwnedProcess } from "../../../native/process/Processes.ts";
import type { Input } from "../../../protocol/Worker.ts";
import { secretsAmong } from "../../config/Credentials.ts";
import { refuse, StepEnded } from "../steps/Report.ts";
import type { WorkerError } from "./Worker.ts";

export const describeError = (error: WorkerError): string =>
  error._tag === "WorkerLost"
    ? `The desktop worker was lost: ${error.reason}`
    : error.reason.replace(/^[a-z]/, (first) => first.toUpperCase());

/** Maps the failure of a read-only request, which cannot have sent anything. */
export const asRefusal = (error: WorkerError): StepEnded => refuse(describeError(error));

/** Maps the failure of a request that acts. */
export const asEnding = (error: WorkerError, inputs: ReadonlyArray<Input> = []): StepEnded => {
  const note = describeError(error);
  if (error._tag === "WorkerLost") return new StepEnded({ status: "unknown", note });
  const { failure, charactersSent, foreground } = error;
  if (failure === "not-applicable")
    return new StepEnded({ status: "refused", note, isNotApplicable: true });
  if (failure !== "after-input") return new StepEnded({ status: failure, note, foreground });
  if (charactersSent === undefined) return new StepEnded({ status: "unknown", note, foreground });
  const total = inputs.reduce(
    (sum, input) => sum + (input._tag === "Text" ? Array.from(input.text).length : 0),
    0,
  );
  const progress = total > 0 ? `${charactersSent} of ${total} characters sent. ` : "";
  return new StepEnded({ status: "interrupted", note: progress + note, foreground });
};

/** The end of a program's stderr, without its secrets, as a clause to follow how it ended. */
export const lastWords = (
  { stderr }: OwnedProcess,
  env: Readonly<Record<string, string>>,
): string => {
  const said = stderr.text(secretsAmong(env));
  return said === "" ? "" : `, saying ${JSON.stringify(said)}`;
};
