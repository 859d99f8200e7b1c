#!/usr/bin/env node
// `belay serve --http`, for process managers that want a script to run.
process.argv.splice(2, 0, "serve", "--http");
await import("./launch.ts");
