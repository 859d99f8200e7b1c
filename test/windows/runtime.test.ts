import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Job } from "../../src/native/windows/Jobs.ts";
import { pipeName } from "../../src/native/windows/NamedPipes.ts";
import { replaceFile } from "../../src/native/files/AtomicFile.ts";
import { spawnApart } from "../../src/native/windows/Breakaway.ts";
import { RawClient } from "../support/RawClient.ts";
import { descendantsOf, isWindows, isWine, stillRunning, Workspace } from "../support/Workspace.ts";

/** A stubborn server behind a .cmd file, as every npx server is. */
const behindCmd = (entry) => {
  const workspace = new Workspace();
  const { command, args } = workspace.fixture("s", { stubborn: true });
  fs.writeFileSync(
    workspace.path("run.mjs"),
    `process.argv[2] = ${JSON.stringify(args[1])}; await import(${JSON.stringify(`file:///${args[0]}`)})`,
  );
  fs.writeFileSync(workspace.path("my server.cmd"), `@"${command}" "%~dp0run.mjs"\r\n`);
  return workspace.configure({
    mcpServers: { s: { command: workspace.path("my server"), ...entry } },
  });
};

const socketFiles = (workspace, kind) =>
  fs
    .readdirSync(workspace.path("home/state/run"))
    .filter((name) => name.endsWith(kind))
    .map((name) => workspace.path(`home/state/run/${name}`));

describe.runIf(isWindows)("on Windows", () => {
  test.each(["its input ends", "it is killed"])(
    "nothing is left of a server behind a .cmd file when %s",
    async (ending) => {
      const workspace = behindCmd();
      const client = await workspace.serve();
      await client.call("s__pid");
      const family = descendantsOf(client.child.pid);
      expect(workspace.survivors()).toHaveLength(2);
      if (ending === "it is killed") client.child.kill();
      else client.child.stdin.end();
      await expect.poll(() => [...stillRunning(family), ...workspace.survivors()]).toEqual([]);
    },
  );

  test("a killed daemon leaves nothing either, and status gives a server's memory", async () => {
    const workspace = behindCmd({ isolation: "shared" }).withDaemon();
    await workspace.run("call s.pid");
    expect((await workspace.run("status")).stdout).toMatch(/[1-9]\d+(\.\d)? MiB/);
    process.kill((await workspace.json("daemon status")).pid);
    await expect.poll(() => workspace.survivors()).toEqual([]);
  });

  test("a job takes in what its leader had started before", async () => {
    const workspace = behindCmd();
    const leader = workspace.spawn(["/c", workspace.path("my server.cmd")], { command: ["cmd"] });
    await expect.poll(() => workspace.survivors()).toHaveLength(2);
    const job = new Job();
    job.adopt(leader.pid);
    job.close();
    await expect.poll(() => workspace.survivors()).toEqual([]);
  });

  test.each([
    ["lets a process leave", 0x2800, true],
    ["lets none leave", 0x2000, false],
  ])(
    "no other client's server ends with a client's job that %s",
    async (_kind, flags, hasDaemon) => {
      const workspace = Workspace.sharing({ s: {} }).withDaemon();
      const first = new RawClient(workspace.spawn(["serve"]));
      const job = new Job(flags);
      job.adopt(first.child.pid);
      await first.request("initialize", { protocolVersion: "2025-11-25", capabilities: {} });
      await first.call("s__pid");
      expect(first.child.errorText).toMatch(hasDaemon ? /^$/ : /belay daemon start/);
      const second = await workspace.serve();
      const { text } = await second.call("s__pid");
      job.terminate();
      await first.child.ended;
      expect((await second.call("s__pid")).text).toBe(text);
    },
  );

  test("a call just before the end of input is answered through the daemon", async () => {
    const client = await Workspace.sharing({ s: {} }).withDaemon().serve();
    const answer = client.call("s__wait", { ms: 300 });
    client.child.stdin.end();
    expect((await answer).text).toBe("waited");
  });

  test("a pipe tells a stranger nothing, at either end", async () => {
    const workspace = Workspace.sharing({ s: {} }).withDaemon();
    const { pid } = await workspace.json("daemon start");
    const name = pipeName(fs.readFileSync(socketFiles(workspace, ".sock")[0], "utf8"));
    const heardBy = async (socket) => {
      const chunks = [];
      socket
        .on("error", () => {})
        .on("data", (chunk) => chunks.push(chunk))
        .write(Buffer.alloc(64));
      await new Promise((resolve) => socket.on("close", resolve));
      return Buffer.concat(chunks).length;
    };
    expect(await heardBy(connect(name))).toBeLessThanOrEqual(64);

    process.kill(pid);
    await expect.poll(() => stillRunning([pid])).toEqual([]);
    const heard = [];
    const stranger = createServer((socket) => heard.push(heardBy(socket)));
    await once(stranger.listen(name), "listening");
    onTestFinished(() => stranger.close());
    expect(await workspace.run("call s.echo")).toEqual({ code: 0, stdout: "{}\n", stderr: "" });
    expect((await Promise.all(heard)).map((bytes) => bytes <= 64)).toEqual([true]);
  });

  test("a file is replaced while it is open", () => {
    const path = new Workspace().path("token");
    fs.writeFileSync(path, "old");
    const open = fs.openSync(path, "r");
    replaceFile(path, "new");
    fs.closeSync(open);
    expect(fs.readFileSync(path, "utf8")).toBe("new");
  });

  test("a process that is started apart gets its arguments as they are", async () => {
    const words = ["a b", 'say "so"', "end\\", 'slash\\"', "", "C:\\a b\\", "é"];
    const args = ["-p", "JSON.stringify(process.argv.slice(1))", ...words];
    const workspace = new Workspace();
    const apart = spawnApart(
      { command: process.execPath, args, env: process.env, cwd: "C:\\" },
      workspace.path("log"),
    );
    await expect.poll(apart.exitCode).toBe(0);
    expect(JSON.parse(apart.said())).toEqual(words);
    apart.close();
  });

  test("a server gets Windows's own variables, and its entry's in any case; the doctor finds Edge", async () => {
    const workspace = Workspace.with(
      { s: { entry: { env: { temp: "C:\\own" } } } },
      { browser: { enabled: true } },
    );
    const programs = process.env["ProgramFiles(x86)"];
    const edge = join(programs, "Microsoft/Edge/Application/msedge.exe");
    if (isWine) fs.cpSync(join(process.env.SystemRoot, "System32/hostname.exe"), edge);
    const { env } = JSON.parse((await (await workspace.serve()).call("s__env")).text);
    const given = Object.entries(env).filter(([name]) =>
      /^(temp|ProgramFiles\(x86\))$/i.test(name),
    );
    expect(given.map(([, value]) => value).toSorted()).toEqual(["C:\\own", programs].toSorted());
    expect((await workspace.run("doctor")).stdout).not.toContain("No browser was found");
  });

  test("the state lies outside AppData, and what 0.1.0 kept there still opens", async () => {
    const workspace = new Workspace();
    const { BELAY_HOME, ...env } = {
      ...workspace.env,
      USERPROFILE: workspace.folder,
      LOCALAPPDATA: workspace.path("Local"),
    };
    await workspace.run("token create old");
    fs.cpSync(join(BELAY_HOME, "state"), workspace.path("Local/belay/Data"), { recursive: true });
    await workspace.run("token create new", { env });
    fs.rmSync(workspace.path("Local"), { recursive: true });
    expect((await workspace.run("token list", { env })).stdout).toMatch(/old.*new|new.*old/s);
  });

  test("npm is found beside belay's Node", async () => {
    const workspace = new Workspace();
    const { args } = workspace.fixture("s");
    fs.writeFileSync(
      workspace.path("package.json"),
      JSON.stringify({ scripts: { s: `node "${args[0]}"` } }),
    );
    workspace.configure({
      mcpServers: {
        s: {
          command: "npm",
          args: ["run", "-s", "s"],
          env: {
            PATH: execFileSync("cmd", ["/c", "echo %SystemRoot%\\System32"], {
              encoding: "utf8",
            }).trim(),
          },
        },
      },
    });
    expect(await workspace.run("call s.echo")).toMatchObject({ code: 0, stdout: "{}\n" });
  });
});
