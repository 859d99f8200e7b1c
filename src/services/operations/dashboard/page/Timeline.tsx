import type { JSX } from "preact";
import { duration, type ListedCall } from "../../../../protocol/Dashboard.ts";
import { counted, outcomeOf } from "./Format.ts";

const SPANS_MS = [15_000, 30_000, 60_000, 300_000, 900_000, 3_600_000];
const SHOWN_LANES = 6;

/** One lane for each session, and a mark for each call. The table below says the same in words. */
export const Timeline = (props: {
  readonly calls: ReadonlyArray<ListedCall>;
  readonly nowMs: number;
}): JSX.Element | null => {
  const { nowMs } = props;
  const longestMs = Math.max(...SPANS_MS);
  const agesMs = props.calls.map(({ startedAtMs }) => nowMs - startedAtMs);
  const ageMs = Math.max(...agesMs.filter((age) => age < longestMs));
  const spanMs = SPANS_MS.find((span) => span >= ageMs) ?? longestMs;
  const fromMs = nowMs - spanMs;
  const calls = props.calls.filter(
    ({ startedAtMs, durationMs }) => startedAtMs + (durationMs ?? 0) > fromMs,
  );
  const sessions = [...new Set(calls.map(({ session }) => session))];
  const lanes = sessions.slice(0, SHOWN_LANES).toSorted();
  const share = (ms: number): string => `${(100 * Math.min(spanMs, Math.max(0, ms))) / spanMs}%`;
  if (lanes.length === 0) return null;
  return (
    <div
      class="timeline"
      role="img"
      aria-label={`The calls of the last ${duration(spanMs)}, by session`}
    >
      {lanes.map((lane) => (
        <div key={lane} class="lane">
          <bdi title={lane}>{lane}</bdi>
          <div class="track">
            {calls
              .filter(({ session }) => session === lane)
              .map((call) => (
                <span
                  key={call.id}
                  class={`mark ${outcomeOf(call).tone}`}
                  title={`${call.tool}: ${outcomeOf(call).word}, ${duration(call.durationMs)}`}
                  style={{
                    left: share(call.startedAtMs - fromMs),
                    right: share(nowMs - call.startedAtMs - (call.durationMs ?? 0)),
                  }}
                />
              ))}
          </div>
        </div>
      ))}
      <div class="axis muted">
        <span>{duration(spanMs)} ago</span>
        {sessions.length > lanes.length && (
          <span>{counted(sessions.length - lanes.length, "more session")} below</span>
        )}
        <span>now</span>
      </div>
    </div>
  );
};
