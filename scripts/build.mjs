import { chmodSync, copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { hashSources, root, runOrExit, stampPath } from "./project.mjs";

const dist = join(root, "dist");
const comments = { legal: true, jsdoc: false, annotation: false };
const sources = hashSources();
rmSync(dist, { recursive: true, force: true });

// The library keeps its imports, so that an app and belay share one copy of Effect.
runOrExit(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"]);

// The CLI is bundled: loading Effect file by file takes several times as long.
await build({
  cwd: root,
  input: ["src/cli.ts", "src/server.ts"],
  platform: "node",
  // It reads files of its own package, and is loaded only when a browser is started.
  external: ["playwright-core"],
  transform: { define: { SOURCES_HASH: JSON.stringify(sources.slice(0, 8)) } },
  // jsonc-parser's main file requires its parts in a way that no bundler can follow.
  resolve: { mainFields: ["module", "main"] },
  output: {
    dir: dist,
    chunkFileNames: "chunks/[name].js",
    comments,
  },
});
// By itself, so that it shares no chunk with the CLI and loads only what it uses.
await build({
  cwd: root,
  input: "src/worker.ts",
  platform: "node",
  // A native addon, and optional.
  external: ["@crowecawcaw/xa11y"],
  output: { dir: dist, chunkFileNames: "chunks/worker/[name].js", comments },
});

// What runs in a web page's frames is one script, which belay reads as text.
await build({
  cwd: root,
  input: "src/native/page/Agent.ts",
  output: { file: join(dist, "page.js"), format: "iife", name: "agent", minify: true },
});

const page = join(root, "src/services/dashboard/page");
await build({
  cwd: root,
  input: join(page, "Main.tsx"),
  tsconfig: join(page, "tsconfig.json"),
  output: { file: join(dist, "dashboard/script.js"), minify: true, comments },
});
for (const name of ["index.html", "style.css", "icon.svg"])
  copyFileSync(join(page, name), join(dist, "dashboard", name));

chmodSync(join(dist, "cli.js"), 0o755);
writeFileSync(stampPath, sources);
