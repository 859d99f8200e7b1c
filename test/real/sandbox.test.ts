import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { confine, FETCHERS, KEY, site, USERS } from "../support/Confined.ts";
import { descendantsOf, stillRunning } from "../support/Workspace.ts";
import { shellBin } from "./install.mjs";
import { fetcher } from "./Servers.ts";

describe.each(USERS)("as %s", (_name, user) => {
  test("mcp-server-commands has its folder and one site, and leaves nothing when belay is killed", async () => {
    const [allowed, other] = [await site("allowed"), await site("other")];
    const sandbox = { network: [`127.0.0.1:${allowed.port}`] };
    const { home, client } = await confine({ command: shellBin, sandbox }, { user });
    const run = async (command) =>
      JSON.stringify((await client.call("s__run_command", { command })).content);
    const policy = home.text("home/belay.json");
    expect(await run("cat notes")).toContain("mine");
    expect(await run("cat ~/.ssh/id")).not.toContain(KEY);
    expect(await run(`touch ../made ~/made; echo > "${home.at("home/belay.json")}"`)).toContain(
      "Read-only",
    );
    expect([
      existsSync(home.at("made")),
      existsSync(home.at("~/made")),
      home.text("home/belay.json"),
    ]).toEqual([false, false, policy]);
    for (const get of Object.values(FETCHERS))
      for (const { port } of [allowed, other]) await run(get(`http://127.0.0.1:${port}/`));
    expect([allowed.hits, other.hits]).toEqual([2, 0]);

    await run("setsid sleep 60 >/dev/null 2>&1 &");
    const pids = descendantsOf(client.child.pid);
    client.child.kill("SIGKILL");
    await expect.poll(() => stillRunning(pids)).toEqual([]);
  }, 60_000);

  test("mcp-server-fetch, from a conda environment, reaches the allowed site alone", async () => {
    const [allowed, other] = [await site("allowed"), await site("other")];
    const sandbox = { network: [`localhost:${allowed.port}`] };
    const { client } = await confine(
      { ...fetcher(), args: ["--ignore-robots-txt"], sandbox },
      { user },
    );
    const get = ({ port }) =>
      client.call("s__fetch", { url: `http://localhost:${port}/`, raw: true });
    expect((await get(allowed)).text).toContain("allowed");
    expect([(await get(other)).isError, other.hits]).toEqual([true, 0]);
  }, 60_000);
});
