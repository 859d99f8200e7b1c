import { type ComponentChildren, createContext, type JSX } from "preact";
import { useContext, useId, useState } from "preact/hooks";
import type { Tone } from "./Format.ts";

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
  /** What it acts on, for those who cannot see its row. */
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
  const isOff = isBusy || props.isOff === true;
  const press = async ({ currentTarget: button }: MouseEvent): Promise<void> => {
    if (isOff || !(button instanceof HTMLElement)) return;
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
      class={props.class}
      title={props.hint}
      aria-label={props.subject && `${props.label} ${props.subject}`}
      aria-disabled={isOff}
      onClick={(event) => void press(event)}
    >
      {props.label}
    </button>
  );
};
