import type { ArgsOf, ResultOf } from "../../protocol/Worker.ts";
import type { Attempt } from "./Backend.ts";
import { type Job, refused } from "./Job.ts";

export const launch = (_job: Job, _args: ArgsOf<"launch">): Attempt<ResultOf<"launch">> =>
  refused("this worker cannot launch applications");
