// What an installed belay has to do. Each check takes an Installation, and throws if it fails.
import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { root } from "../../scripts/project.mjs";
import { Display } from "../support/Display.mjs";

const SERVER = join(root, "test/fixtures/server.mjs");
const CONSUMERS = ["consumer.ts", "cursor-consumer.ts"];
const PAGE = `<title>Shop</title><button onclick="this.textContent = 'Thanks'">Rope</button>`;

const configure = (installed, more) => {
  const s = { command: "node", args: [SERVER, "{}"] };
  writeFileSync(installed.config, JSON.stringify({ mcpServers: { s }, ...more }));
};

const withDaemon = async (installed, work) => {
  try {
    await work();
  } finally {
    await installed.belay("daemon", "stop");
  }
};

const withPage = async (work) => {
  const site = createServer((_request, response) =>
    response.setHeader("content-type", "text/html").end(PAGE),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  try {
    await work(`http://127.0.0.1:${site.address().port}/`);
  } finally {
    site.close().closeAllConnections();
  }
};

const withCalculator = async (installed, work) => {
  const display = await Display.start();
  const { env } = installed;
  installed.env = { ...env, ...display.env, PATH: env.PATH };
  try {
    await display.open("galculator");
    await work();
  } finally {
    installed.env = env;
    await display.stop();
  }
};

const click = (installed, capability, name, expect) => {
  const steps = [{ kind: "click", selector: { name }, expect }];
  return installed.belay("call", `${capability}.act`, "--args", JSON.stringify({ steps }));
};

const cli = async (installed) => {
  configure(installed);
  assert.match(await installed.belay("--version"), /^belay v?\d+\.\d+\.\d+/);
  await installed.belay("add", "t", "--", "node", SERVER, "{}");
  const answer = await installed.belay("call", "t.echo", "word=rope", "--standalone");
  assert.deepEqual(JSON.parse(answer), { word: "rope" });
};

const daemon = (installed) =>
  withDaemon(installed, async () => {
    configure(installed);
    const pid = await installed.belay("call", "s.pid");
    assert.equal(await installed.belay("call", "s.pid"), pid);
    assert.match(await installed.belay("calls"), /s\.pid/);
  });

const dashboard = (installed) =>
  withDaemon(installed, async () => {
    configure(installed);
    await installed.belay("call", "s.pid");
    const token = await installed.belay("token", "create", "me", "--role", "admin");
    const executablePath = await installed.run(["sh", "-c", "command -v chromium"]);
    const viewer = await chromium.launch({ executablePath });
    const ui = installed.spawn(["belay", "ui", "--no-open", "--json"]);
    const ended = once(ui, "exit");
    try {
      const { url } = JSON.parse(await Promise.race([once(ui.stdout, "data"), ended]));
      const page = await viewer.newPage();
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("response", (response) => response.status() >= 404 && faults.push(response.url()));
      await page.goto(`${url}#token=${token}`);
      await page.getByRole("listitem", { name: "s", exact: true }).getByText("running").waitFor();
      assert.deepEqual(faults, []);
    } finally {
      await viewer.close();
      ui.kill();
      await ended;
    }
  });

const browser = (installed) =>
  withPage((url) =>
    withDaemon(installed, async () => {
      configure(installed, { browser: { enabled: true } });
      await installed.belay("call", "browser.open", `url=${url}`);
      const thanks = { selector: { name: "Thanks" }, exists: true };
      assert.match(await click(installed, "browser", "Rope", thanks), /✓ click — verified/);
    }),
  );

// The second backend is a native addon, from an optional dependency.
const desktop = (installed) =>
  withCalculator(installed, async () => {
    for (const [backend, key, equals] of [
      ["x11", "7", "7"],
      ["portable", "8", "78"],
    ])
      await withDaemon(installed, async () => {
        configure(installed, { desktop: { enabled: true, backend } });
        await installed.belay("call", "desktop.look", "window=galculator");
        const shown = { selector: { role: "textbox" }, field: "value", equals };
        assert.match(await click(installed, "desktop", key, shown), /✓ click — verified/);
      });
  });

const library = async (installed) =>
  assert.equal(await installed.run(["node", "library.mjs", SERVER]), '{"sum":3}\n{"word":"rope"}');

const libraryOnScreen = (installed) =>
  withPage((url) =>
    withCalculator(installed, async () =>
      assert.match(
        await installed.run(["node", "library.mjs", SERVER, url]),
        /button "Rope"[^]*"galculator"/,
      ),
    ),
  );

const typesAndCursor = async (installed) => {
  for (const name of CONSUMERS)
    copyFileSync(join(root, "test/fixtures", name), join(installed.app, name));
  for (const [module, moduleResolution] of [
    ["preserve", "bundler"],
    ["nodenext", "nodenext"],
  ]) {
    const nodeTypes = { types: ["node"], typeRoots: [join(root, "node_modules/@types")] };
    const compilerOptions = {
      module,
      moduleResolution,
      strict: true,
      skipLibCheck: installed.isQuick === true,
      ...nodeTypes,
    };
    installed.write("tsconfig.json", { compilerOptions, files: CONSUMERS });
    await installed.run(["node", join(root, "node_modules/typescript/bin/tsc")]);
  }
  const printed = await installed.run(["node", "cursor-consumer.js"]);
  assert.equal(printed, "Cursor EventMapper\ntext_delta\ndone");
};

export const PLAIN_CHECKS = { cli, daemon, library, typesAndCursor };

/** These need Chromium and Xvfb. */
export const SCREEN_CHECKS = { dashboard, browser, desktop, libraryOnScreen };
