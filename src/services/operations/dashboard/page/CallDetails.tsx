import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { CallFilter, cellsOf, ListedCall } from "../../../../protocol/Dashboard.ts";
import type { RecordedCall } from "../../../../protocol/JournalRecord.ts";
import { previewJson } from "../../../../protocol/json/Preview.ts";
import { isObject } from "../../../../protocol/Json.ts";
import { ask, explain } from "./Api.ts";
import { outcomeOf } from "./Format.ts";
import { Badge, Dialog } from "./Parts.tsx";
import { Readable } from "./Readable.tsx";

const SHOWN_CHARACTERS = 100_000;

const MEANINGS: Record<ListedCall["delivery"], string> = {
  running: "It has been sent, and has no answer yet.",
  completed: "The tool answered.",
  "not-sent": "The tool saw nothing.",
  unknown: "It was sent and no answer came, so it may have taken effect.",
};

/** A tool reports its error as the text of its result. */
const errorOf = ({ error, isError, result, reason }: RecordedCall): string | undefined => {
  if (reason === "CutOff") return "The belay that sent it ended before the answer came.";
  const blocks = isError && isObject(result) && Array.isArray(result.content) ? result.content : [];
  const texts = blocks.flatMap((block) =>
    isObject(block) && typeof block.text === "string" ? block.text : [],
  );
  return error ?? (texts.join("\n") || undefined);
};

const Part = (props: {
  readonly title: string;
  readonly children: JSX.Element | string;
}): JSX.Element => (
  <div class="field">
    <h3>{props.title}</h3>
    <pre tabIndex={0} role="group" aria-label={props.title}>
      {props.children}
    </pre>
  </div>
);

const Stored = ({ call }: { readonly call: RecordedCall }): JSX.Element => {
  const error = errorOf(call);
  const hasAnswer = call.result !== undefined || call.error !== undefined;
  const missing = [
    call.arguments === undefined && "arguments",
    !hasAnswer && call.durationMs !== null && "results",
  ].filter((key) => key !== false);
  return (
    <>
      {error !== undefined && <Part title="Error">{error}</Part>}
      {error === undefined && call.isError && (
        <p class="problem">The tool reported an error. Its words count as a result.</p>
      )}
      {(["Arguments", "Result"] as const).map((title) => {
        const value = title === "Result" ? call.result : call.arguments;
        return (
          value !== undefined && (
            <Part key={title} title={title}>
              {typeof value === "string" ? (
                value
              ) : (
                <Readable json={previewJson(value, SHOWN_CHARACTERS)} />
              )}
            </Part>
          )
        );
      })}
      {missing.length > 0 && (
        <p class="muted">
          The journal has no {missing.join(" or ")} of this call. It stores them with{" "}
          <code>{`"journal": { ${missing.map((key) => `"${key}": true`).join(", ")} }`}</code>
        </p>
      )}
    </>
  );
};

/** One call, with what the journal has of it. Without a `filter` there is no journal to ask. */
export const CallDetails = (props: {
  readonly call: ListedCall;
  readonly cells: ReturnType<typeof cellsOf>;
  readonly filter: CallFilter | undefined;
  readonly onClose: () => void;
}): JSX.Element => {
  const { call, cells, filter } = props;
  const [stored, setStored] = useState<RecordedCall | string>();
  useEffect(() => {
    if (filter === undefined) return setStored("The journal is off, so no more is known.");
    ask<RecordedCall>("record", { id: call.id, filter }).then(setStored, (error) =>
      setStored(explain(error)),
    );
  }, [call.id, call.delivery, filter]);
  const facts = {
    Started: cells.time,
    Took: cells.took,
    Client: cells.client,
    Folder: call.folder,
    Session: call.session,
  };
  return (
    <Dialog title={call.tool} onClose={props.onClose}>
      <div class="details">
        <p>
          <Badge {...outcomeOf(call)} /> {cells.reason}
          <span class="muted">
            {cells.reason && " · "}
            {MEANINGS[call.delivery]}
          </span>
        </p>
        <dl>
          {Object.entries(facts).map(
            ([term, value]) =>
              value && (
                <div key={term}>
                  <dt class="muted">{term}</dt>
                  <dd>
                    <bdi>{value}</bdi>
                  </dd>
                </div>
              ),
          )}
        </dl>
        {typeof stored === "object" ? <Stored call={stored} /> : <p class="muted">{stored}</p>}
      </div>
    </Dialog>
  );
};
