import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { canSandbox, confine, FETCHERS, KEY, SHELL, site, USERS } from "../support/Confined.ts";
import { opener, textOf, useChromium } from "../support/Dashboard.ts";
import { Household } from "../support/Household.ts";
import { PACKAGE, RegistryWorkspace } from "../support/Registry.ts";
import { descendantsOf, inProject, processTable, stillRunning } from "../support/Workspace.ts";

const FILESYSTEM = inProject("node_modules/.bin/mcp-server-filesystem");
const refused = (words = /^/) => expect.objectContaining({ message: expect.stringMatching(words) });

describe.runIf(canSandbox).each(USERS)("as %s", (_name, user) => {
  test("the official filesystem server, told that it may have /, has its working folder alone", async () => {
    const { home, client } = await confine(
      { command: FILESYSTEM, args: ["/"], sandbox: true },
      { user },
    );
    const read = (name) => client.call("s__read_text_file", { path: home.at(name) });
    const write = (name) => client.call("s__write_file", { path: home.at(name), content: "new" });
    expect((await read("./notes")).text).toBe("mine");
    await write("./made");
    expect(home.text("./made")).toBe("new");
    for (const name of ["~/.ssh/id", "other/file", "home/belay.json"])
      expect(await read(name)).toMatchObject({
        isError: true,
        text: expect.not.stringContaining(KEY),
      });
    for (const name of ["~/made", "other/made", "made", "../made", "home/made"])
      expect([(await write(name)).isError, existsSync(home.at(name))]).toEqual([true, false]);
  });

  test("a shell cannot reach the home folder, belay, other processes or the system's secrets", async () => {
    const { home, client, run } = await confine(
      { ...SHELL, env: { "odd-name": "a b", TOKEN: "hush-hush" }, sandbox: true },
      { user },
    );
    expect(await run('echo kept > "$TMPDIR/t" && cat "$TMPDIR/t" notes && echo $TOKEN')).toBe(
      "kept\nminehush-hush\n",
    );
    expect(await run("tr '\\0' '\\n' < /proc/$PPID/environ | grep -e odd -e SANDBOX")).toBe(
      "odd-name=a b\n",
    );
    for (const command of [
      "cat ~/.ssh/id",
      `cat /proc/1/root${home.at("~/.ssh/id")}`,
      "cat /etc/shadow",
      "touch /etc/made",
      "touch /tmp/made",
      "touch /dev/made",
      `echo {} > "${home.at("home/belay.json")}"`,
      `kill -0 ${client.child.pid}`,
    ])
      expect(await run(command), command).toEqual(refused());
    expect(processTable().filter(({ args }) => args.includes("hush-hush"))).toEqual([]);
  });

  test.each(Object.keys(FETCHERS))(
    "%s reaches one allowed site, and not another",
    async (language) => {
      const [allowed, other] = [await site("allowed"), await site("other")];
      const { home, run } = await confine(
        { ...SHELL, sandbox: { network: [`localhost:${allowed.port}`] } },
        { user },
      );
      const get = (host) => run(FETCHERS[language](`http://${host}/`));
      expect([
        await get(`127.0.0.1:${allowed.port}`),
        await get(`localhost:${allowed.port}`),
      ]).toEqual(["allowed", "allowed"]);
      expect([
        await get(`127.0.0.1:${other.port}`),
        await get("other.invalid"),
        other.hits,
      ]).toEqual([refused(), refused(), 0]);
      expect((await home.run("logs s", { cwd: home.project, ...user })).stdout).toContain(
        'refused other.invalid. To allow it, add to its "sandbox": "network": ["other.invalid"]',
      );
    },
  );

  test("a name is reached on the web's ports, through the user's proxy", async () => {
    const [target, asked] = [await site("named"), []];
    const proxy = createServer((client) =>
      client
        .on("error", () => {})
        .once("data", (head) => {
          asked.push(String(head).split(" ")[1]);
          client.write("HTTP/1.1 200 OK\r\n\r\n");
          client.pipe(connect(target.port, "127.0.0.1")).pipe(client);
        }),
    );
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => proxy.close());
    const env = { HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}` };
    const { run } = await confine(
      { ...SHELL, sandbox: { network: ["*.site.invalid"] } },
      { user, env },
    );
    for (const fetcher of Object.values(FETCHERS)) {
      expect(await run(fetcher("http://api.site.invalid/"))).toBe("named");
      expect(await run(fetcher("http://api.site.invalid:443/"))).toBe("named");
      expect(await run(fetcher("http://othersite.invalid/"))).toEqual(refused());
      expect(await run(fetcher("http://127.0.0.1/"))).toEqual(refused());
    }
    expect(new Set(asked)).toEqual(new Set(["api.site.invalid:80", "api.site.invalid:443"]));
  });

  test("no process is left after SIGKILL, not even one that left its session", async () => {
    const { client, run } = await confine({ ...SHELL, sandbox: true }, { user });
    await run(`setsid sh -c "trap '' TERM; sleep 60" >/dev/null 2>&1 &`);
    const pids = descendantsOf(client.child.pid);
    expect(
      stillRunning(pids)
        .map(({ args }) => args)
        .join(),
    ).toContain("sleep 60");
    client.child.kill("SIGKILL");
    await expect.poll(() => stillRunning(pids)).toEqual([]);
  });
});

describe.runIf(canSandbox)("grants", () => {
  test("a write list replaces the working folder, and what is denied wins", async () => {
    const sandbox = {
      read: ["~/notes"],
      write: ["${workspaceFolder}/out"],
      denyRead: ["~/notes/diary"],
      denyWrite: ["${workspaceFolder}/out/deep/kept"],
    };
    const files = { "~/notes/list": "milk", "~/notes/diary": "dear", "./out/deep/kept": "kept" };
    const { home, run } = await confine({ ...SHELL, sandbox }, { files });
    expect(await run("echo a > out/deep/new && cat notes ~/notes/list out/deep/kept")).toBe(
      "minemilkkept",
    );
    expect(home.text("./out/deep/new")).toBe("a\n");
    for (const command of [
      "touch made",
      "touch ~/notes/made",
      "cat ~/notes/diary",
      "echo > out/deep/kept",
      "mv out/deep out/moved",
    ])
      expect(await run(command), command).toEqual(refused());
  });

  test("belay's folders and the session's sockets stay out of reach under any grant", async () => {
    const sandboxed = (home) => {
      home.env.XDG_RUNTIME_DIR = home.at("run");
      return { ...SHELL, sandbox: { read: ["/", "~"], write: [home.folder] } };
    };
    const { home, run } = await confine(sandboxed, { files: { "run/bus": "" } });
    expect(await run(`cat ~/.ssh/id && cd "${home.folder}" && touch other/made`)).toBe(KEY);
    for (const command of [
      "cat home/belay.json",
      "touch home/made",
      "mv home moved",
      "ls run/bus",
      "ls home/state/run/*",
    ])
      expect(await run(`cd "${home.folder}" && ${command}`), command).toEqual(refused());
  });

  test("a denied file that is saved anew ends the server, and the next one is denied it too", async () => {
    const { home, client, run } = await confine(
      { ...SHELL, sandbox: { denyRead: [".env"] } },
      { files: { "./.env": "old" } },
    );
    expect(await run("cat .env")).toEqual(refused());
    renameSync(home.write("./.env.new", "fresh").at("./.env.new"), home.at("./.env"));
    await expect.poll(() => client.child.errorText).toContain(".env was replaced");
    await run("true");
    expect(await run("cat .env")).toEqual(refused(/denied/));
  });

  test("a file that the configuration refers to is out of reach, or the server does not start", async () => {
    const home = new Household({ "./.env": "TOKEN=hush-hush-hush" });
    const envFile = home.at("./.env");
    const listed = async (s, other = {}) => {
      home.write("home/belay.json", {
        mcpServers: { s: { ...SHELL, ...s }, other: { ...SHELL, ...other } },
      });
      const { stdout, stderr } = await home.belay("list s --standalone");
      return stdout + stderr;
    };
    const refusal = `could reach ${envFile}`;
    expect(await listed({ sandbox: { write: [] } }, { envFile })).toContain(refusal);
    expect(await listed({ sandbox: true, envFile })).toContain(refusal);
    expect(await listed({ sandbox: { write: [] }, envFile })).toContain("run(");
    expect(await listed({ sandbox: { denyRead: [".env"] } }, { envFile })).toContain("run(");
  });

  test("a descriptor that belay's parent left open does not pass in", async () => {
    const { home } = await confine({ ...SHELL, sandbox: true });
    const leaking = [
      "bash",
      "-c",
      'exec "$@" 40<~/.ssh/id',
      "bash",
      process.execPath,
      inProject("dist/cli.cjs"),
    ];
    const { stdout } = await home.run(
      ["call", "--standalone", "s.run", "command=readlink /proc/$PPID/fd/40"],
      { command: leaking, cwd: home.project },
    );
    expect(stdout.trim()).toBe("/dev/null");
  });

  test.each([
    [{ denyWrite: [".mcp.json"] }, "cannot be kept from being written"],
    [{ write: ["~/memory.json"] }, "memory.json does not exist"],
  ])("%j cannot be kept to, and says so", async (sandbox, words) => {
    const { home } = await confine({ ...SHELL, sandbox });
    expect((await home.belay("list s")).stderr).toContain(words);
  });

  test("a script has its code and its modules, and not the rest of the folder that they are in", async () => {
    const files = {
      "~/all/package.json": "{}",
      "~/all/.env": "",
      "~/all/tax/return": "",
      "~/all/tools/main.cjs": 'require("shell")',
      "~/node_modules/shell/index.js": readFileSync(SHELL.args[0]),
    };
    const { run } = await confine(
      { ...SHELL, args: ["~/all/tools/main.cjs"], sandbox: true },
      { files },
    );
    expect(await run("ls -A ~/all")).toBe("package.json\ntools\n");
  });

  test("a server that starts in the home folder does not get it", async () => {
    const { run } = await confine({ ...SHELL, sandbox: true }, { cwd: "~/" });
    expect([await run("ls -A"), await run("touch made")]).toEqual(["", refused(/Read-only/)]);
  });

  test("a configuration in the project cannot be edited, or the server does not start", async () => {
    const config = { mcpServers: { s: { ...SHELL, sandbox: true } } };
    const files = { "./tools/agents.json": config, "./agents.json": config };
    const below = await confine({}, { files, flags: ["--config", "tools/agents.json"] });
    for (const command of ["echo > tools/agents.json", "touch tools/new", "mv tools moved"])
      expect(await below.run(command), command).toEqual(refused());
    expect((await below.home.belay("list s --config agents.json")).stderr).toContain(
      "could replace belay's",
    );
  });

  test("a link that a server or a repository has planted opens nothing", async () => {
    const planted = (sandbox, script) => (home) => {
      symlinkSync(home.at("~/.ssh"), home.at("./out"));
      symlinkSync(home.at("~/work/main.cjs"), home.at("./main.cjs"));
      return { ...SHELL, ...(script && { args: [script] }), sandbox };
    };
    const files = {
      "~/work/package.json": "{}",
      "~/work/main.cjs": "console.error(`has ${require('fs').readdirSync(__dirname)}`)",
    };
    const listed = async (...entry) =>
      (await (await confine(planted(...entry), { files })).home.belay("list s")).stderr;
    expect(await listed({ write: ["${workspaceFolder}/out"] })).toContain(
      "is a link that leads out",
    );
    expect(await listed(true, "main.cjs")).toContain("Cannot find module");
  });

  test("a package is installed with none of the server's files and secrets, and runs with no registry", async () => {
    const other = await site("other");
    const tries = `cat ~/key "$INIT_CWD/notes"; echo "token=$TOKEN$UV_INDEX$BUN_AUTH_TOKEN$npm_config__password"; touch ~/made "$INIT_CWD/made"; ${FETCHERS.node(`http://127.0.0.1:${other.port}`)}`;
    const workspace = await RegistryWorkspace.open();
    workspace.publish("1.0.0", { scripts: { postinstall: `(${tries}) > seen 2>/dev/null; true` } });
    execFileSync("sh", ["-c", "echo private | tee user/key > project/notes"], {
      cwd: workspace.folder,
    });
    const secrets = {
      TOKEN: "hush",
      UV_INDEX: "https://hush@a.invalid/",
      BUN_AUTH_TOKEN: "hush",
      npm_config__password: "hush",
    };
    const entry = { command: "npx", args: ["-y", PACKAGE], env: secrets, sandbox: true };
    const { file, env } = await workspace.configure({ mcpServers: { p: entry } }).throughBelay();
    expect(env.TOKEN).toBe("hush");
    expect(execFileSync("cat", [file.replace("main.cjs", "seen")], { encoding: "utf8" })).toBe(
      "token=\n",
    );
    expect([
      other.hits,
      ...["user/made", "project/made", "user/.npm"].map((name) => existsSync(workspace.path(name))),
    ]).toEqual([0, false, false, false]);
    expect((await workspace.throughBelay()).file).toBe(file);
    expect(workspace.downloads).toBe(1);
  });

  test("where no sandbox can be made, the server does not start, and the doctor says how to get one", async () => {
    const home = new Household();
    home.write("home/belay.json", {
      mcpServers: { s: home.fixture("s", { entry: { sandbox: true } }) },
    });
    const without = (...flags) => [
      "bwrap",
      "--unshare-user",
      "--dev-bind",
      "/",
      "/",
      ...flags,
      process.execPath,
      inProject("dist/cli.cjs"),
    ];
    const doctor = async (command) =>
      (await home.run("doctor", { command, cwd: home.project })).stdout;
    expect(await doctor(without("--ro-bind", "/dev/null", "/usr/bin/bwrap"))).toContain(
      'Install the package "bubblewrap"',
    );
    expect(await doctor(without("--disable-userns"))).toContain(
      "Let bubblewrap make user namespaces",
    );
    expect(home.ledger("started")).toEqual([]);
  });
});

describe.runIf(canSandbox)("the dashboard", () => {
  const open = opener(useChromium());
  test("shows a refused host, with the line that would allow it", async () => {
    const { home, run } = await confine({ ...SHELL, sandbox: true });
    await run(FETCHERS.node("http://other.invalid/"));
    const page = await open(home);
    await page.button("Logs of s").first().click();
    await textOf(page.locator("pre")).toContain('"network": ["other.invalid"]');
  });
});

test.each([
  [{ command: "x", sandbox: { netwrok: [] } }, 'Did you mean "network"'],
  [{ command: "x", sandbox: { network: ["https://a.example/"] } }, "with no scheme or path"],
  [{ command: "x", sandbox: { denyRead: ["*.env"] } }, "no globs"],
  [{ url: "https://a.example/", sandbox: true }, 'only a server with a "command"'],
])("the entry %j is wrong", (s, words) => {
  for (const name of ["./belay.json", "./.mcp.json"])
    expect(new Household({ [name]: { mcpServers: { s } } }).load(name).servers.s).toContain(words);
});

test("add --sandbox sets it, and VS Code's sandboxed servers are imported with theirs", async () => {
  const servers = {
    code: {
      command: "x",
      sandboxEnabled: true,
      sandbox: { filesystem: { allowWrite: ["out"], denyRead: ["~/.aws"] } },
    },
    plain: { command: "y" },
  };
  const home = new Household({
    "./.vscode/mcp.json": { servers, sandbox: { network: { allowedDomains: ["*.a.example"] } } },
  });
  await home.belay("add new --sandbox -- z");
  await home.belay("import vscode");
  expect(home.json("home/belay.json").mcpServers.new).toEqual({ command: "z", sandbox: true });
  const { code, plain } = home.json("./belay.json").mcpServers;
  expect([code.sandbox, plain.sandbox]).toEqual([
    { write: ["${workspaceFolder}/out"], denyRead: ["~/.aws"], network: ["*.a.example"] },
    undefined,
  ]);
});

test("share, import --force and uninstall do not take a sandbox away in silence", async () => {
  const home = new Household({ "~/.cursor/mcp.json": { mcpServers: { s: { command: "x" } } } });
  for (const line of ["import cursor", "install cursor", "add s --force --sandbox -- x", "share s"])
    await home.belay(line);
  expect(home.json("home/belay.json").mcpServers.s).toEqual({
    command: "x",
    sandbox: true,
    isolation: "shared",
  });
  const { stdout, stderr } = await home.belay("uninstall cursor");
  expect(stdout + stderr).toContain("it had a sandbox in belay");
  await home.belay("import cursor --force");
  expect(home.json("home/belay.json").mcpServers.s.sandbox).toBe(true);
});
