import { createHash, randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { text as readText } from "node:stream/consumers";
import { expect } from "vitest";
import { httpFixture, sendJson, serveHttp, withRemote } from "./HttpFixture.ts";

/**
 * An authorization server with single-use refresh tokens, and an MCP server that it guards.
 * `intercept` sees a request to the latter before its token is checked.
 */
export const oauthFixture = async ({ tools, metadata = {}, intercept } = {}) => {
  const issuer = {
    requests: [],
    refreshes: [],
    accessTokens: new Set(),
    refreshTokens: new Set(),
    lifeSeconds: 3600,
    /** Goes into the MCP server's metadata. */
    about: {},
    /** Goes into the query with which the browser is sent back. */
    answer: {},
    /** Runs before a refresh is judged, and gives something truthy if it has dealt with it. */
    beforeRefresh: () => false,
  };
  const codes = new Map();

  const issue = (response) => {
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    issuer.accessTokens.add(access_token);
    issuer.refreshTokens.add(refresh_token);
    sendJson(response, 200, {
      access_token,
      refresh_token,
      token_type: "Bearer",
      expires_in: issuer.lifeSeconds,
    });
  };

  const grant = async (form, response) => {
    const refuse = () => sendJson(response, 400, { error: "invalid_grant" });
    if (form.resource !== (issuer.about.resource ?? mcp.url)) return refuse();
    if (form.grant_type === "client_credentials")
      return issuer.requests.at(-1).headers.authorization ===
        `Basic ${btoa("robot:robot-password")}`
        ? issue(response)
        : sendJson(response, 401, { error: "invalid_client" });
    if (form.grant_type === "refresh_token") {
      issuer.refreshes.push(form);
      if (await issuer.beforeRefresh(response, form)) return;
      return issuer.refreshTokens.delete(form.refresh_token) ? issue(response) : refuse();
    }
    const challenge = createHash("sha256").update(form.code_verifier).digest("base64url");
    return codes.get(form.code) === challenge && codes.delete(form.code)
      ? issue(response)
      : refuse();
  };

  const { origin } = await serveHttp(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    const body = await readText(request);
    issuer.requests.push({ pathname, url: request.url, headers: request.headers, body });
    if (pathname === "/token")
      return grant(Object.fromEntries(new URLSearchParams(body)), response);
    if (pathname === "/register")
      return sendJson(response, 201, { ...JSON.parse(body), client_id: "registered" });
    if (pathname === "/authorize") {
      const code = randomUUID();
      codes.set(code, searchParams.get("code_challenge"));
      const query = new URLSearchParams({
        code,
        state: searchParams.get("state"),
        ...issuer.answer,
      });
      return response
        .writeHead(302, { location: `${searchParams.get("redirect_uri")}?${query}` })
        .end();
    }
    sendJson(response, 200, {
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      ...metadata,
    });
  });

  const mcp = await httpFixture({
    tools,
    intercept: (request) => {
      const { url, headers, response } = request;
      if (url === "/about")
        return sendJson(response, 200, {
          resource: mcp.url,
          authorization_servers: [origin],
          ...issuer.about,
        });
      if (intercept?.(request)) return true;
      const token = headers.authorization?.replace("Bearer ", "");
      if (issuer.accessTokens.has(token)) return false;
      const challenge = `Bearer resource_metadata="${mcp.origin}/about", scope="read"`;
      return sendJson(
        response,
        401,
        { error: `bad token ${token}` },
        { "www-authenticate": challenge },
      );
    },
  });
  return { issuer: Object.assign(issuer, { origin }), mcp };
};

/** Starts `belay login`, and gives the address that it prints. */
export const startLogin = async (workspace, flags = ["--no-browser"], options = {}) => {
  const child = workspace.spawn(["login", "r", ...flags], options);
  await expect.poll(() => child.errorText).toMatch(/ {2}http\S+\n/);
  return { child, page: new URL(/ {2}(http\S+)\n/.exec(child.errorText)[1]) };
};

export const logIn = async (workspace) => {
  const { child, page } = await startLogin(workspace);
  expect(await (await fetch(page)).text()).toContain("You are signed in");
  expect(await child.ended).toBe(0);
  return page;
};

export const ECHO = "call r.echo --standalone";
export const NEEDS_LOGIN = {
  outcome: { delivery: "not-sent" },
  text: expect.stringContaining("belay login r"),
};

export const tokenFiles = (workspace) => {
  const folder = workspace.path("home/state/oauth");
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => name.endsWith(".json")).map((name) => `${folder}/${name}`);
};

export const signedIn = async (options) => {
  const { issuer, mcp } = await oauthFixture(options);
  const workspace = withRemote({ url: mcp.url });
  await logIn(workspace);
  return { issuer, mcp, workspace };
};

export const connected = async (workspace) => {
  const client = await workspace.serve();
  expect((await client.call("r__echo")).text).toBe("echo");
  return client;
};
