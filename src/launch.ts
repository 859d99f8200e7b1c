#!/usr/bin/env node
// Starts the bundle of cli.ts. Compiling it takes longer than all else that a command does, so V8's
// bytecode is kept beside each chunk, where only those who can change the code can change it.
import { createRequire } from "node:module";
import type { Script } from "node:vm";

// Importing a built-in as an ES module would load its lazy parts too.
const require = createRequire(import.meta.url);
const fs = require("node:fs") as typeof import("node:fs");
const path = require("node:path") as typeof import("node:path");
const vm = require("node:vm") as typeof import("node:vm");
const { crc32 } = require("node:zlib") as typeof import("node:zlib");

const CHECKSUM_BYTES = 4;

const bytecodePath = (filename: string): string =>
  `${filename}.${process.version}-${process.platform}-${process.arch}.bytecode`;

/** V8 checks neither that the bytecode is whole nor that it is this source's. */
const readBytecode = (filename: string, source: Buffer): Buffer | undefined => {
  try {
    const kept = fs.readFileSync(bytecodePath(filename));
    const bytecode = kept.subarray(CHECKSUM_BYTES);
    return kept.readUInt32LE() === crc32(bytecode, crc32(source)) ? bytecode : undefined;
  } catch {
    return undefined;
  }
};

/** V8 compiles a function at its first call, and the next command will call others than this one. */
const compileWhole = (code: string, filename: string): Script => {
  const { setFlagsFromString } = require("node:v8") as typeof import("node:v8");
  setFlagsFromString("--no-lazy");
  try {
    return new vm.Script(code, { filename });
  } finally {
    setFlagsFromString("--lazy");
  }
};

/** Undefined where nothing can be written. A reader of half a file finds the checksum wrong. */
const compileAndKeep = (code: string, filename: string, source: Buffer): Script | undefined => {
  // V8 refuses bytecode that was made under other flags, so it is made under none.
  if (process.execArgv.length > 0 || process.env.NODE_OPTIONS) return undefined;
  try {
    // First, so that no time is wasted if it fails.
    fs.writeFileSync(bytecodePath(filename), "", { mode: 0o644 });
    const script = compileWhole(code, filename);
    const bytecode = script.createCachedData();
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32LE(crc32(bytecode, crc32(source)));
    fs.writeFileSync(bytecodePath(filename), Buffer.concat([checksum, bytecode]));
    return script;
  } catch {
    return undefined;
  }
};

const loaded = new Map<string, { exports: object }>();

const load = (filename: string): object => {
  const known = loaded.get(filename);
  if (known !== undefined) return known.exports;
  const module = { exports: {} };
  loaded.set(filename, module);
  const source = fs.readFileSync(filename);
  const code = `(function (exports, require, module, importMeta) {${source.toString()}\n})`;
  const cachedData = readBytecode(filename, source);
  const script =
    (cachedData === undefined ? compileAndKeep(code, filename, source) : undefined) ??
    new vm.Script(code, { filename, cachedData });
  const requireHere = (name: string): unknown =>
    name.startsWith(".") ? load(path.join(path.dirname(filename), name)) : require(name);
  script.runInThisContext()(module.exports, requireHere, module, import.meta);
  return module.exports;
};

load(path.join(import.meta.dirname, "chunks", "cli.cjs"));
