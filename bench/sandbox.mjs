// What a sandbox adds to a server's start, to a call and to memory. It needs Linux and bubblewrap.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { callChecked, measureSmall } from "./calls.mjs";
import { beside, inTurns, mebibytesInUse, start, timeEach } from "./harness.mjs";
import { belayEnv, CLI } from "./subjects.mjs";

const REST_MS = 10_000;
const ENTRIES = { "no sandbox": {}, sandbox: { sandbox: { network: ["example.com"] } } };

const echo = (client) => () => callChecked(client, "s__echo", { text: "hello" }, 5);

export const measureSandbox = async ({ scratch, rounds }) => {
  const cwd = join(scratch, "project");
  mkdirSync(cwd);
  const folderOf = (name) => join(scratch, `with-${name}-`);
  const withEach = (measure) =>
    Object.fromEntries(
      Object.entries(ENTRIES).map(([name, entry]) => {
        // The variable marks the server as this side's.
        const env = belayEnv(
          folderOf(name),
          { s: [beside("echo-server.mjs")] },
          { ...entry, env: { SIDE: folderOf(name) } },
        );
        return [
          name,
          async () => {
            const client = await start([CLI, "serve"], env, cwd);
            await client.request("tools/list");
            return measure(client, name).finally(client.close);
          },
        ];
      }),
    );
  const times = await inTurns(
    withEach(async (client) => {
      const [ms] = await timeEach(1, echo(client));
      await measureSmall(echo(client), 300);
      return { ms, p50: (await measureSmall(echo(client), 500)).p50 };
    }),
    rounds,
  );
  const memory = await inTurns(
    withEach(async (client, name) => {
      await echo(client)();
      await sleep(REST_MS);
      return { mebibytes: mebibytesInUse(folderOf(name)) };
    }),
    1,
  );
  return Object.fromEntries(
    Object.keys(ENTRIES).map((name) => [name, { ...times[name], ...memory[name] }]),
  );
};
