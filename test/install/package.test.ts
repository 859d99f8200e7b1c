import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { packagesImportedIn } from "../../scripts/project.mjs";
import { serveHttp } from "../support/HttpFixture.ts";
import { inProject } from "../support/Workspace.ts";
import { PLAIN_CHECKS } from "./Checks.mjs";
import { Installation } from "./Installation.mjs";

const folder = mkdtempSync(join(tmpdir(), "belay-package-"));
// Checking every declaration of Effect takes most of a minute, and is left to `npm run test:install`.
const installed = Object.assign(new Installation(folder), { isQuick: true });
const unpacked = join(installed.app, "node_modules/belay-runtime");
const read = (path) => readFileSync(join(unpacked, path), "utf8");
const filesLike = (pattern) =>
  readdirSync(unpacked, { recursive: true }).filter(
    (path) => pattern.test(path) && !path.startsWith("node_modules"),
  );
let declared;

const link = (target, name) => {
  const path = join(installed.app, "node_modules", name);
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
};

// Linking what the package declares needs no registry. `npm run test:install` has npm install it.
beforeAll(async () => {
  const tarball = await installed.run(["npm", "pack", "--silent", inProject("")]);
  mkdirSync(unpacked, { recursive: true });
  execFileSync("tar", [
    "-xzf",
    join(installed.app, tarball),
    "--strip-components=1",
    "-C",
    unpacked,
  ]);
  const manifest = JSON.parse(read("package.json"));
  const { dependencies, peerDependencies, optionalDependencies } = manifest;
  declared = Object.keys({ ...dependencies, ...peerDependencies, ...optionalDependencies });
  for (const name of declared) link(inProject(`node_modules/${name}`), name);
  link(join(unpacked, manifest.bin.belay), ".bin/belay");
}, 90_000);

afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

test("the package declares exactly what its code imports", () => {
  expect(packagesImportedIn(join(unpacked, "dist"), /\.js$/)).toEqual(declared.toSorted());
});

test("it holds no sources or tests, and all else that its docs link to", () => {
  expect(readdirSync(unpacked).toSorted().join(" ")).toBe(
    "CHANGELOG.md LICENSE README.md belay.schema.json dist docs examples node_modules package.json proto skills",
  );
  const links = filesLike(/\.md$/).flatMap((page) =>
    Array.from(read(page).matchAll(/(?:\]\(|src(?:set)?=")([\w./-]+)[#)"]/g), ([, target]) =>
      join(dirname(page), target),
    ),
  );
  expect(links).toContain("proto/agent.proto");
  const inCheckout = /^(src|test|bench|scripts)\/|^\./;
  expect(
    links.filter((path) => !inCheckout.test(path) && !existsSync(join(unpacked, path))),
  ).toEqual([]);
});

// scripts/repair-global.mjs says why.
test("it bundles one small dependency, so that npm unpacks it before the others", () => {
  expect(readdirSync(join(unpacked, "node_modules"))).toEqual(["env-paths", "is-safe-filename"]);
});

test("the licences of bundled packages travel with them", () => {
  const notices = read("dist/THIRD-PARTY-LICENSES.txt");
  // The bundler names each module's file in a comment, unless it minifies.
  const named = filesLike(/^dist\/.*\.js$/).flatMap((path) =>
    Array.from(
      read(path).matchAll(/^\s*\/\/.*node_modules\/((?:@[^/]+\/)?[^/]+)\//gm),
      (match) => match[1],
    ),
  );
  const bundled = [...new Set(["effect", "preact", "minisearch", ...named])];
  expect(bundled.filter((name) => !notices.includes(`=\n${name} `))).toEqual([]);
  expect(notices).toContain(readFileSync(inProject("node_modules/preact/LICENSE"), "utf8").trim());
});

test.for(Object.keys(PLAIN_CHECKS))("outside the checkout: %s", async (name) => {
  await expect(PLAIN_CHECKS[name](installed)).resolves.toBeUndefined();
});

describe("the examples, copied into an app", () => {
  beforeAll(() => {
    cpSync(join(unpacked, "examples"), join(installed.app, "examples"), { recursive: true });
    const servers = ["everything", "filesystem"].map(
      (name) => `@modelcontextprotocol/server-${name}`,
    );
    for (const name of ["@effect/platform-node", ...servers])
      link(inProject(`node_modules/${name}`), name);
  });

  test("a configuration file as a layer", async () => {
    expect(await installed.run(["node", "examples/configuration.mjs"])).toBe(
      "Has an echo: true\nThe sum of 2 and 3 is 5.",
    );
    expect(await installed.belay("calls")).toContain("everything.get-sum");
  });

  test("the gateway in the app's own HTTP server", async () => {
    const child = installed.spawn(["node", "examples/http-server.mjs"], {
      env: { TOKEN: "made-up", PORT: "0" },
    });
    const ended = once(child, "exit");
    onTestFinished(() => child.kill() && ended);
    const [origin] = /http:[/\d.:]+/.exec((await once(child.stdout, "data"))[0]);
    const call = async (name, args) => {
      const reply = await fetch(`${origin}/mcp`, {
        method: "POST",
        headers: {
          authorization: "Bearer made-up",
          "content-type": "application/json",
          "belay-session": "one",
        },
        body: JSON.stringify({
          jsonrpc: "2.0",
          id: 1,
          method: "tools/call",
          params: { name, arguments: args },
        }),
      });
      return (await reply.json()).result.content[0].text;
    };
    expect(await (await fetch(origin)).text()).toBe("The shop is open.");
    expect(await call("shop__price", { metres: 60 })).toBe('{"euros":150}');
    expect(await call("everything__echo", { message: "hi" })).toBe("Echo: hi");
  });

  test.skipIf(!inject("hasDesktop"))(
    "an agent loop with a real server and the browser",
    async () => {
      const { origin } = await serveHttp((_request, response) =>
        response.setHeader("content-type", "text/html").end("<title>Ropes</title><h1>Ropes</h1>"),
      );
      expect(await installed.run(["node", "examples/agent.mjs", origin])).toBe(
        "Called browser__open\nCalled everything__echo\nEcho: Ropes",
      );
    },
  );
});
