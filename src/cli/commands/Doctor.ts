import * as Command from "effect/cli/Command";
import * as Effect from "effect/Effect";
import { counted } from "../../internal/Format.ts";
import type { Finding } from "../../protocol/Finding.ts";
import { examine } from "../../services/operations/doctor/Doctor.ts";
import { sourcesHere } from "../Configuration.ts";
import { CommandFailed, ExitCode, unlessStopped } from "../Exit.ts";
import { runtimeFlags } from "../Flags.ts";
import { asLine, asText, printJson, printLines, styled, waitingFor } from "../render/Terminal.ts";

const LOOKS = { ok: ["✓", "green"], warning: ["!", "yellow"], fault: ["✗", "red"] } as const;
const WIDEST_SUBJECT = 20;

const subjectOf = ({ check, server }: Finding): string => asLine(server ?? check);

/** Breaks between words, for a terminal only. A command stays whole, so that it can be copied. */
export const wrap = (text: string, width: number): ReadonlyArray<string> =>
  asText(text)
    .split("\n")
    .flatMap((line) => {
      const [, prose = line, command] = /^(.*? run:) (.*)$/s.exec(line) ?? [];
      if (!process.stdout.isTTY || line.length <= width) return line;
      const rows = prose.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, "g")) ?? [];
      return command === undefined ? rows : [...rows, command];
    });

/** Folds a server's passed checks into its first line. */
const condense = (findings: ReadonlyArray<Finding>): ReadonlyArray<Finding> =>
  findings.flatMap((finding) => {
    if (finding.server === null || finding.status !== "ok") return finding;
    const well = findings.filter(
      ({ server, status }) => server === finding.server && status === "ok",
    );
    return well[0] === finding
      ? { ...finding, message: well.map(({ message }) => message).join("; ") }
      : [];
  });

const describe = (findings: ReadonlyArray<Finding>): ReadonlyArray<string> => {
  const column = Math.min(
    WIDEST_SUBJECT,
    Math.max(...findings.map((each) => subjectOf(each).length)),
  );
  const indent = " ".repeat(column + 4);
  const width = Math.max(40, (process.stdout.columns || 80) - indent.length - 1);
  return findings.flatMap((finding) => {
    const [mark, colour] = LOOKS[finding.status];
    const [first = "", ...rest] = wrap(finding.message, width);
    const fix = finding.fix === null ? [] : wrap(`Fix: ${finding.fix}`, width);
    return [
      `${styled(colour, mark)} ${subjectOf(finding).padEnd(column)}  ${first}`,
      ...[...rest, ...fix.map((line) => styled("bold", line))].map((line) => indent + line),
    ];
  });
};

const { config, json, standalone } = runtimeFlags;

export const doctor = Command.make(
  "doctor",
  { config, json, standalone },
  Effect.fnUntraced(function* (flags) {
    const underWay = new Set<string>();
    const findings = yield* examine(sourcesHere(flags.config), underWay).pipe(
      waitingFor(() => `Checking ${[...underWay].join(", ")}`),
      unlessStopped,
    );
    const count = (wanted: Finding["status"]): number =>
      findings.filter(({ status }) => status === wanted).length;
    const [faults, warnings] = [count("fault"), count("warning")];
    const verdict = `${faults === 0 ? "No faults" : counted(faults, "fault")}${warnings === 0 ? "" : `, ${counted(warnings, "warning")}`}.`;
    yield* flags.json
      ? printJson({ faults, warnings, findings })
      : printLines([...describe(condense(findings)), "", verdict]);
    if (faults > 0) return yield* new CommandFailed({ exitCode: ExitCode.toolError, message: "" });
  }),
);
