import { expect, test } from "vitest";
import { shellIn } from "../support/Shell.ts";
import { Workspace } from "../support/Workspace.ts";
import { pwshBin } from "./install.mjs";

/** Each gives a script that prints what Tab makes of the last word of a line. */
const SCRIPTS = {
  fish: (line) => `belay --completions fish | source; complete -C '${line}' | cut -f 1`,
  // zsh completes only on a terminal. There the line is then run, after a function that prints its last word.
  zsh: (line) => `zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell 'bindkey -e; autoload compinit; compinit -uD; source <(belay --completions zsh); last() { print -r -- "FR""OM$@[-1]END" }; PS1=ready$((1+1))'
    zpty -r shell seen '*ready2*'
    zpty -w shell $'${line}\\t \\C-alast '
    zpty -r shell seen '*FROM*END*'; seen=\${seen##*FROM}; print -r -- \${seen%%END*}; zpty -d shell`,
  pwsh: (line) => `belay --completions powershell | Out-String | Invoke-Expression
    (TabExpansion2 '${line}' ${line.length}).CompletionMatches.CompletionText`,
};

test.each(Object.keys(SCRIPTS))(
  "%s completes commands, flags, servers and tools, and no name that it would run",
  (shell) => {
    const tools = ["echo", "e$(touch made)", "e;x"].map((name) => ({
      name,
      inputSchema: { type: "object" },
    }));
    const run = shellIn(
      Workspace.with({ first: { lists: { tools } }, second: {} }),
      shell === "pwsh" ? pwshBin : shell,
    );
    const complete = (words) => run(SCRIPTS[shell](`belay ${words}`)).trim();
    expect(["doc", "logs s", "call first.e", "doctor --js"].map(complete)).toEqual([
      "doctor",
      "second",
      "first.echo",
      "--json",
    ]);
    expect(complete("call f")).toBe("first.");
  },
);
