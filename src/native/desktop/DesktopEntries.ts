import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { orNothing } from "../../internal/OrNothing.ts";

/** An installed application, as the freedesktop.org specification describes it. */
export interface DesktopEntry {
  /** The file's name without `.desktop`. */
  readonly id: string;
  /** The application's name in every language. */
  readonly names: ReadonlyArray<string>;
  /** The `Exec` line as words, without file placeholders. */
  readonly command: ReadonlyArray<string>;
  readonly folder: string | undefined;
  readonly isInMenus: boolean;
  readonly needsTerminal: boolean;
}

const ESCAPES: Record<string, string> = { s: " ", n: "\n", t: "\t", r: "\r", "\\": "\\" };

const fieldsOf = (text: string): Map<string, string> => {
  const group = text.split(/^\[/m).find((part) => part.startsWith("Desktop Entry]")) ?? "";
  return new Map(
    Array.from(group.matchAll(/^([\w[\]@.-]+)[ \t]*=(.*)$/gm), ([, key = "", value = ""]) => [
      key,
      value.trim().replaceAll(/\\(.)/g, (whole, letter: string) => ESCAPES[letter] ?? whole),
    ]),
  );
};

// A quote that is not closed runs to the end, or it would be tried again from each quote within it.
const wordsOf = (exec: string): ReadonlyArray<string> =>
  Array.from(exec.matchAll(/(?:"(?:[^"\\]|\\.)*"?|'[^']*'|[^\s"'])+/g), ([word]) => word)
    .filter((word) => !/^"?%[fFuUi]"?$/.test(word))
    .map((word) =>
      word
        .replaceAll(
          /"((?:[^"\\]|\\.)*)"?|'([^']*)'/g,
          (_, double?: string, single?: string) =>
            double?.replaceAll(/\\(["`$\\])/g, "$1") ?? single ?? "",
        )
        .replaceAll(/%(.)/g, (_, code: string) => (code === "%" ? "%" : "")),
    );

const parse = (id: string, text: string): DesktopEntry | undefined => {
  const fields = fieldsOf(text);
  const command = wordsOf(fields.get("Exec") ?? "");
  const isGone = fields.get("Hidden") === "true";
  if (fields.get("Type") !== "Application" || isGone || command.length === 0) return undefined;
  return {
    id,
    names: [...fields].flatMap(([key, name]) => (/^Name(\[|$)/.test(key) ? [name] : [])),
    command,
    folder: fields.get("Path") || undefined,
    isInMenus: fields.get("NoDisplay") !== "true",
    needsTerminal: fields.get("Terminal") === "true",
  };
};

export const desktopEntries = (
  env: Readonly<Record<string, string>>,
): ReadonlyArray<DesktopEntry> => {
  const folders = [
    env.XDG_DATA_HOME || join(env.HOME ?? "", ".local/share"),
    ...(env.XDG_DATA_DIRS || "/usr/local/share:/usr/share").split(":"),
  ].filter((folder) => folder.startsWith("/"));
  // The first file with an id hides the others, even if it is no application itself.
  const entries = new Map<string, DesktopEntry | undefined>();
  for (const folder of folders.map((each) => join(each, "applications"))) {
    const files = orNothing(() => readdirSync(folder, { recursive: true, encoding: "utf8" })) ?? [];
    for (const file of files.filter((name) => name.endsWith(".desktop"))) {
      const id = file.slice(0, -".desktop".length).replaceAll("/", "-");
      if (entries.has(id)) continue;
      entries.set(id, parse(id, orNothing(() => readFileSync(join(folder, file), "utf8")) ?? ""));
    }
  }
  return [...entries.values()].filter((entry) => entry !== undefined);
};
