import { createRequire } from "node:module";
import { extname } from "node:path";
import { filledText, library, structure, wide } from "../Ffi.ts";
import { ComObject, createInstance, guid } from "./Com.ts";

const queryAssociation = library("shlwapi.dll")(
  "int AssocQueryStringW(uint32_t, int, str16, void*, void*, void*)",
);

const EXECUTABLE = 2;
const IN_PROCESS = 1;
const SHORTCUT = {
  class: "00021401-0000-0000-c000-000000000046",
  interface: "000214f9-0000-0000-c000-000000000046",
  getPath: 3,
};
const FILE = { interface: "0000010b-0000-0000-c000-000000000046", load: 5 };

// The flags make it wait until the request has been handed over, and show no error.
const OPEN = `const koffi = require(process.argv[1]);
koffi.load("ole32.dll").func("int CoInitializeEx(void*, uint32_t)")(null, 6);
const [request, target] = [Buffer.alloc(112), Buffer.from(process.argv[2] + "\\0", "utf16le")];
[request[0], request[5], request[48]] = [112, 5, 1];
request.writeBigUInt64LE(koffi.address(target), 24);
process.exitCode = koffi.load("shell32.dll").func("int ShellExecuteExW(void*)")(request) ? 0 : 1;`;

/**
 * A command that opens what is put after it, as a double click would. It is a process of its own, so that
 * what it starts is in none of belay's jobs. Explorer would read a comma as the end of the path.
 */
export const shellOpener = (): ReadonlyArray<string> => [
  process.execPath,
  "-e",
  OPEN,
  createRequire(import.meta.url).resolve("koffi"),
];

/** The program that opens a document. */
export const handlerOf = (path: string): string | undefined =>
  filledText(1024, (text, length) =>
    queryAssociation(0, EXECUTABLE, extname(path), null, text, structure(4, [length])),
  ) || undefined;

/** The file that a shortcut leads to. */
export const targetOf = (path: string): string | undefined => {
  const shortcut = ComObject.from((pointer) =>
    createInstance(guid(SHORTCUT.class), null, IN_PROCESS, guid(SHORTCUT.interface), pointer),
  );
  const file = shortcut?.as(FILE.interface);
  file?.call(FILE.load, wide(path), 0);
  const target = filledText(1024, (text, length) =>
    shortcut?.call(SHORTCUT.getPath, text, length, null, 0),
  );
  file?.release();
  shortcut?.release();
  return target || undefined;
};
