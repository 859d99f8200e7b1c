import type { JSX } from "preact";
import { duration } from "../../../../protocol/Dashboard.ts";
import type { LatencyReport } from "../../../../protocol/Reports.ts";
import { Card } from "./Parts.tsx";

export const Latency = ({
  tools,
}: {
  readonly tools: ReadonlyArray<LatencyReport>;
}): JSX.Element | null => {
  const slowestMs = Math.max(10, ...tools.map(({ p95Ms }) => p95Ms ?? 0));
  // One tool may take a millisecond and the next a minute.
  const width = (ms: number | null): string =>
    `${(100 * Math.log1p(ms ?? 0)) / Math.log1p(slowestMs)}%`;
  if (tools.length === 0) return null;
  return (
    <Card title="Latency by tool" aside={<span class="muted">Bars are on a log scale</span>}>
      <div class="scroller" tabIndex={0} role="group" aria-label="Each tool's latency">
        <table class="latency">
          <thead>
            <tr>
              <th>Tool</th>
              <th class="number">Calls</th>
              <th class="number">Failed</th>
              <th class="number">Median</th>
              <th class="number">95th</th>
              <td aria-hidden="true" />
            </tr>
          </thead>
          <tbody>
            {tools.map(({ tool, calls, failures, medianMs, p95Ms }) => (
              <tr key={tool}>
                <td class="name cut" title={tool}>
                  <bdi>{tool}</bdi>
                </td>
                <td class="number">{calls}</td>
                <td class={`number ${failures > 0 ? "failures" : "muted"}`}>{failures}</td>
                <td class="number">{duration(medianMs)}</td>
                <td class="number">{duration(p95Ms)}</td>
                <td aria-hidden="true">
                  <div class="bar" hidden={medianMs === null}>
                    <span style={{ width: width(p95Ms) }} />
                    <span style={{ width: width(medianMs) }} />
                  </div>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
};
