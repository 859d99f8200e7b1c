import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { duration, projectOf } from "../../../../protocol/Dashboard.ts";
import type { HeldReport, SessionReport } from "../../../../protocol/Reports.ts";
import { Action, Card } from "./Parts.tsx";
import { SETTLING_MS } from "./Pressing.ts";
import { Readable } from "./Readable.tsx";

const Held = (props: {
  readonly call: HeldReport;
  readonly asker: SessionReport | undefined;
  readonly nowMs: number;
}): JSX.Element => {
  const { id, tool, session, expiresAtMs } = props.call;
  const pane = useRef<HTMLPreElement>(null);
  const [isClipped, setClipped] = useState(false);
  // Some systems draw no scroll bar, and the top would then pass for the whole.
  useLayoutEffect(() => {
    if (pane.current !== null) setClipped(pane.current.scrollHeight > pane.current.clientHeight);
  }, [props.nowMs]);
  return (
    <>
      <div class="held-what">
        <p>
          <bdi class="name">{session}</bdi> wants to call <bdi class="name">{tool}</bdi>
        </p>
        <p class="muted">
          {props.asker?.client && (
            <>
              <bdi>{props.asker.client}</bdi> ·{" "}
            </>
          )}
          {props.asker && (
            <>
              <bdi>{projectOf(props.asker.cwd)}</bdi> ·{" "}
            </>
          )}
          {id} · refused in {duration(Math.max(0, expiresAtMs - props.nowMs))}
        </p>
        {isClipped && <p class="caution">Its arguments go on: scroll to read them all.</p>}
      </div>
      <pre ref={pane} tabIndex={0} role="group" aria-label={`Arguments of ${id}`}>
        <Readable json={props.call.arguments} />
      </pre>
    </>
  );
};

const Answers = ({
  call,
  place,
}: {
  readonly call: HeldReport;
  readonly place: string;
}): JSX.Element => {
  const [settledAt, setSettledAt] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettledAt(place), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [place]);
  const { id, tool } = call;
  return (
    <div class="actions">
      <Action
        label="Deny"
        subject={tool}
        verb="answer"
        params={{ id, isApproved: false }}
        done={`Denied ${tool}.`}
      />
      <Action
        label="Approve"
        subject={tool}
        class="primary"
        verb="answer"
        params={{ id, isApproved: true }}
        done={`Approved ${tool}.`}
        isOff={settledAt !== place}
      />
    </div>
  );
};

export const Approvals = (props: {
  readonly held: ReadonlyArray<HeldReport>;
  readonly sessions: ReadonlyArray<SessionReport>;
  readonly nowMs: number;
  /** A value that changes when the content above the list does. */
  readonly above: string;
}): JSX.Element | null =>
  props.held.length === 0 ? null : (
    <Card title="Waiting for your approval" class="approvals">
      <ul class="rows">
        {props.held.map((call, index) => (
          <li key={call.id} class="held">
            <Held
              call={call}
              asker={props.sessions.find(({ name }) => name === call.session)}
              nowMs={props.nowMs}
            />
            <Answers call={call} place={`${index} ${props.above}`} />
          </li>
        ))}
      </ul>
    </Card>
  );
