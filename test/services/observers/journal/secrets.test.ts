import * as fs from "node:fs";
import { expect, test } from "vitest";
import { noteSecret, redact, redactJson, shorten } from "../../../../src/native/KnownSecrets.ts";
import { Tail } from "../../../../src/native/process/Tail.ts";
import {
  credentialsAmong,
  credentialsInherited,
  credentialsKeptApart,
} from "../../../../src/services/config/Credentials.ts";
import { credentialsOf } from "../../../../src/services/config/Capabilities.ts";
import { secretsAmong } from "../../../../src/services/config/Credentials.ts";
import { logIn, oauthFixture } from "../../../support/OAuthFixture.ts";
import { isWine, Workspace } from "../../../support/Workspace.ts";

const AWKWARD = 'pa$$ "w/ö&rd\\';

test("a secret is hidden however it is spelt, where it overlaps another, and where it is cut", () => {
  for (const secret of [AWKWARD, "abcdefgh", "efghijkl", "20252026", "line-one\nline-two"])
    noteSecret(secret);
  const spellings = [
    AWKWARD,
    JSON.stringify(AWKWARD).slice(1, -1),
    JSON.stringify(JSON.stringify(AWKWARD)).slice(3, -3),
    String.raw`pa$$ \"w/\u00f6&rd\\`,
    encodeURIComponent(AWKWARD),
    "pa%24%24+%22w%2f%c3%b6%26rd%5c",
    "abcdefghijkl",
    "line-two",
    `belay_${"A".repeat(43)}`,
  ];
  for (const spelling of spellings) expect(redact(`<${spelling}>`), spelling).toBe("<[secret]>");
  expect(redactJson({ abcdefgh: [20252026, 7, null, `a ${AWKWARD}`] })).toEqual({
    "[secret]": ["[secret]", 7, null, "a [secret]"],
  });
  expect(shorten("is abcdefgh", 10)).toBe("is [secret]… (1 more characters)");

  const tail = new Tail();
  for (const byte of Buffer.from(`key ${AWKWARD}\nagain ${AWKWARD.slice(0, 9)}`))
    tail.push(Buffer.of(byte));
  expect(tail.text({})).toBe("key [secret]\nagain [secret]");
});

test("ordinary values stay, and only so many secrets are kept", () => {
  const ordinary = ["true", "8080", "/home/ann", "C:\\Users\\ann", "production", "127.0.0.1:80"];
  ordinary.forEach(noteSecret);
  expect(ordinary.map(redact)).toEqual(ordinary);

  for (let n = 0; n < 5000; n++) {
    noteSecret(`s3cr3t-${n}-end`);
    noteSecret("still-in-use");
  }
  expect(redact("s3cr3t-0-end s3cr3t-4999-end still-in-use")).toBe(
    "s3cr3t-0-end [secret] [secret]",
  );
});

test("credentials are found in a remote server's address, headers and client", () => {
  const found = credentialsOf({
    url: "https://ann:p%40ssw0rd@example.com/mcp/a1b2c3d4e5f6g7h8i9j0k1?api_key=in-query&team=platform",
    headers: { Authorization: "Bearer in-header", "X-Team": "platform" },
    oauth: { clientId: "public-id", clientSecret: "of-client" },
  });
  expect(found).toEqual(
    expect.arrayContaining([
      "p@ssw0rd",
      btoa("ann:p@ssw0rd"),
      "a1b2c3d4e5f6g7h8i9j0k1",
      "in-query",
      "in-header",
      "of-client",
    ]),
  );
  expect(found.join(" ")).not.toMatch(/platform|public-id|example/);
});

test("a quoted password is found whole, and the choice of a provider is no secret", () => {
  expect(credentialsAmong({ A: '{"password": "open sesame"}', B: "pwd='let me in'" })).toEqual(
    expect.arrayContaining(["open sesame", "let me in"]),
  );
  for (const find of [credentialsAmong, credentialsInherited, credentialsKeptApart])
    expect(find({ AUTH_PROVIDER: "github", AUTH_MODE: "browser" })).toEqual([]);
});

test("a program's variables are hidden by their name or their form, and so are addresses", () => {
  const hidden = { API_KEY: "letmein", GH: "ghp_abcdefghij", HTTPS_PROXY: "http://proxy.test" };
  const plain = { PWD: "/data", OLDPWD: "/data", MAX_TOKENS: "100000", LANG: "en_GB.UTF-8" };
  expect(secretsAmong({ ...hidden, ...plain })).toEqual(hidden);
});

test("no secret of a configuration reaches the journal, a log or a message, and the agent gets them whole", async () => {
  const secrets = {
    reference: "hush/ref+1",
    envFile: "hush-in-file",
    env: 'hush"in-env',
    flag: "hush-after-flag",
    assigned: "hush;with,marks",
    url: "hush-in-url",
    inherited: "hush-inherited",
    token: "hush-belay-token",
  };
  const workspace = new Workspace().withDaemon();
  const ordinary = `true 8080 eu-west-1 ${workspace.folder} db.example.com`;
  const said = `${Object.values(secrets).flatMap((each) => [each, encodeURIComponent(each)])} ${ordinary}`;
  Object.assign(workspace.env, {
    THING: secrets.reference,
    CI_TOKEN: secrets.inherited,
    BELAY_TOKEN: secrets.token,
    DATA: workspace.folder,
    AWS_REGION: "eu-west-1",
  });
  fs.writeFileSync(workspace.path(".env"), `ANYTHING=${secrets.envFile}\nPORT=8080\nDEBUG=true\n`);
  fs.writeFileSync(workspace.path("said"), said);
  const s = workspace.fixture("s");
  s.args.push("${THING}", "${DATA}", "${AWS_REGION}", "--token", secrets.flag);
  s.args.push(`--api-key=${secrets.assigned}`, `postgres://ann:${secrets.url}@db.example.com/a`);
  workspace.configure({
    mcpServers: {
      s: { ...s, envFile: ".env", env: { DB_PASSWORD: secrets.env } },
      // It tells the secrets of another server, which are not its own to name.
      loud: {
        command: process.execPath,
        args: ["-e", "process.stderr.write(fs.readFileSync(`said`)); process.exitCode = 1"],
      },
    },
    journal: { arguments: true, results: true },
  });

  const client = await workspace.serve({ flags: ["--session", secrets.token] });
  expect(JSON.parse((await client.call("s__echo", { said })).text)).toEqual({ said });
  await client.call(secrets.flag);
  const failure = await client.call("loud__any");
  await expect.poll(() => client.child.errorText).toContain('"loud" failed');
  const [logs, status, calls] = await Promise.all(
    ["logs loud", "status --json", "calls --json"].map((line) => workspace.run(line)),
  );
  const { lastError } = JSON.parse(status.stdout).servers.find(({ names }) => names[0] === "loud");
  const journal = fs.readFileSync(workspace.path("home/state/journal/00000001.jsonl"), "utf8");
  for (const text of [
    failure.text,
    client.child.errorText,
    logs.stdout,
    lastError,
    calls.stdout,
    journal,
  ]) {
    expect(text).not.toContain("hush");
    expect(text.replaceAll("\\\\", "\\")).toContain(`[secret] ${ordinary}`);
  }
});

test.skipIf(isWine)("OAuth tokens are known secrets", async () => {
  const { mcp } = await oauthFixture();
  const workspace = new Workspace().configure({
    mcpServers: { r: { url: mcp.url } },
    journal: { arguments: true },
  });
  await logIn(workspace);
  const folder = workspace.path("home/state/oauth");
  const file = fs.readdirSync(folder).find((name) => name.endsWith(".json"));
  const { accessToken, refreshToken } = JSON.parse(
    fs.readFileSync(`${folder}/${file}`, "utf8"),
  ).grant;
  await workspace.run(["call", "r.echo", "--args", JSON.stringify({ accessToken, refreshToken })]);
  expect(await workspace.json("calls")).toMatchObject([
    { arguments: { accessToken: "[secret]", refreshToken: "[secret]" } },
  ]);
});
