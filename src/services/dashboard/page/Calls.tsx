import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { CallReport } from "../../../protocol/Reports.ts";
import { duration, outcomeOf, timeOfDay } from "./Format.ts";
import { Badge, Card, Empty } from "./Parts.tsx";
import { Timeline } from "./Timeline.tsx";

/** `DeadlineExceeded` as "deadline exceeded". */
const inWords = (tag: string): string => tag.replace(/\B[A-Z]/g, " $&").toLowerCase();

const Row = ({ call }: { readonly call: CallReport }): JSX.Element => (
  <tr>
    <td class="muted">{timeOfDay(call.startedAtMs)}</td>
    <td class="name cut" title={call.tool}>
      <bdi>{call.tool}</bdi>
    </td>
    <td class="cut" title={call.session}>
      <bdi>{call.session}</bdi>
    </td>
    <td class="cut">
      <Badge {...outcomeOf(call)} />{" "}
      {call.reason && <span class="muted">{inWords(call.reason)}</span>}
    </td>
    <td class="number">{duration(call.durationMs)}</td>
  </tr>
);

export const Calls = (props: {
  readonly calls: ReadonlyArray<CallReport>;
  readonly nowMs: number;
}): JSX.Element => {
  const [filter, setFilter] = useState("");
  const words = filter.toLowerCase().split(/\s+/);
  const calls = props.calls.filter((call) => {
    const text = `${call.tool} ${call.session} ${outcomeOf(call).word}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const search = (
    <input
      type="search"
      aria-label="Filter the calls"
      placeholder="Tool, session or outcome"
      value={filter}
      onInput={({ currentTarget }) => setFilter(currentTarget.value)}
    />
  );
  return (
    <Card title="Calls" aside={search}>
      {calls.length === 0 ? (
        <Empty>
          {props.calls.length > 0
            ? "No recent call matches."
            : "There has been no call since this belay started."}{" "}
          For earlier ones, run <code>belay calls</code>.
        </Empty>
      ) : (
        <>
          <Timeline calls={calls} nowMs={props.nowMs} />
          <div class="scroller" tabIndex={0} role="group" aria-label="The latest calls">
            <table class="calls">
              <thead>
                <tr>
                  <th>Started</th>
                  <th>Tool</th>
                  <th>Session</th>
                  <th>Outcome</th>
                  <th class="number">Took</th>
                </tr>
              </thead>
              <tbody>
                {calls.map((call) => (
                  <Row key={`${call.session} ${call.id}`} call={call} />
                ))}
              </tbody>
            </table>
          </div>
        </>
      )}
    </Card>
  );
};
