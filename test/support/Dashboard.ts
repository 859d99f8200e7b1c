import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { afterAll, beforeEach, expect, inject, onTestFinished } from "vitest";

/** The commands that serve a dashboard, each with its arguments. */
export const HOSTS = [
  ["belay ui", ["ui", "--no-open"]],
  ["serve --http", ["serve", "--http", "--port", "0"]],
];

/** Runs a command that serves a dashboard, and gives its address and an admin token. */
export const serveDashboard = async (workspace, args = ["ui", "--no-open"]) => {
  const child = workspace.spawn([...args, "--json"]);
  let printed = "";
  child.stdout.on("data", (chunk) => (printed += chunk));
  const { token } = JSON.parse(
    (await workspace.run("token create boss --role admin --json")).stdout,
  );
  await expect.poll(() => printed).toContain("}");
  const { origin } = new URL(JSON.parse(printed).url);
  const ask = (verb, params = {}, headers = {}) =>
    fetch(`${origin}/api/${verb}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
      body: JSON.stringify(params),
    });
  return { child, origin, token, ask };
};

/** One Chromium for a file. A test fails if its page throws, breaks its policy or reaches out. */
export const useChromium = () => {
  let browser;
  beforeEach(({ skip }) => skip(!inject("hasDesktop")));
  afterAll(() => browser?.close());
  return async (address, options = {}) => {
    browser ??= await chromium.launch({
      executablePath: execFileSync("sh", ["-c", "command -v chromium"], {
        encoding: "utf8",
      }).trim(),
    });
    const page = await browser.newPage(options);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    page.on("request", (request) => {
      const { origin, protocol } = new URL(request.url());
      if (protocol !== "data:" && origin !== new URL(address).origin) faults.push(request.url());
    });
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(address);
    return Object.assign(page, {
      button: (name) => page.getByRole("button", { name, exact: true }),
      card: (name) => page.getByRole("region", { name, exact: true }),
      row: (name) => page.getByRole("listitem", { name, exact: true }),
    });
  };
};

export const textOf = (locator) =>
  expect.poll(() => locator.allInnerTexts().then((all) => all.join("\n")));

/** Gives the function that serves a workspace's dashboard and signs in to it. `hash` names the page to go to. */
export const opener =
  (visit) =>
  async (workspace, args, { hash = "", ...options } = {}) => {
    const dashboard = await serveDashboard(workspace.withDaemon(), args);
    const page = await visit(`${dashboard.origin}/#token=${dashboard.token}`, options);
    await page.card("What is running").waitFor();
    if (hash) await page.getByRole("link", { name: hash }).click();
    return Object.assign(page, { dashboard });
  };
