import { nearest } from "../../internal/Format.ts";
import type { ConfigDocument } from "./ConfigDocument.ts";
import { SandboxEntry } from "./ConfigSchema.ts";
import type { Path } from "./Syntax.ts";

/** Names that turn something off when they are set. */
const DENYING =
  /deny|denied|block|exclu|disabl|forbid|hidden|^hide|blacklist|sandbox|read.?only|restrict|confine|jail|polic|permission|guard|^(rules|profiles|ask|confirm.*)$|(require|need).{0,16}(approv|confirm)/i;

/** Names that turn off all that they do not name. */
const ALLOWING =
  /allow|permit|enabl|inclu|only|whitelist|tool.{0,64}filter|filter.{0,64}tool|^(tools|network|(is)?active)$/i;

/** belay's own keys of each kind, whose near misses count too. */
const OWN_DENYING =
  /^(disabled|sandbox|exclude.*|blockedOrigins|guard|validateArguments|policy|limits|pinTools|journal|scopes)$/;
const OWN_ALLOWING = /^(enabled|includeTools|allowedOrigins|onlyIn)$/;
const OWN_SWITCH = /^(roots|sampling|elicitation)$/;

/** `"//policy"` and `"_note"` are how people comment in plain JSON. */
const COMMENT = /^(\/\/|[_#$])/;

export const mayRestrict = (key: string, value: unknown, known: ReadonlyArray<string>): boolean => {
  if (COMMENT.test(key)) return false;
  const near = nearest(key, known) ?? "";
  const written = JSON.stringify(value);
  if (DENYING.test(key) || OWN_DENYING.test(near))
    return !["false", "null", "[]", "{}"].includes(written);
  if (ALLOWING.test(key) || OWN_ALLOWING.test(near)) return !["true", '["*"]'].includes(written);
  return OWN_SWITCH.test(near) && value === false;
};

/** The unknown keys of an object that look like restrictions. To ignore one would offer what the user had turned off. */
export const restrictingKeys = (
  document: ConfigDocument,
  at: Path,
  known: ReadonlyArray<string>,
): ReadonlyArray<string> =>
  document
    .keysAt(at)
    .filter((key) => !known.includes(key))
    .filter((key) => mayRestrict(key, document.valueAt([...at, key]), known));

/** Says what is wrong with the first of those, and where. */
export const unknownRestriction = (
  document: ConfigDocument,
  at: Path,
  known: ReadonlyArray<string>,
): string | undefined => {
  const [key] = restrictingKeys(document, at, known);
  const outcome = ", and may turn something off, so it cannot be ignored";
  return key && document.unknownKey(at, key, known, outcome);
};

/** Any key of a sandbox may have been meant to keep something out. */
export const unknownSandboxKey = (document: ConfigDocument, entry: Path): string | undefined =>
  document.unknownKeys(
    [...entry, "sandbox"],
    Object.keys(SandboxEntry.fields),
    ", and the sandbox would be another without it",
  )[0];
