import { sha256 } from "../../protocol/Digest.ts";
import { ancestorsOf, isControl, type Node, type Reading } from "../verify/Node.ts";

/** What these hold is the user's data, and differs from one day to the next. */
const holdsData = ({ role }: Node): boolean =>
  /^(list|listbox|table|grid|tree|treegrid|combobox|document)$/.test(role);

/** Tells whether a window is built as it was: by roles, ids and the names of controls, without values or titles. */
export const structureHash = ({ front }: Reading): string =>
  sha256(
    JSON.stringify(
      front
        .filter((node) => !ancestorsOf(node).some(holdsData))
        .map((node) => [
          node.depth,
          node.role,
          node.automationId,
          isControl(node) && node.role !== "tab" ? node.name : "",
        ]),
    ),
  );
