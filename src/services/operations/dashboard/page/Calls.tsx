import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import {
  type CallFilter,
  cellsOf,
  clockIn,
  type DashboardState,
  type ListedCall,
  matching,
} from "../../../../protocol/Dashboard.ts";
import { SHOWN_CALLS } from "../../../../protocol/Reports.ts";
import { ask, explain } from "./Api.ts";
import { CallDetails } from "./CallDetails.tsx";
import { outcomeOf } from "./Format.ts";
import { Badge, Card, Empty } from "./Parts.tsx";
import { Timeline } from "./Timeline.tsx";
import { REFRESH_MS } from "./Watching.ts";

const TYPING_MS = 200;
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();

interface Found {
  readonly filter?: CallFilter | undefined;
  readonly calls: ReadonlyArray<ListedCall>;
  readonly problem?: string;
}

/** The journal's latest calls that pass the filter, read again every second. */
const useJournal = (filter: CallFilter | undefined): Found => {
  const [found, setFound] = useState<Found>({ calls: [] });
  useEffect(() => {
    if (filter === undefined) return undefined;
    const leaving = new AbortController();
    const look = async (): Promise<void> => {
      const answer = await ask<Found>("calls", filter, leaving.signal).catch((error: unknown) => ({
        problem: explain(error),
      }));
      if (leaving.signal.aborted) return;
      setFound(({ calls }) => ({ calls, filter, ...answer }));
      timer = setTimeout(() => void look(), REFRESH_MS);
    };
    let timer = setTimeout(() => void look(), filter.words === "" ? 0 : TYPING_MS);
    return () => {
      clearTimeout(timer);
      leaving.abort();
    };
  }, [filter]);
  return found;
};

const Row = (props: {
  readonly call: ListedCall;
  readonly cells: ReturnType<typeof cellsOf>;
  readonly onOpen: () => void;
}): JSX.Element => {
  const { time, tool, client, project, session, reason, took } = props.cells;
  return (
    <tr onClick={props.onOpen}>
      <td class="muted">{time}</td>
      <td>
        <button type="button" class="name link" aria-haspopup="dialog">
          <bdi>{tool}</bdi>
        </button>
      </td>
      <td title={props.call.folder ?? undefined}>
        <bdi>{session}</bdi>{" "}
        <div class="muted">
          <bdi>{client}</bdi>
          {client && project && " · "}
          <bdi>{project}</bdi>
        </div>
      </td>
      <td>
        <Badge {...outcomeOf(props.call)} /> <div class="muted">{reason}</div>
      </td>
      <td class="number">{took}</td>
    </tr>
  );
};

export const Calls = ({ state }: { readonly state: DashboardState }): JSX.Element => {
  const { hasJournal, nowMs } = state;
  const [filter, setFilter] = useState<CallFilter>({ words: "", onlyFailed: false, timeZone });
  const [opened, setOpened] = useState<ListedCall>();
  const found = useJournal(hasJournal ? filter : undefined);
  const clock = useMemo(() => clockIn(timeZone, nowMs), [nowMs]);
  // While the journal is searched, the rows that are here already are narrowed.
  const calls = (hasJournal ? found.calls : (state.runtime?.calls ?? []))
    .filter(matching(filter, nowMs))
    .map((call) =>
      call.delivery === "running"
        ? { ...call, durationMs: Math.max(0, nowMs - call.startedAtMs) }
        : call,
    );
  const shown = opened && (calls.find(({ id }) => id === opened.id) ?? opened);
  const isSearching = hasJournal && found.filter !== filter;
  const isFiltered = filter.onlyFailed || filter.words.trim() !== "";
  const filters = (
    <div class="actions filters">
      <label>
        <input
          type="checkbox"
          checked={filter.onlyFailed}
          onChange={({ currentTarget }) =>
            setFilter({ ...filter, onlyFailed: currentTarget.checked })
          }
        />{" "}
        Failed only
      </label>
      <input
        type="search"
        aria-label="Filter the calls"
        placeholder="Any words of a row"
        value={filter.words}
        onInput={({ currentTarget }) => setFilter({ ...filter, words: currentTarget.value })}
      />
    </div>
  );
  const none = isFiltered ? "No call matches." : "There has been no call yet.";
  return (
    <Card title="Calls" aside={filters}>
      {calls.length === 0 ? (
        <Empty>{found.problem ?? (isSearching ? "Reading the journal…" : none)}</Empty>
      ) : (
        <>
          <Timeline calls={calls} nowMs={nowMs} />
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
                  <Row
                    key={`${call.session} ${call.id}`}
                    call={call}
                    cells={cellsOf(call, clock)}
                    onOpen={() => setOpened(call)}
                  />
                ))}
              </tbody>
            </table>
            {calls.length === SHOWN_CALLS && (
              <Empty>These are the latest {SHOWN_CALLS}. The filter finds earlier ones too.</Empty>
            )}
          </div>
        </>
      )}
      {shown && (
        <CallDetails
          call={shown}
          cells={cellsOf(shown, clock)}
          filter={hasJournal ? filter : undefined}
          onClose={() => setOpened(undefined)}
        />
      )}
    </Card>
  );
};
