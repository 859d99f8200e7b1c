import { readFileSync } from "node:fs";
import { inProject } from "../support/Workspace.ts";

const PAGE = readFileSync(inProject("docs/conformance.md"), "utf8");

/** The cells of each row in the tables under this heading of the page, without their backticks. */
export const documentedRows = (heading) =>
  PAGE.split(/^#+ /m)
    .find((section) => section.startsWith(`${heading}\n`))
    .split("\n")
    .filter((line) => line.startsWith("| "))
    .slice(1)
    .map((line) => line.replaceAll("`", "").split("|").slice(1, -1))
    .map((cells) => cells.map((cell) => cell.trim()));

/**
 * The checks excepted under this heading. A row begins with `revisions`, or "either" for any of
 * them, and goes on with a scenario, its checks and the reason.
 */
export const documentedExceptions = (heading, ...revisions) =>
  documentedRows(heading)
    .filter((row) =>
      revisions.every((revision, index) => [revision, "either"].includes(row[index])),
    )
    .map((row) => row.slice(revisions.length))
    .flatMap(([scenario, checks]) => checks.split(", ").map((id) => `${scenario}: ${id}`));
