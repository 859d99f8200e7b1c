import { type ComponentChildren, createContext, type JSX } from "preact";
import { useContext, useEffect, useId, useRef, useState } from "preact/hooks";
import type { Tone } from "./Format.ts";
import { Pressing } from "./Pressing.ts";

/** Sends one request that changes something, and then tells the user `done`, or why not. */
export const Steering = createContext<
  (verb: string, params: object, done: string) => Promise<void>
>(() => Promise.resolve());

export const Card = (props: {
  readonly title: string;
  readonly aside?: ComponentChildren;
  readonly class?: string;
  readonly children: ComponentChildren;
}): JSX.Element => {
  const id = useId();
  return (
    <section class={`card ${props.class ?? ""}`} aria-labelledby={id}>
      <header>
        <h2 id={id} tabIndex={-1}>
          {props.title}
        </h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
};

export const Dialog = (props: {
  readonly title: string;
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}): JSX.Element => {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="card" aria-labelledby={id} onClose={props.onClose}>
      <header>
        <h2 id={id}>
          <bdi>{props.title}</bdi>
        </h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </header>
      {props.children}
    </dialog>
  );
};

export const Badge = ({
  tone,
  word,
}: {
  readonly tone: Tone;
  readonly word: string;
}): JSX.Element => <span class={`badge ${tone}`}>{word}</span>;

export const Empty = ({ children }: { readonly children: ComponentChildren }): JSX.Element => (
  <p class="empty">{children}</p>
);

/** A button that sends one request. It is never `disabled`, which would drop the keyboard's focus. */
export const Action = (props: {
  readonly label: string;
  /** What the button acts on, for screen readers. */
  readonly subject?: string;
  readonly verb: string;
  readonly params: object;
  readonly done: string;
  readonly class?: string;
  readonly hint?: string;
  readonly isOff?: boolean;
}): JSX.Element => {
  const steer = useContext(Steering);
  const [isBusy, setBusy] = useState(false);
  const { mustWait, note } = useContext(Pressing);
  const isOff = isBusy || props.isOff === true;
  const press = async ({ currentTarget: button, detail }: MouseEvent): Promise<void> => {
    if (isOff || mustWait(props.verb) || !(button instanceof HTMLElement)) return;
    note(props.verb, detail > 0);
    const heading = button.closest("section")?.querySelector("h2");
    setBusy(true);
    await steer(props.verb, props.params, props.done);
    setBusy(false);
    // The button may go with its row. The focus then stays near, and never lands on another button.
    requestAnimationFrame(() => {
      if (button.isConnected || document.activeElement !== document.body) return;
      (heading?.isConnected ? heading : document.querySelector("main"))?.focus({
        preventScroll: true,
      });
    });
  };
  return (
    <button
      type="button"
      class={`${props.class ?? ""} ${isOff ? "off" : ""}`}
      title={props.hint}
      aria-label={props.subject && `${props.label} ${props.subject}`}
      aria-disabled={isOff || mustWait(props.verb)}
      onClick={(event) => void press(event)}
    >
      {props.label}
    </button>
  );
};
