import type { JSX } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { PlaygroundReport, ToolReport } from "../../../../protocol/Dashboard.ts";
import { stringifyJson } from "../../../../protocol/json/JsonText.ts";
import { ask, explain, Refused } from "./Api.ts";
import { Fields, fieldsOf, readFields } from "./Fields.tsx";
import { Outcome } from "./Outcome.tsx";
import { Card, Empty } from "./Parts.tsx";
import { Pressing } from "./Pressing.ts";

const SHOWN_TOOLS = 500;
const MAY_HAVE_RUN = "The call may have taken effect: check before repeating it.";

type Progress =
  | { readonly stage: "ready" | "running" }
  | { readonly stage: "failed"; readonly problem: string }
  | { readonly stage: "ended"; readonly attempt: PlaygroundReport; readonly tookMs: number };

const labelOf = ({ capability, name }: ToolReport): string => `${capability}.${name}`;

const Form = ({ tool }: { readonly tool: ToolReport }): JSX.Element => {
  const fields = fieldsOf(tool.inputSchema);
  const [progress, setProgress] = useState<Progress>({ stage: "ready" });
  const running = useRef<AbortController | undefined>(undefined);
  const { mustWait, note } = useContext(Pressing);
  useEffect(() => () => running.current?.abort(), []);

  const send = async (args: object): Promise<Progress> => {
    const { signal } = (running.current = new AbortController());
    const startedMs = performance.now();
    try {
      const params = { capability: tool.capability, tool: tool.name, arguments: args };
      const attempt = await ask<PlaygroundReport>("call", params, signal);
      return { stage: "ended", attempt, tookMs: performance.now() - startedMs };
    } catch (error) {
      if (error instanceof Refused) return { stage: "failed", problem: error.message };
      return {
        stage: "failed",
        problem: `${signal.aborted ? "Cancelled." : explain(error)} ${MAY_HAVE_RUN}`,
      };
    } finally {
      running.current = undefined;
    }
  };

  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (running.current !== undefined || mustWait("call")) return;
    try {
      void send(readFields(fields, new FormData(event.target as HTMLFormElement))).then(
        setProgress,
      );
      note("call", false);
      setProgress({ stage: "running" });
    } catch (error) {
      setProgress({ stage: "failed", problem: (error as Error).message });
    }
  };

  const isRunning = progress.stage === "running";
  return (
    <Card title={labelOf(tool)} class="trial">
      <form onSubmit={submit}>
        {tool.description && <p class="description">{tool.description}</p>}
        <Fields fields={fields} />
        <details>
          <summary>Input schema</summary>
          <pre tabIndex={0}>{stringifyJson(tool.inputSchema, 2)}</pre>
        </details>
        <div class="actions">
          <button
            class={`primary ${isRunning ? "off" : ""}`}
            aria-disabled={isRunning || mustWait("call")}
          >
            Call
          </button>
          {isRunning && (
            <button type="button" onClick={() => running.current?.abort()}>
              Cancel
            </button>
          )}
          <span class="muted">It really runs, under your policy, in the session “dashboard”.</span>
        </div>
      </form>
      <div class="outcome" role="status" aria-label="Result">
        {isRunning && <p class="muted">Running…</p>}
        {progress.stage === "failed" && <p class="problem">{progress.problem}</p>}
        {progress.stage === "ended" && <Outcome {...progress} />}
      </div>
    </Card>
  );
};

const adviceFor = (tools: ReadonlyArray<ToolReport> | undefined): string => {
  if (tools === undefined) return "Listing the tools…";
  return tools.length === 0
    ? "There are no tools. The overview shows which servers are configured, and which have failed."
    : "Choose a tool to try.";
};

/** The form for calling a tool. It is hidden, not unmounted, so that a call goes on in other tabs. */
export const ToolPlayground = (props: {
  readonly isShown: boolean;
  readonly tick: string | undefined;
}): JSX.Element => {
  const { isShown, tick } = props;
  const wasShown = useRef(false);
  const [tools, setTools] = useState<ReadonlyArray<ToolReport>>();
  const [problem, setProblem] = useState<string>();
  const [filter, setFilter] = useState("");
  const [chosen, setChosen] = useState<string>();
  useEffect(() => {
    const isOpening = isShown && !wasShown.current;
    wasShown.current = isShown;
    if (!isOpening && (!isShown || tick === undefined)) return;
    ask<{ tools: ReadonlyArray<ToolReport> }>("tools").then(
      (answer) => {
        setTools(answer.tools);
        setProblem(undefined);
      },
      (error) => setProblem(explain(error)),
    );
  }, [isShown, tick]);

  const shown = (tools ?? [])
    .map(labelOf)
    .filter((label) => label.toLowerCase().includes(filter.trim().toLowerCase()))
    .slice(0, SHOWN_TOOLS);
  const count = tools && (shown.length < tools.length ? `${shown.length} of ` : "") + tools.length;
  const tool = tools?.find((each) => labelOf(each) === chosen);
  return (
    <div class="columns" hidden={!isShown}>
      <Card title="Tools" aside={<span class="muted">{count}</span>}>
        <div class="picker">
          <input
            type="search"
            aria-label="Filter the tools"
            placeholder="Filter"
            value={filter}
            onInput={({ currentTarget }) => setFilter(currentTarget.value)}
          />
          <select
            size={20}
            aria-label="Tool"
            onChange={({ currentTarget }) => setChosen(currentTarget.value)}
          >
            {shown.map((label) => (
              <option key={label} value={label} selected={label === chosen}>
                {label}
              </option>
            ))}
          </select>
        </div>
      </Card>
      {tool === undefined ? (
        <div class="card">
          <Empty>{problem ?? adviceFor(tools)}</Empty>
        </div>
      ) : (
        <Form key={chosen} tool={tool} />
      )}
    </div>
  );
};
