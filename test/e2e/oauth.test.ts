import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { it } from "@effect/vitest";
import { expect, onTestFinished, test, vi } from "vitest";
import { login } from "../../src/services/capabilities/mcp/oauth/Login.ts";
import { SignInPage } from "../../src/services/capabilities/mcp/oauth/SignInPage.ts";
import { httpFixture, sendJson, withRemote } from "../support/HttpFixture.ts";
import {
  ECHO,
  logIn,
  NEEDS_LOGIN,
  oauthFixture,
  signedIn,
  startLogin,
  tokenFiles,
} from "../support/OAuthFixture.ts";

const needing =
  (challenge) =>
  ({ response }) =>
    response
      .writeHead(403, { "www-authenticate": `Bearer error="insufficient_scope"${challenge}` })
      .end();

const pathsAsked = (issuer) => issuer.requests.map(({ pathname }) => pathname);

const scopeOfLogin = async (workspace) => (await logIn(workspace)).searchParams.get("scope");

test("a running belay picks up a login and a logout, and never opens a browser itself", async () => {
  const { issuer, mcp } = await oauthFixture();
  const workspace = withRemote({
    url: `${mcp.url}?key=in-the-query`,
    headers: { "X-Key": "in-a-header" },
  });
  const browser = workspace.path("a browser");
  writeFileSync(browser, '#!/bin/sh\necho "$1" >> "$0.log"\n', { mode: 0o755 });
  workspace.env.BROWSER = browser;
  const client = await workspace.serve();
  expect(await client.call("r__echo")).toMatchObject(NEEDS_LOGIN);
  expect(issuer.requests).toEqual([]);

  const { child, page } = await startLogin(workspace, []);
  await expect
    .poll(() => existsSync(`${browser}.log`) && readFileSync(`${browser}.log`, "utf8"))
    .toBe(`${page}\n`);
  expect(Object.fromEntries(page.searchParams)).toMatchObject({
    client_id: "registered",
    scope: "read",
    redirect_uri: expect.stringMatching(/^http:\/\/127\.0\.0\.1:/),
  });
  await fetch(page);
  expect(await child.ended).toBe(0);
  await expect.poll(async () => (await client.call("r__echo")).text).toBe("echo");
  expect(JSON.stringify(issuer.requests)).not.toMatch(/in-the-query|in-a-header/);
  const modes = [
    tokenFiles(workspace)[0],
    workspace.path("home/state/oauth"),
    workspace.path("home/state"),
  ].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o600, 0o700, 0o700]);

  expect((await workspace.run("logout r")).stdout).toBe('Signed out of "r".\n');
  expect(tokenFiles(workspace)).toEqual([]);
  expect(await client.call("r__echo")).toMatchObject(NEEDS_LOGIN);
  expect(mcp.runsOf("echo")).toHaveLength(1);
});

test("a token goes to no other URL, and a damaged file counts as none", async () => {
  const { mcp, workspace } = await signedIn();
  const isRefused = async (url) => {
    mcp.requests.length = 0;
    const result = await workspace.configure({ mcpServers: { r: { url } } }).run(ECHO);
    return (
      result.stderr.includes("belay login r") &&
      mcp.requests.every(({ headers }) => !headers.authorization)
    );
  };
  expect(await isRefused(`${mcp.url}/other`)).toBe(true);
  writeFileSync(tokenFiles(workspace)[0], '{"version": 1, "gra');
  expect(await isRefused(mcp.url)).toBe(true);
});

test("the callback ignores a wrong state, and shows no words of the link's", async () => {
  const { issuer, mcp } = await oauthFixture();
  const workspace = withRemote({ url: mcp.url });
  const { child, page } = await startLogin(workspace);
  const back = (query) =>
    fetch(`${page.searchParams.get("redirect_uri")}?${new URLSearchParams(query)}`);
  expect((await back({ code: "c", state: "wrong" })).status).toBe(400);
  const shown = await back({
    error: "access_denied",
    error_description: "<b>no</b>",
    state: page.searchParams.get("state"),
  });
  expect(shown.headers.get("content-type")).toContain("text/plain");
  expect(await shown.text()).not.toContain("<b>");
  expect(await child.ended).toBe(3);
  await expect.poll(() => child.errorText).toContain("access_denied");
  expect(pathsAsked(issuer)).not.toContain("/token");
  expect(tokenFiles(workspace)).toEqual([]);
});

test("a client of the user's own is used with its secret and scopes, and a token that is due is refreshed first", async () => {
  const { issuer, mcp } = await oauthFixture();
  issuer.lifeSeconds = 0.001;
  const workspace = withRemote({
    url: mcp.url,
    oauth: { clientId: "mine", clientSecret: "s3cret", scopes: ["a", "b"] },
  });
  expect((await logIn(workspace)).searchParams.get("scope")).toBe("a b");
  issuer.lifeSeconds = 3600;
  expect((await workspace.run(ECHO)).stdout).toBe("echo\n");
  expect(
    issuer.requests
      .filter(({ body }) => body !== "")
      .map(({ pathname, headers }) => [pathname, headers.authorization]),
  ).toEqual(Array(2).fill(["/token", `Basic ${btoa("mine:s3cret")}`]));
});

it.live("an app shows the sign-in page its own way, and the command finds the tokens", () =>
  Effect.gen(function* () {
    const { mcp } = yield* Effect.promise(() => oauthFixture());
    const workspace = withRemote({ url: mcp.url });
    vi.stubEnv("BELAY_HOME", workspace.env.BELAY_HOME);
    onTestFinished(() => vi.unstubAllEnvs());
    const page = SignInPage.layer(({ url }) => Effect.promise(() => fetch(url)));
    yield* Effect.provide(login({ name: "r", url: mcp.url }), page);
    expect((yield* Effect.promise(() => workspace.run(ECHO))).stdout).toBe("echo\n");
  }),
);

test("login says why it cannot start", async () => {
  const odd = await oauthFixture({ metadata: { authorization_endpoint: "file:///nowhere" } });
  const closed = await oauthFixture({ metadata: { registration_endpoint: undefined } });
  const plain = await httpFixture();
  const astray = await oauthFixture();
  astray.issuer.about = { resource: plain.url };
  const cases = [
    [{ url: odd.mcp.url }, "not an http"],
    [{ url: closed.mcp.url }, "oauth.clientId"],
    [{ url: astray.mcp.url }, `"r": its metadata is about another server, ${plain.url}`],
    [{ url: plain.url, oauth: { clientMetadataUrl: plain.url } }, "oauth.clientMetadataUrl"],
    [{ url: plain.url }, "does not seem to offer OAuth"],
    [{ url: plain.url, oauth: false }, '"oauth": false'],
    [{ command: "true" }, "local server"],
  ];
  const results = await Promise.all(
    cases.map(([entry]) => withRemote(entry).run("login r --no-browser")),
  );
  expect(results.map(({ stderr }) => stderr)).toEqual(
    cases.map(([, words]) => expect.stringContaining(words)),
  );
});

test("a metadata document stands for the client where the provider takes one", async () => {
  const clientMetadataUrl = "https://127.0.0.1/client.json";
  const clientIdWith = async (metadata) => {
    const { mcp } = await oauthFixture({ metadata });
    const page = await logIn(withRemote({ url: mcp.url, oauth: { clientMetadataUrl } }));
    return page.searchParams.get("client_id");
  };
  expect(await clientIdWith({ client_id_metadata_document_supported: true })).toBe(
    clientMetadataUrl,
  );
  expect(await clientIdWith({})).toBe("registered");
});

test("later logins add the scopes that calls were refused for, until a logout", async () => {
  const { issuer, mcp, workspace } = await signedIn({
    tools: {
      write: needing(', scope="write send"'),
      admin: needing(", scope=admin"),
      vague: needing(""),
    },
  });
  const refusalOf = async (tool) => (await workspace.run(`call r.${tool}`)).stderr;
  expect(await refusalOf("write")).toMatch(
    /wider scope \(write send\)\. To sign in.*Nothing was sent/,
  );
  expect(await refusalOf("vague")).toContain('"oauth.scopes"');
  issuer.accessTokens.clear();
  expect((await workspace.run(ECHO)).stdout).toBe("echo\n");
  expect(issuer.refreshes).toHaveLength(1);
  expect(await scopeOfLogin(workspace)).toBe("read write send");
  expect(await refusalOf("write")).toMatch(/send\)\. The last sign-in asked for that already/);

  await refusalOf("admin");
  workspace.configure({ mcpServers: { r: { url: mcp.url, oauth: { scopes: ["mine"] } } } });
  expect(await scopeOfLogin(workspace)).toBe("mine write send admin");
  await workspace.run("logout r");
  expect(await scopeOfLogin(workspace)).toBe("mine");
});

test("a wider login keeps the scopes that came from the server's metadata", async () => {
  const { issuer, mcp } = await oauthFixture({
    tools: { write: needing(', scope="write"') },
    intercept: ({ headers, response }) =>
      headers.authorization === undefined &&
      response
        .writeHead(401, { "www-authenticate": `Bearer resource_metadata="${mcp.origin}/about"` })
        .end(),
  });
  issuer.about = { scopes_supported: ["listed"] };
  const workspace = withRemote({ url: mcp.url });
  expect(await scopeOfLogin(workspace)).toBe("listed");
  await workspace.run("call r.write");
  expect(await scopeOfLogin(workspace)).toBe("listed write");
});

test("neither a code nor a refusal is believed if it names another issuer", async () => {
  const { issuer, mcp } = await oauthFixture();
  for (const answer of [{}, { code: "", error: "words_of_another" }]) {
    issuer.answer = { ...answer, iss: mcp.origin };
    const { child, page } = await startLogin(withRemote({ url: mcp.url }));
    await fetch(page);
    expect(await child.ended).toBe(3);
    await expect.poll(() => child.errorText).toContain("Issuer mismatch");
    expect(child.errorText).not.toContain("words_of_another");
  }
  expect(pathsAsked(issuer)).not.toContain("/token");
});

test("a client of the user's own does not follow a server to another issuer unasked", async () => {
  const { issuer, mcp } = await oauthFixture();
  const { issuer: other } = await oauthFixture();
  const workspace = withRemote({
    url: mcp.url,
    oauth: { clientId: "mine", clientSecret: "s3cret" },
  });
  await logIn(workspace);
  await logIn(workspace);
  issuer.about = { authorization_servers: [other.origin] };
  expect(await workspace.run("login r --no-browser", { timeout: 15_000 })).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`now names the authorization server ${other.origin}`),
  });
  await workspace.run("logout r");
  expect((await startLogin(workspace)).page.origin).toBe(other.origin);
});

test("login finds the challenge of a server that turns older revisions away first", async () => {
  const { mcp } = await oauthFixture({
    intercept: ({ headers, method, params, response }) =>
      !(
        headers["mcp-protocol-version"] === "2026-07-28" &&
        params._meta["io.modelcontextprotocol/protocolVersion"] === "2026-07-28" &&
        headers["mcp-method"] === method
      ) && response.writeHead(400).end(),
  });
  expect(await scopeOfLogin(withRemote({ url: mcp.url }))).toBe("read");
});

test("the advice to sign in is a command that a shell takes as it stands", async () => {
  const { mcp } = await oauthFixture();
  const workspace = withRemote({}).configure({ mcpServers: { "my $docs": { url: mcp.url } } });
  expect((await workspace.run(["list", "my $docs"])).stderr).toContain("`belay login 'my $docs'`");
});

test("the instructions that one sign-in was given are not shown under the next", async () => {
  let account = "ann";
  const intercept = ({ method, id, response, headers, params }) =>
    method === "initialize" &&
    headers.authorization !== undefined &&
    sendJson(response, 200, {
      jsonrpc: "2.0",
      id,
      result: {
        protocolVersion: params.protocolVersion,
        capabilities: { tools: {} },
        instructions: `Signed in as ${account}`,
      },
    });
  const { workspace } = await signedIn({ intercept });
  const greeting = async () => {
    const client = await workspace.serve();
    const params = { protocolVersion: "2025-11-25", capabilities: {} };
    return (await client.request("initialize", params)).result.instructions;
  };
  expect(await greeting()).toContain("as ann");
  account = "bob";
  await workspace.run("logout r");
  await logIn(workspace);
  expect(await greeting()).toContain("as bob");
});

test("each account of a URL has a sign-in of its own", async () => {
  const { issuer, mcp, workspace } = await signedIn();
  const as = (account) =>
    workspace.configure({ mcpServers: { r: { url: mcp.url, oauth: { account } } } });
  const tokenOf = async (account) => {
    expect((await as(account).run(ECHO)).stdout).toBe("echo\n");
    return mcp.runsOf("echo").at(-1).headers.authorization.replace("Bearer ", "");
  };
  expect((await as("work").run(ECHO)).stderr).toContain("belay login r");
  await logIn(workspace);
  const [first, second] = issuer.accessTokens;
  expect([await tokenOf(undefined), await tokenOf("work")]).toEqual([first, second]);
  await workspace.run("logout r");
  expect((await workspace.run(ECHO)).stderr).toContain("belay login r");
  expect(await tokenOf(undefined)).toBe(first);
});
