import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { DashboardState } from "../../../../protocol/Dashboard.ts";
import { ask, explain, forgetToken, takeTokenFromAddress } from "./Api.ts";
import { Approvals } from "./Approvals.tsx";
import { Calls } from "./Calls.tsx";
import { Latency } from "./Latency.tsx";
import { Action, Steering } from "./Parts.tsx";
import { Pressing, usePresses } from "./Pressing.ts";
import { Sessions } from "./Sessions.tsx";
import { SignIn } from "./SignIn.tsx";
import { ToolPlayground } from "./ToolPlayground.tsx";
import { Tree } from "./Tree.tsx";
import { usePolled } from "./Watching.ts";

const NOTICE_MS = 6000;

/** A value that changes when the tools may have. Undefined with no runtime, since listing would start one. */
const tickOf = ({ runtime, branches }: DashboardState): string | undefined =>
  runtime === null
    ? undefined
    : branches.map(({ names, state }) => `${names.join()} ${state === "running"}`).join();

const Overview = ({ state }: { readonly state: DashboardState }): JSX.Element => (
  <div class="columns">
    <div class="stack">
      <Tree state={state} />
      <Sessions sessions={state.runtime?.sessions ?? []} />
    </div>
    <div class="stack">
      <Calls state={state} />
      <Latency tools={state.runtime?.latency ?? []} />
    </div>
  </div>
);

/** Sets the scroll padding, so that a focused element is not hidden under the pinned header. */
const keepClearOf = (pinned: HTMLElement | null): void => {
  if (pinned === null) return;
  new ResizeObserver(() => {
    document.documentElement.style.scrollPaddingTop = `${pinned.offsetHeight + 8}px`;
  }).observe(pinned);
};

const Bar = (props: { readonly isTrying: boolean; readonly isStopped: boolean }): JSX.Element => (
  <header class="top">
    <h1 class="brand">
      <img src="icon.svg" alt="" />
      belay
    </h1>
    <nav aria-label="Pages">
      <a href="#overview" aria-current={!props.isTrying && "page"}>
        Overview
      </a>
      <a href="#try" aria-current={props.isTrying && "page"}>
        Try a tool
      </a>
    </nav>
    {props.isStopped ? (
      <Action
        label="Resume"
        class="primary"
        verb="halt"
        params={{ isStopped: false }}
        done="Agents can act again."
      />
    ) : (
      <Action
        label="Emergency stop"
        class="danger"
        verb="halt"
        params={{ isStopped: true }}
        done="The emergency stop is on."
        hint="Interrupt and refuse every call of a tool"
      />
    )}
  </header>
);

export const App = (): JSX.Element => {
  const [polled, refresh] = usePolled();
  const presses = usePresses();
  const [hash, setHash] = useState(location.hash);
  const [notice, setNotice] = useState<{ readonly text: string; readonly isBad: boolean }>();
  const state = polled.access === "given" ? polled.state : undefined;
  const heldCount = state?.held.length ?? 0;

  useEffect(() => {
    addEventListener("hashchange", () => {
      void takeTokenFromAddress().then((hasTaken) => (hasTaken ? refresh() : undefined));
      setHash(location.hash);
    });
  }, [refresh]);
  useEffect(() => {
    document.title = heldCount === 0 ? "belay" : `(${heldCount}) belay`;
  }, [heldCount]);
  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS * (notice?.isBad ? 3 : 1));
    return () => clearTimeout(timer);
  }, [notice]);

  if (polled.access !== "given")
    return <SignIn wasRefused={polled.access === "refused"} onToken={() => void refresh()} />;

  const steer = async (verb: string, params: object, done: string): Promise<void> => {
    await ask(verb, params).then(
      () => setNotice({ text: done, isBad: false }),
      (error) => setNotice({ text: explain(error), isBad: true }),
    );
    await refresh();
  };

  const signOut = (): void => {
    forgetToken();
    void refresh();
  };

  const isTrying = hash === "#try";
  return (
    <Steering.Provider value={steer}>
      <Pressing.Provider value={presses}>
        <div class="pinned" ref={keepClearOf}>
          <Bar isTrying={isTrying} isStopped={state?.isStopped === true} />
          <div class="urgent stack">
            {polled.problem !== undefined && (
              <p class="banner" role="alert">
                {polled.problem} {state && "What you see may be out of date."}
              </p>
            )}
            {state?.isStopped && (
              <p class="banner" role="alert">
                The emergency stop is on. Agents can look at the desktop and at pages, and call no
                other tool.
              </p>
            )}
            {state && (
              <Approvals
                held={state.held}
                sessions={state.runtime?.sessions ?? []}
                nowMs={state.nowMs}
                above={`${state.isStopped} ${polled.problem}`}
              />
            )}
          </div>
        </div>
        <main class="stack" tabIndex={-1}>
          {state?.faults.map((fault) => (
            <p key={fault} class="banner" role="alert">
              {fault} What is running goes on with the last good configuration.
            </p>
          ))}
          {state && !isTrying && <Overview state={state} />}
          {state && <ToolPlayground isShown={isTrying} tick={tickOf(state)} />}
          <footer>
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          </footer>
        </main>
      </Pressing.Provider>
      <div role="status" aria-label="Notices">
        {notice && (
          <div class={`notice ${notice.isBad ? "bad" : ""}`}>
            <p>{notice.text}</p>
            {notice.isBad && (
              <button type="button" onClick={() => setNotice(undefined)}>
                Dismiss
              </button>
            )}
          </div>
        )}
        {heldCount > 0 && <p class="unseen">Calls waiting for your approval: {heldCount}</p>}
      </div>
    </Steering.Provider>
  );
};
