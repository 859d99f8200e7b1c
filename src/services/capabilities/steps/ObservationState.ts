import { randomBytes } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { asSentence } from "../../../internal/Format.ts";
import { contains, type Point } from "../../../protocol/Elements.ts";
import type { Capture } from "../../../protocol/Worker.ts";
import { Output } from "../code/Output.ts";
import { type Reading, Refs } from "./Node.ts";
import { observe, observeChanges } from "./Observation.ts";
import { oneLine } from "./Quoting.ts";
import { refuse, type StepEnded } from "./Report.ts";
import { Refresh } from "./Step.ts";
import type { Surface } from "./Surface.ts";
import { StepTiming } from "./Timing.ts";

export interface Screenshot extends Omit<Capture, "png"> {
  readonly id: string;
  /** The surface's geometry when the picture was taken. */
  readonly geometry: string;
}

/** Where a point of the latest observation's picture is on the surface, as that is now. */
export const locate = (
  screenshot: Screenshot | undefined,
  geometry: string,
  screenshotId: string,
  { x, y }: Point,
): Result.Result<Point, string> => {
  if (screenshot?.id !== screenshotId)
    return Result.fail(
      'That screenshot is not the latest observation\'s. Look again with mode "image"',
    );
  const { width, height, scale } = screenshot;
  if (geometry !== screenshot.geometry)
    return Result.fail("That screenshot is out of date. Look again");
  return contains({ x: 0, y: 0, width, height }, { x, y })
    ? Result.succeed({ x: Math.floor(x * scale), y: Math.floor(y * scale) })
    : Result.fail(`The point is outside the screenshot, which is ${width} by ${height}`);
};

/** The arguments of a `look`. */
export const Looking = {
  mode: Schema.optionalKey(Refresh),
  query: Schema.optionalKey(
    Schema.String.annotate({ description: "Only elements with this text" }),
  ),
  cursor: Schema.optionalKey(Schema.String.check(Schema.isPattern(/^\d{1,9}$/))),
};

export interface Observation {
  readonly reading: Reading;
  readonly refs: Refs;
  readonly screenshot: Screenshot | undefined;
  /** Set once the observation is so old that a step runs only if its target is unchanged. */
  readonly old?: { readonly reading: Reading; readonly ageMs: number };
}

export interface Showing extends Schema.Struct.Type<typeof Looking> {
  /** What the caller has seen already, so that only the changes are shown. */
  readonly since?: Reading | undefined;
}

/** What a session last saw of one window or page. Each observation serves one `act`. */
export class ObservationState {
  refs: Refs;
  #latest: (Observation & { readonly takenAtMs: number }) | undefined;

  constructor(refs: Refs = new Refs([])) {
    this.refs = refs;
  }

  discard(): void {
    this.#latest = undefined;
  }

  // Taken before it is judged, so that two racing calls cannot share one observation.
  readonly spend: Effect.Effect<Observation, StepEnded> = Effect.gen({ self: this }, function* () {
    const latest = this.#latest;
    this.discard();
    if (latest === undefined) return yield* refuse("There is no observation to act on. Look first");
    const ageMs = (yield* Clock.currentTimeMillis) - latest.takenAtMs;
    const isOld = ageMs >= Duration.toMillis((yield* StepTiming).observation);
    return isOld ? { ...latest, old: { reading: latest.reading, ageMs } } : latest;
  });

  /** Makes a reading the latest observation, and gives it as content. */
  show(
    surface: Pick<Surface, "capture" | "geometry">,
    reading: Reading,
    showing: Showing,
  ): Effect.Effect<Output> {
    return Effect.gen({ self: this }, function* () {
      const { mode = "text", since, query, cursor = "0" } = showing;
      const refs = (this.refs = new Refs(reading.all, this.refs));
      const parts: Array<Output | string> = [];
      if (mode !== "image") {
        parts.push(
          since?.place === reading.place
            ? observeChanges(since, reading, refs)
            : observe(reading, refs, { query, start: Number(cursor) }),
        );
      }

      let screenshot: Screenshot | undefined;
      const captured = mode === "text" ? undefined : yield* Effect.result(surface.capture);
      if (captured !== undefined && Result.isFailure(captured)) {
        const note = `There is no picture. ${asSentence(oneLine(captured.failure.reason))}`;
        parts.push(mode === "image" && since === undefined ? Output.error(note) : note);
      } else if (captured !== undefined) {
        const { png, width, height, scale } = captured.success;
        screenshot = {
          id: `s${randomBytes(3).toString("hex")}`,
          geometry: surface.geometry(),
          width,
          height,
          scale,
        };
        parts.push(
          `screenshotId ${screenshot.id}: ${width} by ${height}, of ${reading.heading}`,
          Output.file(png, "image/png"),
        );
      }
      this.#latest = { reading, refs, screenshot, takenAtMs: yield* Clock.currentTimeMillis };
      return Output.all(...parts);
    });
  }
}
