// The suite imports `globSync`, which Node 20 lacks, for a command that is not run here.
const FS_WITH_GLOB = `data:text/javascript,${encodeURIComponent(
  'export * from "node:fs"; export const globSync = undefined;',
)}`;

export const resolve = (specifier, context, next) =>
  specifier === "fs" && context.parentURL?.endsWith("/conformance/dist/index.js")
    ? { url: FS_WITH_GLOB, shortCircuit: true }
    : next(specifier, context);
