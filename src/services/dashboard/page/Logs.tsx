import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ask, explain } from "./Api.ts";

export interface LogSource {
  readonly id: string;
  readonly name: string;
}

const NEAR_END_PX = 24;

/** A server's stderr. It is read again whenever `tick` changes. */
export const Logs = (props: {
  readonly source: LogSource;
  readonly tick: number;
  readonly onClose: () => void;
}): JSX.Element => {
  const { id, name } = props.source;
  const dialog = useRef<HTMLDialogElement>(null);
  const pane = useRef<HTMLPreElement>(null);
  const isFollowing = useRef(true);
  const [text, setText] = useState("");

  useEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    ask<{ logs: ReadonlyArray<{ text: string }> }>("logs", { id }).then(
      ({ logs }) => setText(logs[0]?.text.trimEnd() || "(nothing on stderr)"),
      (error) => setText(explain(error)),
    );
  }, [id, props.tick]);
  useLayoutEffect(() => {
    if (isFollowing.current) pane.current?.scrollTo(0, pane.current.scrollHeight);
  }, [text]);

  return (
    <dialog ref={dialog} class="card" aria-labelledby="logs-title" onClose={props.onClose}>
      <header>
        <h2 id="logs-title">
          Logs of <bdi>{name}</bdi>
        </h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </header>
      <pre
        ref={pane}
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          isFollowing.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
        }}
      >
        {text}
      </pre>
    </dialog>
  );
};
