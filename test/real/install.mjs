// The real servers and clients.
import { join } from "node:path";
import { ensurePackages } from "../support/packages.mjs";
import { ensure, folderOf, run, withConda } from "../support/ThirdParty.mjs";

export { locate } from "../support/ThirdParty.mjs";

const NPM = [
  "@bytebase/dbhub@2.1.0",
  "@cyanheads/git-mcp-server@2.15.3",
  "@modelcontextprotocol/server-everything@2026.8.31",
  "@modelcontextprotocol/server-filesystem@2026.8.31",
  "@modelcontextprotocol/server-memory@2026.8.31",
  "@modelcontextprotocol/server-postgres@0.6.2",
  "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
  "@playwright/mcp@0.0.88",
  "chrome-devtools-mcp@1.13.0",
];

const CLIENTS = [
  "@anthropic-ai/claude-code@2.1.358",
  "@google/gemini-cli@0.72.0",
  "@openai/codex@0.177.4",
  "opencode-ai@1.19.5",
  "oidc-provider@9.16.1",
];

const WIDGETS = [
  "ace-builds@1.45.2",
  "ag-grid-community@36.3.0",
  "codemirror@6.0.2",
  "flatpickr@4.6.13",
  "jquery@3.7.1",
  "jquery-ui-dist@1.13.3",
  "jstree@3.3.17",
  "monaco-editor@0.58.0",
  "nouislider@15.8.1",
  "quill@2.0.3",
  "sortablejs@1.15.7",
  "sweetalert2@11.26.26",
  "tabulator-tables@6.7.1",
  "tinymce@8.11.1",
  "tom-select@2.7.0",
];
const LAUNCHERS = { pnpm10: ["pnpm@10.34.11"], pnpm12: ["pnpm@12.31.0"], bun: ["bun@1.5.0"] };
const SHELL = ["mcp-server-commands@0.5.0"];
const UV = ["uv=0.12.21"];
const GITEA = ["gitea=1.25.5"];
const APPLICATIONS = [
  "libreoffice-calc",
  "libreoffice-gtk3",
  "thunar",
  "gnome-text-editor",
  "pcmanfm-qt",
  "gvfs",
  "geany",
  "gnumeric",
  "iproute2",
  "zsh",
  "fish",
];

const PYTHON = ["python=3.12.15", "mcp=1.28.1"];
// DBHub needs a newer Node than belay does.
const CONDA = [...PYTHON, "mcp-server-fetch=2025.4.7", "nodejs=24.16.0"];
const POWERSHELL = ["powershell=7.6.6"];
const NGINX = ["nginx=1.31.1"];
// Apart, because it needs a newer httpx than the fetch server takes.
const FASTMCP = [...PYTHON, "fastmcp=3.1.0"];

export const npmBin = (name) => join(folderOf(NPM), "node_modules/.bin", name);
export const clientModule = (path) => join(folderOf(CLIENTS), "node_modules", path);
export const widgetFolder = join(folderOf(WIDGETS), "node_modules");
export const launcherFolder = (name) =>
  name === "uv" ? join(folderOf(UV), "bin") : join(folderOf(LAUNCHERS[name]), "node_modules/.bin");
export const shellBin = join(folderOf(SHELL), "node_modules/.bin/mcp-server-commands");
export const giteaBin = join(folderOf(GITEA), "bin/gitea");
export const pwshBin = join(folderOf(POWERSHELL), "bin/pwsh");
export const nginxBin = join(folderOf(NGINX), "bin/nginx");
export const condaBin = (name) => join(folderOf(CONDA), "bin", name);
export const fastmcpBin = (name) => join(folderOf(FASTMCP), "bin", name);

const withNpm = (optional) => (folder, packages) => {
  const flags = ["--ignore-scripts", `--${optional}=optional`, "--no-audit", "--loglevel=error"];
  run("npm", ["install", "--prefix", folder, ...flags, ...packages]);
};

// Their install scripts put their native programs in place.
const withScripts = (folder, packages) =>
  run("npm", ["install", "--prefix", folder, "--no-audit", "--loglevel=error", ...packages]);

export default function setUp() {
  ensure(NPM, withNpm("omit"));
  // Each client's program is an optional package for its platform.
  ensure(CLIENTS, withNpm("include"));
  ensure(CONDA, withConda);
  ensure(FASTMCP, withConda);
  ensure(WIDGETS, withNpm("omit"));
  ensure(GITEA, withConda);
  ensure(NGINX, withConda);
  ensure(POWERSHELL, withConda);
  for (const packages of Object.values(LAUNCHERS)) ensure(packages, withScripts);
  ensure(UV, withConda);
  ensure(SHELL, withNpm("omit"));
  if (!ensurePackages(APPLICATIONS)) throw new Error("The real tests need those packages.");
}
