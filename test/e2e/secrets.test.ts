import { readdirSync, readFileSync, statSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { ledgerSite } from "../support/Browsers.ts";
import { withRemote } from "../support/HttpFixture.ts";
import { hasKeyring, startKeychain } from "../support/Keychain.ts";
import { connected, ECHO, logIn, oauthFixture, tokenFiles } from "../support/OAuthFixture.ts";
import { ON_TERMINAL, Workspace } from "../support/Workspace.ts";

const VALUE = "correct horse é";

const filesHolding = (workspace, text) =>
  readdirSync(workspace.path("home"), { recursive: true }).filter((name) => {
    const path = workspace.path(`home/${name}`);
    return statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(text);
  });

const withSecret = () =>
  Workspace.with({ s: { says: "I have", entry: { env: { API_KEY: "${secret:db}" } } } });
const keyOfServer = async (workspace) =>
  JSON.parse((await workspace.run("call s.env")).stdout).env.API_KEY;

test("with no keychain a secret is a private file, reaches its server and no log, and follows a change", async () => {
  const workspace = withSecret();
  Object.assign(workspace.env, {
    BELAY_KEYCHAIN: "",
    DBUS_SESSION_BUS_ADDRESS: `unix:path=${workspace.path("none")}`,
  });
  expect((await workspace.run("call s.env")).stderr).toContain("belay secret set db");
  expect((await workspace.run("secret set db", { input: `${VALUE}\r\n` })).stdout).toContain(
    "private file",
  );
  expect(await workspace.json("secret list")).toEqual([{ name: "db", store: "file" }]);
  const client = await workspace.serve();
  const given = async () => JSON.parse((await client.call("s__env")).text).env.API_KEY;
  expect(await given()).toBe(VALUE);
  expect((await workspace.run("logs s")).stdout).toMatch(/I have \$\{/);
  const [file, ...others] = filesHolding(workspace, VALUE);
  expect([statSync(workspace.path(`home/${file}`)).mode & 0o777, others]).toEqual([0o600, []]);

  await workspace.run("secret set db", { input: "another one" });
  await expect.poll(() => given().catch(String)).toBe("another one");
  expect((await workspace.run("secret remove db")).code).toBe(0);
  for (const line of ["secret remove db", "secret set db", "secret set ../db"])
    expect((await workspace.run(line, { input: line.endsWith("/db") ? "x" : "" })).code).toBe(2);
});

test("on a terminal a secret is asked for, and not shown", async () => {
  const workspace = withSecret();
  const child = workspace.spawn(["secret", "set", "db"], { command: ON_TERMINAL });
  let shown = "";
  child.stdout.on("data", (chunk) => (shown += chunk));
  await expect.poll(() => shown).toContain("db: ");
  child.stdin.write("typed-in\n");
  expect([await child.ended, shown.includes("typed-in"), await keyOfServer(workspace)]).toEqual([
    0,
    false,
    "typed-in",
  ]);
});

describe.runIf(hasKeyring)("with a Secret Service", () => {
  test("a secret is in no file, outlasts a restart of the keychain, and is not lost while that is away", async () => {
    const workspace = withSecret();
    const keychain = await startKeychain(workspace);
    await workspace.run("secret set db", { input: VALUE });
    expect(await workspace.json("secret list")).toEqual([{ name: "db", store: "keychain" }]);
    expect([await keyOfServer(workspace), filesHolding(workspace, VALUE)]).toEqual([VALUE, []]);

    await keychain.stop();
    expect((await workspace.run("call s.env")).stderr).toContain(
      "keychain, which is locked or cannot be reached",
    );
    await keychain.unlock();
    expect(await keyOfServer(workspace)).toBe(VALUE);

    keychain.tool("clear", "service", "belay");
    expect((await workspace.run("call s.env")).stderr).toContain("no longer has the key");
    await workspace.run("secret set db", { input: "anew" });
    expect([await keyOfServer(workspace), filesHolding(workspace, "anew")]).toEqual(["anew", []]);
  });

  test("a sign-in from before still opens, and is sealed from its next refresh on", async () => {
    const { issuer, mcp } = await oauthFixture();
    const workspace = withRemote({ url: mcp.url });
    await logIn(workspace);
    expect(filesHolding(workspace, [...issuer.refreshTokens][0])).toHaveLength(1);
    const keychain = await startKeychain(workspace);
    for (const round of [1, 2]) {
      issuer.accessTokens.clear();
      expect([(await workspace.run(ECHO)).code, issuer.refreshes.length]).toEqual([0, round]);
    }
    for (const token of [...issuer.refreshTokens, ...issuer.accessTokens])
      expect(filesHolding(workspace, token)).toEqual([]);

    await keychain.stop();
    expect((await workspace.run(ECHO)).stderr).toContain(
      "its sign-in is protected by the system's keychain",
    );
    await keychain.unlock();
    await connected(workspace);
  });

  test("a profile's cookies are in no file, and are kept while the keychain is away", async () => {
    const site = await ledgerSite();
    onTestFinished(site.close);
    const workspace = new Workspace().configure({ browser: { enabled: true, profile: "work" } });
    const keychain = await startKeychain(workspace);
    const open = (query) => workspace.run(["call", "browser.open", `url=${site.origin}/${query}`]);
    await open("?set=crumb=sweet;max-age=999");
    expect(filesHolding(workspace, "crumb").filter((name) => /cookies/i.test(name))).toEqual([]);

    await keychain.stop();
    const { stdout, stderr } = await open("");
    expect(stdout + stderr).toContain("is protected by the system's keychain");
    await keychain.unlock();
    await open("");
    expect(site.cookies).toEqual([undefined, "crumb=sweet"]);
  });
});

describe("client credentials", () => {
  const ROBOT = {
    grantType: "client_credentials",
    clientId: "robot",
    clientSecret: "robot-password",
  };
  const asked = (issuer) => issuer.requests.filter(({ pathname }) => pathname === "/token");

  test("sign in with no browser, once for many calls, and again when the token has ended", async () => {
    const { issuer, mcp } = await oauthFixture({
      metadata: { code_challenge_methods_supported: undefined },
    });
    const workspace = withRemote({ url: mcp.url, oauth: ROBOT });
    const client = await connected(workspace);
    expect((await workspace.run(ECHO)).code).toBe(0);
    expect(asked(issuer).map(({ body }) => new URLSearchParams(body).get("scope"))).toEqual([
      "read",
    ]);
    issuer.accessTokens.clear();
    const answers = await Promise.all([1, 2, 3].map(() => client.call("r__echo")));
    expect([answers.map(({ text }) => text), asked(issuer).length]).toEqual([
      ["echo", "echo", "echo"],
      2,
    ]);
    expect((await workspace.run("login r")).code).toBe(0);
    expect([tokenFiles(workspace).length, filesHolding(workspace, "robot-password")]).toEqual([
      1,
      [],
    ]);
  });

  test("are not sent to another provider than before, and a refusal says why", async () => {
    const [{ issuer, mcp }, other] = [await oauthFixture(), await oauthFixture()];
    const workspace = withRemote({
      url: mcp.url,
      oauth: { ...ROBOT, clientSecret: "wrong-password" },
    });
    expect((await workspace.run(ECHO)).stderr).toMatch(
      /its client could not sign in.*invalid_client/,
    );
    workspace.configure({ mcpServers: { r: { url: mcp.url, oauth: ROBOT } } });
    expect((await workspace.run(ECHO)).code).toBe(0);
    issuer.accessTokens.clear();
    issuer.about.authorization_servers = [other.issuer.origin];
    expect((await workspace.run(ECHO)).stderr).toContain("its client belongs to");
    expect(asked(other.issuer)).toEqual([]);
  });
});
