// The script of `--completions` knows commands and flags. These parts follow it, and ask `belay names`
// for the word after a command.

const TAKE_A_SERVER = [
  "list",
  "resources",
  "prompts",
  "logs",
  "restart",
  "share",
  "disable",
  "remove",
  "login",
  "logout",
];

const bash = `
_belay_with_names() {
  local word="\${COMP_WORDS[COMP_CWORD]}" name
  if ((COMP_CWORD != 2)) || [[ "$word" == -* || ! "\${COMP_WORDS[1]}" =~ ^(call|${TAKE_A_SERVER.join("|")})$ ]]; then
    _belay "$@"
    return
  fi
  COMPREPLY=()
  while IFS= read -r name; do
    if [[ "\${COMP_WORDS[1]}" == call && "$name" != *.* ]]; then
      name+=.
      compopt -o nospace 2>/dev/null
    fi
    COMPREPLY+=("$name")
  done < <(belay names "$word" 2>/dev/null)
}
complete -F _belay_with_names belay`;

const zsh = `
_belay_with_names() {
  if ((CURRENT != 3)) || [[ $PREFIX == -* || $words[2] != (call|${TAKE_A_SERVER.join("|")}) ]]; then
    _belay_static "$@"
    return
  fi
  local -a names=(\${(f)"$(belay names "$PREFIX" 2>/dev/null)"})
  if [[ $words[2] == call && $PREFIX != *.* ]]; then compadd -S . -a names; else compadd -a names; fi
}
functions[_belay_static]=$functions[_belay]
compdef _belay_with_names belay`;

const fish = `
complete -c belay -f -n '__fish_seen_subcommand_from ${TAKE_A_SERVER.join(" ")}; and test (count (commandline -opc)) = 2' -a '(belay names (commandline -ct) 2>/dev/null)'
complete -c belay -f -n '__fish_seen_subcommand_from call; and test (count (commandline -opc)) = 2' -a '(belay names (commandline -ct) 2>/dev/null | string replace -r "^[^.]+\\$" "\\$0.")'`;

const BY_SHELL = new Map([
  ["bash", bash],
  ["sh", bash],
  ["zsh", zsh],
  ["fish", fish],
]);

/** Undefined for a command line that asks for no completions, and for a shell that gets only the first part. */
export const completingNames = (args: ReadonlyArray<string>): string | undefined =>
  BY_SHELL.get(/^--completions[ =](\w+)$/.exec(args.join(" "))?.[1] ?? "");
