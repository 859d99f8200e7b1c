// The script of `--completions` knows commands and flags. These parts go around it, and ask `belay names`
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

// PowerShell keeps one completer for a command and does not give it back, so the first is caught on its way in.
const powershell = {
  before: `function Register-ArgumentCompleter([switch]$Native, $CommandName, $ScriptBlock) { $global:_belay_static = $ScriptBlock }`,
  after: `
Remove-Item Function:Register-ArgumentCompleter
Register-ArgumentCompleter -Native -CommandName belay -ScriptBlock {
  param($word, $line, $cursor)
  $done = @($line.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor })
  if ($done.Count -ne 2 -or $word -like '-*' -or "$($done[1])" -cnotmatch '^(call|${TAKE_A_SERVER.join("|")})$') {
    return & $global:_belay_static $word $line $cursor
  }
  belay names "$word" 2>$null | ForEach-Object { if ("$($done[1])" -eq 'call' -and $_ -notlike '*.*') { "$_." } else { $_ } }
}`,
};

interface Parts {
  readonly before?: string;
  readonly after?: string;
}

const BY_SHELL = new Map<string, Parts>([
  ["bash", { after: bash }],
  ["sh", { after: bash }],
  ["zsh", { after: zsh }],
  ["fish", { after: fish }],
  ["powershell", powershell],
  ["pwsh", powershell],
]);

/** Empty for a command line that asks for no completions. */
export const completingNames = (args: ReadonlyArray<string>): Parts =>
  BY_SHELL.get(/^--completions[ =](\w+)$/.exec(args.join(" "))?.[1] ?? "") ?? {};
