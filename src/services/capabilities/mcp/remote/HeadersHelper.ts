import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { noteSecret } from "../../../../native/KnownSecrets.ts";
import type { Launch } from "../../../../native/process/Launch.ts";
import { Processes } from "../../../../native/process/Processes.ts";
import type { Secrets } from "../../../../native/process/Tail.ts";
import { HEADER_NAME, HEADER_VALUE } from "../../../../protocol/McpHeaders.ts";
import { credentialsAmong } from "../../../config/Credentials.ts";
import { Unreachable } from "./Http.ts";

const LONGEST_OUTPUT = 256 * 1024;
const DEADLINE_SECONDS = 30;

export type Headers = Readonly<Record<string, string>>;

const decode = Schema.decodeEffect(
  Schema.fromJsonString(Schema.Record(Schema.String, Schema.String)),
);

const failed = (why: string): Unreachable =>
  new Unreachable({ reason: `its "headersHelper" failed: ${why}` });

/** Runs the program that prints a server's headers. Its output is never quoted. */
export const runHelper = Effect.fnUntraced(
  function* (launch: Launch, secrets: Secrets) {
    const helper = yield* Effect.mapError((yield* Processes).spawn(launch), (error) =>
      failed(error._tag === "LaunchFailed" ? error.reason : error.message),
    );
    let output = "";
    helper.stdout.setEncoding("utf8").on("data", (text: string) => {
      if (output.length <= LONGEST_OUTPUT) output += text;
    });
    helper.stdin.end();
    const ending = yield* helper.exited;
    // An agent that it has started, such as gpg's, may hold its output open.
    yield* Effect.timeoutOption(helper.silent, "500 millis");
    if (ending !== "exited with code 0") {
      const words = helper.stderr.text(secrets);
      return yield* failed(`it ${ending}${words && ` (${words})`}`);
    }
    const headers: Headers = yield* decode(output.trim()).pipe(
      Effect.filterOrFail((all) =>
        Object.entries(all).every(
          ([name, value]) => HEADER_NAME.test(name) && HEADER_VALUE.test(value.trim()),
        ),
      ),
      Effect.mapError(() => failed("it did not print a JSON object of headers and their text")),
    );
    credentialsAmong(headers).forEach(noteSecret);
    return headers;
  },
  Effect.timeoutOrElse({
    duration: `${DEADLINE_SECONDS} seconds`,
    orElse: () => failed(`it did not end within ${DEADLINE_SECONDS} s`),
  }),
  Effect.scoped,
);
