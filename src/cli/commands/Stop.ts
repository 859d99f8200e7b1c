import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { setStopped, stopFileIn } from "../../native/files/StopFile.ts";
import { userFolders } from "../../native/files/UserFolders.ts";
import { orWrongUsage } from "../Exit.ts";
import { runtimeFlags } from "../Flags.ts";
import { report } from "../render/Terminal.ts";

// It reads no configuration and needs no daemon, so that nothing can stand in its way.
const switching = <Name extends string>(name: Name, isStopped: boolean, done: string) =>
  Command.make(
    name,
    { json: runtimeFlags.json, config: runtimeFlags.config, standalone: runtimeFlags.standalone },
    ({ json }) =>
      Effect.andThen(
        orWrongUsage(setStopped(stopFileIn(userFolders().state), isStopped)),
        report(json, { isStopped }, [done]),
      ),
  );

export const stop = switching(
  "stop",
  true,
  "Stopped. Agents can look at the desktop and at pages, and cannot act or call other tools until: belay resume",
);

export const resume = switching("resume", false, "Agents can act again.");
