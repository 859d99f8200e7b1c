import type { JSX } from "preact";
import { duration } from "../../../../protocol/Dashboard.ts";
import type { SessionReport } from "../../../../protocol/Reports.ts";
import { counted } from "./Format.ts";
import { Action, Badge, Card, Empty } from "./Parts.tsx";

const SHOWN_SESSIONS = 100;

const Session = ({ session }: { readonly session: SessionReport }): JSX.Element => {
  const { name, client, cwd, calls, releasedInMs } = session;
  return (
    <li aria-label={name}>
      <div class="row">
        <div class="grow">
          <bdi class="name">{name}</bdi>
          {calls > 0 && <Badge tone="busy" word={counted(calls, "call")} />}
        </div>
        <div class="actions">
          <Action
            label="Abort"
            subject={name}
            verb="abort"
            params={{ name }}
            done={`Aborted the calls of ${name}.`}
            hint="Interrupt its calls"
            isOff={calls === 0}
          />
          <Action
            label="Release"
            subject={name}
            verb="release"
            params={{ name }}
            done={`Released ${name}.`}
            hint="Interrupt its calls, and free its pages and private servers"
          />
        </div>
      </div>
      <p class="muted">
        {client && (
          <>
            <bdi>{client}</bdi> ·{" "}
          </>
        )}
        <bdi>{cwd}</bdi>
        {releasedInMs !== null && ` · ends in ${duration(releasedInMs)}`}
      </p>
    </li>
  );
};

export const Sessions = ({
  sessions,
}: {
  readonly sessions: ReadonlyArray<SessionReport>;
}): JSX.Element => {
  // Rows keep their places, unless there are too many: then those at work come first.
  const isCut = sessions.length > SHOWN_SESSIONS;
  const shown = isCut
    ? sessions.toSorted((one, other) => other.calls - one.calls).slice(0, SHOWN_SESSIONS)
    : sessions;
  return (
    <Card
      title="Sessions"
      aside={
        isCut && (
          <span class="muted">
            {SHOWN_SESSIONS} of {sessions.length}
          </span>
        )
      }
    >
      {sessions.length === 0 ? (
        <Empty>No agent is connected.</Empty>
      ) : (
        <ul class="rows">
          {shown.map((session) => (
            <Session key={session.name} session={session} />
          ))}
        </ul>
      )}
    </Card>
  );
};
