import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
  input: "src/cli.ts",
  platform: "node",
  // It reads files of its own package, and is loaded only when a browser is started.
  external: ["playwright-core"],

  // Effect's interpreter reads its fields by constants, and V8 is quicker with their values.
  optimization: { inlineConst: { mode: "all", pass: 3 } },
  transform: {
    define: {
      SOURCES_HASH: JSON.stringify(sources.slice(0, 8)),
      "import.meta.url": "importMeta.url",
      "import.meta.resolve": "importMeta.resolve",
      "import.meta.env": "undefined",
    },
  },
  // jsonc-parser's main file requires its parts in a way that no bundler can follow.
  resolve: { mainFields: ["module", "main"] },
  output: {
    // For launch.ts, which supplies `importMeta`: Node 20 keeps no bytecode of ES modules.
    format: "cjs",
    strict: true,
    dynamicImportInCjs: false,
    dir: join(dist, "chunks"),
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
    minify: {
      compress: { keepNames: { function: true, class: true } },
      mangle: { keepNames: true },
    },
    // V8 would hold a text with any other character at two bytes each.
    charset: "ascii",
    comments,
  },
});
await build({
  cwd: root,
  input: "src/launch.ts",
  platform: "node",
  output: { file: join(dist, "cli.cjs"), format: "cjs", strict: true, comments },
});
await build({
  cwd: root,
  input: "src/server.ts",
  external: ["./launch.ts"],
  output: { dir: dist, paths: () => "./cli.cjs", comments },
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

const page = join(root, "src/services/operations/dashboard/page");
await build({
  cwd: root,
  input: join(page, "Main.tsx"),
  tsconfig: join(page, "tsconfig.json"),
  output: { file: join(dist, "dashboard/script.js"), minify: true, comments },
});
for (const name of ["index.html", "icon.svg"])
  copyFileSync(join(page, name), join(dist, "dashboard", name));
const inPage = (name) => readFileSync(join(page, name), "utf8");
writeFileSync(
  join(dist, "dashboard/style.css"),
  inPage("style.css").replace(/^@import "(.+)";$/gm, (_line, name) => inPage(name)),
);

chmodSync(join(dist, "cli.cjs"), 0o755);
writeFileSync(stampPath, sources);
