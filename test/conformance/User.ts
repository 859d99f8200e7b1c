import { createInterface } from "node:readline";

/** More than the suite allows, so that it is belay's advice that has to end a circle. */
const MOST_LOGINS = 5;

/** What the user has to write in the entry. The suite wants this address, and does not fetch it. */
const oauthFor = ({ scenario, context }) =>
  scenario === "auth/basic-cimd"
    ? { clientMetadataUrl: "https://conformance-test.local/client-metadata.json" }
    : {
        clientId: context.client_id,
        clientSecret: context.client_secret,
        privateKey: context.private_key_pem,
        grantType: scenario.includes("client-credentials") ? "client_credentials" : undefined,
      };

const logIn = async (workspace) => {
  const child = workspace.spawn(["login", "r", "--no-browser"]);
  for await (const line of createInterface({ input: child.stderr }))
    if (line.startsWith("  http")) await (await fetch(line.trim())).text();
  if ((await child.ended) !== 0) throw new Error(child.errorText);
};

/** Signs in and calls the one tool, and does so again if belay says to. */
export const playUser = async (workspace, job) => {
  workspace.configure({ mcpServers: { r: { url: job.url, oauth: oauthFor(job) } } });
  for (let logins = 1; ; logins++) {
    if (!oauthFor(job).grantType) await logIn(workspace);
    const { code, stderr } = await workspace.run("call r.test-tool");
    if (code === 0) return;
    if (logins === MOST_LOGINS || !stderr.includes("belay login r")) throw new Error(stderr);
  }
};
