import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { Point } from "../../../protocol/Elements.ts";
import { parseChord } from "./Chord.ts";

export const MAX_STEPS = 32;
export const DEFAULT_TIMEOUT_MS = 2000;
const MAX_TEXT = 32_000;

const optional = Schema.optionalKey;

const described = <S extends Schema.Top>(
  schema: S,
  description: string,
): Schema.optionalKey<S["Rebuild"]> => optional(schema.annotate({ description }));

export const between = (minimum: number, maximum: number): Schema.Int =>
  Schema.Int.check(Schema.isBetween({ minimum, maximum }));

const MATCHERS = {
  ref: optional(Schema.String),
  automationId: optional(Schema.String),
  role: optional(Schema.String),
  name: optional(Schema.String),
  css: optional(Schema.NonEmptyString),
};

const isSound = Schema.makeFilter(
  ({ ref, automationId, role, name, css }: Schema.Struct.Type<typeof MATCHERS>) =>
    (ref === undefined) !== ((automationId ?? role ?? name ?? css) === undefined)
      ? undefined
      : 'needs either "ref" or any of "automationId", "role", "name" and, in a page, "css"',
);

export const Selector = Schema.Struct({
  ...MATCHERS,
  ancestor: optional(Schema.Struct(MATCHERS).check(isSound)),
}).check(isSound);

export type Selector = typeof Selector.Type;

const TEXT_FIELDS = ["name", "value", "description"] as const;

export const Postcondition = Schema.Struct({
  selector: Selector,
  field: optional(
    Schema.Literals([...TEXT_FIELDS, "selected", "checked", "expanded", "disabled", "focused"]),
  ),
  equals: optional(Schema.Union([Schema.String, Schema.Boolean])),
  includes: optional(Schema.String),
  exists: optional(Schema.Boolean),
  before: optional(Selector),
}).check(
  Schema.makeFilter(({ field, equals, includes, exists, before }) => {
    if ([equals, includes, exists, before].filter((test) => test !== undefined).length !== 1)
      return 'needs one of "equals", "includes", "exists" and "before"';
    if ((exists ?? before) !== undefined)
      return field === undefined ? undefined : `"${before ? "before" : "exists"}" takes no "field"`;
    const isText = TEXT_FIELDS.some((each) => each === (field ?? "name"));
    if (isText === (typeof equals !== "boolean")) return undefined;
    return `the field "${field ?? "name"}" needs ${isText ? "text" : '"equals" with true or false'}`;
  }),
);

export type Postcondition = typeof Postcondition.Type;

export const Refresh = Schema.Literals(["text", "image", "both"]);

export type Refresh = typeof Refresh.Type;

/** The fields that confirm a guarded gesture. */
export const Consent = {
  confirm: described(Schema.Boolean, "Only once the user has agreed"),
  accord: described(Schema.String, "The token from a refusal"),
};

const AT_POINT = ["point", "screenshotId"];

/** The sets of fields that each kind takes. A question mark makes one optional. */
const DESKTOP_FORMS = {
  click: [
    ["selector", "button?", "count?"],
    [...AT_POINT, "button?", "count?"],
  ],
  setValue: [["selector", "value"]],
  typeText: [["focus", "text"]],
  key: [["key"]],
  select: [["selector", "option"]],
  menu: [["path"]],
  secondary: [["selector", "action"]],
  scroll: [
    ["selector", "scrollX?", "scrollY?"],
    [...AT_POINT, "scrollX?", "scrollY?"],
  ],
  drag: [["from", "to", "screenshotId?"]],
};

const FORMS = {
  ...DESKTOP_FORMS,
  hover: [["selector"], AT_POINT],
  wait: [[]],
  upload: [["selector", "files"]],
  dialog: [["accept", "text?"]],
  back: [[]],
};

const COMMON = new Set([
  "kind",
  "expect",
  "timeoutMs",
  "refresh",
  "fallback",
  ...Object.keys(Consent),
]);

const Text = Schema.String.check(Schema.isMaxLength(MAX_TEXT));

// One flat object, because a union of nine would take nine times the room in a model's context.
const FIELDS = {
  selector: optional(Selector),
  point: optional(Point),
  screenshotId: optional(Schema.String),
  button: optional(Schema.Literals(["left", "right", "middle"])),
  count: optional(between(1, 2)),
  value: optional(Text),
  focus: optional(Selector),
  text: optional(Text),
  key: optional(Schema.String),
  option: optional(Schema.String),
  path: optional(Schema.String),
  action: optional(Schema.String),
  scrollX: optional(between(-100, 100)),
  scrollY: optional(between(-100, 100)),
  from: optional(Schema.Union([Point, Selector])),
  to: optional(Schema.Union([Point, Selector])),
  expect: optional(Postcondition),
  timeoutMs: optional(between(0, 15_000)),
  refresh: optional(Refresh),
  ...Consent,
};

const kinds = <Forms extends object>(forms: Forms): Schema.Literals<Array<keyof Forms & string>> =>
  Schema.Literals(Object.keys(forms) as Array<keyof Forms & string>);

export const DesktopStep = Schema.Struct({
  kind: kinds(DESKTOP_FORMS),
  ...FIELDS,
  fallback: described(Schema.Boolean, "false forbids the real mouse and keyboard"),
}).check(
  Schema.makeFilter((step) => (cssIn(step).length === 0 ? undefined : '"css" is for web pages')),
);

export const PageStep = Schema.Struct({
  kind: kinds(FORMS),
  ...FIELDS,
  files: optional(Schema.Array(Schema.NonEmptyString).check(Schema.isMinLength(1))),
  accept: optional(Schema.Boolean),
});

export type Step = typeof PageStep.Type & Omit<typeof DesktopStep.Type, "kind">;

export const menuPath = (path: string): ReadonlyArray<string> =>
  path.split(">").map((name) => name.trim());

export const isPoint = (place: Point | Selector | undefined): place is Point =>
  place !== undefined && "x" in place;

/** The CSS that stands for "within this". */
export const within = (css: string): string => `:is(${css}) *`;

export const cssOf = (selector: Selector | undefined): ReadonlyArray<string> =>
  [selector?.css, selector?.ancestor?.css && within(selector.ancestor.css)].filter(
    (css) => css !== undefined,
  );

/** All the CSS that a reading has to be asked about for this step. */
export const cssIn = ({
  expect,
  ...step
}: Schema.Struct.Type<typeof FIELDS>): ReadonlyArray<string> =>
  [step.selector, step.focus, step.from, step.to, expect?.selector, expect?.before].flatMap(
    (each) => (isPoint(each) ? [] : cssOf(each)),
  );

export const faultIn = (step: Step): string | undefined => {
  const given = Object.keys(step).filter((key) => !COMMON.has(key));
  const fits = (form: ReadonlyArray<string>): boolean =>
    given.every((key) => form.includes(key) || form.includes(`${key}?`)) &&
    form.every((key) => key.endsWith("?") || given.includes(key));
  const forms = FORMS[step.kind];
  if (!forms.some(fits))
    return `"${step.kind}" takes ${forms.map((form) => form.join(", ")).join("; or ") || "no other field"}`;
  if (step.kind === "scroll" && !step.scrollX && !step.scrollY)
    return 'needs a "scrollX" or a "scrollY" other than 0';
  if ([step.from, step.to].some(isPoint) && step.screenshotId === undefined)
    return 'a point needs its "screenshotId"';
  if (step.kind === "wait" && step.expect === undefined) return '"wait" needs "expect"';
  if (step.text === "" && step.kind === "typeText") return '"text" is empty';
  if (step.path !== undefined && menuPath(step.path).includes(""))
    return '"path" must be like "File > Save"';
  const chord = step.key === undefined ? undefined : parseChord(step.key);
  return chord !== undefined && Result.isFailure(chord) ? `"key" ${chord.failure}` : undefined;
};

export const batchOf = <S extends Step>(
  step: Schema.Codec<S, unknown>,
): Schema.Codec<ReadonlyArray<S>, unknown> =>
  Schema.Array(step.check(Schema.makeFilter(faultIn))).check(
    Schema.isMinLength(1),
    Schema.isMaxLength(MAX_STEPS),
    Schema.makeFilter((steps) =>
      steps.length > 1 && steps.some(({ expect }) => expect === undefined)
        ? 'in a batch every step needs "expect"'
        : undefined,
    ),
  );
