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
