import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { shellIn } from "../support/Shell.ts";
import { inProject, Workspace } from "../support/Workspace.ts";

test("bash completes commands, servers and tools, and no name that it would run", () => {
  const tools = ["echo", "pid", "e$(touch made)", "e;x"].map((name) => ({
    name,
    inputSchema: { type: "object" },
  }));
  const run = shellIn(Workspace.with({ first: { lists: { tools } }, second: {} }));
  const complete = (...words) =>
    run(`source <(belay --completions bash); COMP_WORDS=(belay ${words.join(" ")}); COMP_CWORD=${words.length}; COMP_LINE="\${COMP_WORDS[*]}"
      $(complete -p belay | cut -d " " -f 3) belay "\${COMP_WORDS[COMP_CWORD]}"; echo "\${COMPREPLY[*]}"`).trim();
  expect(complete("doc")).toBe("doctor");
  expect(complete("logs", "s")).toBe("second");
  expect(complete("call", "''")).toBe("first. second.");
  expect(complete("call", "first.e")).toBe("first.echo");
  expect(complete("call", "--dry")).toBe("--dry-run");
});

test("the skill's commands work as it gives them", () => {
  const workspace = new Workspace();
  const args = [
    inProject("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"),
    workspace.folder,
  ];
  const run = shellIn(
    workspace.configure({ mcpServers: { files: { command: process.execPath, args } } }),
  );
  writeFileSync(workspace.path("notes.txt"), "Buy beans.");
  const skill = readFileSync(inProject("skills/belay/SKILL.md"), "utf8");
  const printed = skill.match(/^belay .*/gm).map(run);
  expect(printed).toEqual(
    ["files", "read_text_file(", "Buy beans.", "notes.txt", "size: 10"].map((words) =>
      expect.stringContaining(words),
    ),
  );
});
