import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, expect, test } from "vitest";
import { HEADER_LINE } from "../../src/cli/commands/Add.ts";
import { parseArguments } from "../../src/cli/CallArguments.ts";
import { wrap } from "../../src/cli/commands/Doctor.ts";
import { oneLine } from "../../src/cli/Main.ts";
import { desktopEntries } from "../../src/native/desktop/DesktopEntries.ts";
import { Framer } from "../../src/native/framing/Framer.ts";
import { wordsOf } from "../../src/services/capabilities/steps/GuardPatterns.ts";
import { modelName } from "../../src/services/integrations/lending/wire/Manifest.ts";
import { toMakaResult } from "../../src/services/integrations/lending/wire/Results.ts";
import { findMismatch } from "../../src/protocol/McpHeaders.ts";
import { matchesAnyOf } from "../../src/internal/Globs.ts";
import { isOriginPattern, refusalBy } from "../../src/services/capabilities/browser/Origins.ts";
import { formsOf } from "../../src/protocol/SecretForms.ts";
import { fitsTemplate, matchesWildcards } from "../../src/internal/Globs.ts";
import { Output } from "../../src/services/capabilities/code/Output.ts";
import { checkedServerOf } from "../../src/services/config/CheckedServers.ts";
import { credentialsAmong } from "../../src/services/config/Credentials.ts";
import { DIALECTS } from "../../src/services/config/import/Dialects.ts";
import { globsAfter } from "../../src/services/config/import/ToolPatterns.ts";
import { parseEnvFile } from "../../src/services/config/EnvFile.ts";
import { parseJson } from "../../src/services/config/JsonSyntax.ts";
import { isOrdinary } from "../../src/services/config/OrdinaryVariables.ts";
import { projectUseOf } from "../../src/services/config/ProjectUse.ts";
import { holdsSecret } from "../../src/services/config/Credentials.ts";
import { looksLikeToml, parseToml } from "../../src/services/config/TomlSyntax.ts";
import { mayRestrict } from "../../src/services/config/UnknownKeys.ts";
import { variablesIn } from "../../src/services/config/Variables.ts";
import { bearerOf, checkSender } from "../../src/services/gateway/http/Authentication.ts";
import { parseSince } from "../../src/services/observers/journal/History.ts";
import { parseAddress } from "../../src/services/integrations/lending/provider/Address.ts";
import { EventStream } from "../../src/services/capabilities/mcp/remote/EventStream.ts";
import { scopesIn } from "../../src/services/capabilities/mcp/oauth/Scopes.ts";
import { describeWrongVariable } from "../../src/services/observers/telemetry/Exporters.ts";
import {
  otelVariables,
  wantedSignals,
} from "../../src/services/observers/telemetry/OtelVariables.ts";
import { parseChord } from "../../src/services/capabilities/steps/Chord.ts";
import { withoutEllipsis } from "../../src/services/capabilities/steps/Choosing.ts";
import { menuPath } from "../../src/services/capabilities/steps/Step.ts";
import { blowsUp, fuzz, mutated } from "./Fuzz.ts";

const folder = mkdtempSync(`${tmpdir()}/belay-test-`);
mkdirSync(`${folder}/applications`);
afterAll(() => rmSync(folder, { recursive: true }));

const readEntry = (text) => {
  writeFileSync(`${folder}/applications/a.desktop`, text);
  desktopEntries({ XDG_DATA_HOME: folder, XDG_DATA_DIRS: "none" });
};
const refusal = refusalBy({ blockedOrigins: ["http://*.a.test"] });
const references = (client) => (text) => DIALECTS[client].syntax(text, { file: "/f", key: "env" });

/** Each parser, and a sound input for it, cut at each ¦ into the pieces of its grammar. */
const PARSERS = {
  "lines of JSON": [
    (text) => new Framer({ maxBytes: 999, skipsNoise: true }, () => {}).push(Buffer.from(text)),
    '{¦"id"¦:¦[¦"¦\\"¦a¦"¦]¦,¦"jsonrpc":2}¦\n',
  ],
  "server-sent events": [
    (text) => new EventStream(1e6, { onFrame: () => {} }).push(Buffer.from(text)),
    "id¦:¦ ¦1¦\r¦data:¦{}¦\n¦\n",
  ],
  "URI templates": [(text) => fitsTemplate(text, text), "a¦/¦{¦x¦}¦b"],
  globs: [(text) => matchesAnyOf([text])("a.tool_of_some_length"), "a¦.¦*¦?¦[¦a-z¦]¦\\¦*"],
  "globs with choices": [(text) => matchesAnyOf([text])("a.tool"), "{¦a¦,¦b¦}¦{a,b}"],
  "names under a glob": [matchesAnyOf(["*a*a*a*b", "{a,b}*.?"]), "a¦.¦/¦c"],
  "MCP headers": [
    (name) =>
      findMismatch({ "mcp-method": "tools/call" }, { method: "tools/call", params: { name } }),
    "=?base64?¦ ¦a¦\t¦?=¦é",
  ],
  "Host, Origin and Authorization": [
    (text) => [checkSender({ host: text, origin: text }, []), bearerOf({ authorization: text })],
    "Bearer¦ ¦[¦:¦1¦]¦:¦8",
  ],
  "OAuth challenges": [scopesIn, 'Bearer¦ ¦a¦=¦"¦\\"¦b¦"¦,¦scope=¦"¦c¦"'],
  "patterns of origins": [isOriginPattern, "http://¦*.¦a¦.¦test¦:¦8¦/"],
  "addresses of pages": [
    (text) => URL.canParse(text) && refusal(new URL(text)),
    "http://¦b¦.¦a¦.¦test¦/",
  ],
  "addresses of hosts": [(to) => parseAddress({ to, token: "t" }), " ¦ws¦://¦a¦:¦1¦/¦mcp"],
  "chords and menus": [(text) => [parseChord(text), menuPath(text)], "ctrl¦+¦f¦1¦ ¦>"],
  labels: [wordsOf, "Pay¦ ¦&¦é¦\u0301¦漢"],
  "desktop entries": [readEntry, '[Desktop Entry]\n¦Exec¦ ¦=¦a¦ ¦"¦\\\\"¦b¦"¦\'¦%¦f¦\n'],
  "--since": [(text) => parseSince(text, 0), "1¦.¦5¦ ¦h¦s"],
  "OTEL variables": [
    (text) => wantedSignals(otelVariables({ OTEL_TRACES_EXPORTER: text })),
    "none¦ ¦,¦otlp",
  ],
  "errors of OTEL variables": [describeWrongVariable, 'Expected ¦a¦ ¦at ["OTEL_A"¦]'],
  "errors of usage": [oneLine, "a¦ ¦b ¦Did you mean this?¦\n¦c"],
  "the doctor's advice": [(text) => wrap(`${text}\u2028`, 80), "a¦ run: ¦b"],
  "--header": [(text) => HEADER_LINE.test(text), "a¦:¦ ¦b¦\nc"],
  "key=value": [
    (text) => parseArguments([text], undefined, { properties: { a: { type: "array" } } }),
    'a¦=¦[¦ ¦"¦b¦"¦,¦1¦]',
  ],
  "--args": [(text) => parseArguments([], text, {}), '{¦"a":¦ ¦"¦\\"¦b¦"¦,"b":¦1¦}'],
  "forms of secrets": [formsOf, "/usr/¦a¦1¦ ¦\n¦%¦é"],
  "signs of secrets": [holdsSecret, "a¦://¦b¦:¦c¦/¦key¦=¦1¦@"],
  ".env files": [parseEnvFile, ' ¦export¦ ¦A¦ ¦=¦ ¦"¦b¦\\"¦"¦ ¦#¦\n¦B=¦c¦ ¦\n'],
  credentials: [(url) => credentialsAmong({ url }), "a¦://b¦:¦c¦/¦@"],
  variables: [variablesIn, "$¦${¦A}¦${A:-¦b}¦${file:¦c}"],
  "shells' references": [references("claude-code"), "$¦a¦${¦A}¦${A:-¦b}¦${input:¦c}"],
  "editors' references": [references("cursor"), "$a¦${¦env:A}¦${b:¦c}"],
  "Gemini's references": [references("gemini"), "$-¦$A¦${¦A}¦${A:-¦b}"],
  "opencode's references": [references("opencode"), "$a¦{env:¦A}¦{file:¦b}"],
  "clients' patterns of tools": [(text) => globsAfter("mcp__aaaaaaaa__", text), "mcp__¦*a¦*¦?¦b"],
  "clients' patterns of addresses": [(text) => matchesWildcards(text, text), "a¦*a¦b"],
  "keys that restrict": [(text) => mayRestrict(text, true, ["enabled"]), "need¦_¦tool¦filter"],
  "ordinary variables": [(text) => isOrdinary("GOPROXY", text), "https://¦a¦:¦,guid=¦/¦@"],
  "signs of a project's folder": [
    (text) => projectUseOf({ command: "x", args: [text] }, folder),
    "npm ¦-a¦=¦sqlite:///¦b¦://¦/¦.¦c",
  ],
  "arguments of checked servers": [
    (text) => checkedServerOf({ command: "uvx", args: ["mcp-server-fetch", text] }),
    "--user-agent¦=¦a¦\n¦--proxy-url\n¦b",
  ],
  "names of lent tools": [(name) => modelName({ serverId: "s", name }), "a¦_¦é¦b"],
  "types of lent media": [
    (mimeType) => toMakaResult({ content: [{ type: "image", data: "AA==", mimeType }] }),
    "image/png¦ ¦;¦a",
  ],
  "files in base64": [(text) => Output.render(Output.file(text, "image/png")), "AA¦ ¦=¦\n¦="],
  "labels of menus": [withoutEllipsis, "Save¦ ¦.¦…"],
  "JSON with comments": [parseJson, ' ¦{¦"a":¦[¦1,¦/*¦*/¦]¦}¦\n'],
  "TOML or JSON": [(text) => looksLikeToml("a", text), "\n¦ ¦[¦mcp¦]"],
  TOML: [parseToml, `[[a]]\n¦# b\n¦c = [\n¦1,\n¦[2],\n¦]\nd = """¦}\n¦\\"¦"""`],
};

test.each(Object.entries(PARSERS))(
  "%s: nothing throws, and the work is in proportion to the length",
  async (_, [parse, sample]) => {
    const pieces = sample.split("¦");
    /** With the pieces from `start` to `end` repeated, and perhaps none after them. */
    const isCostly = ({ start, end, isCut }) => {
      const unit = pieces.slice(start, end).join("");
      const [before, after] = [pieces.slice(0, start), isCut ? ["!"] : pieces.slice(end)];
      const ofSize = (size) => [...before, unit.repeat(size / unit.length), ...after].join("");
      return blowsUp(parse, ofSize);
    };
    const singles = pieces.flatMap((piece, start) =>
      [true, false].map((isCut) => ({ piece, start, end: start + 1, isCut })),
    );
    expect(singles.find(isCostly)).toBeUndefined();
    await fuzz(
      (dice) => {
        const start = dice.below(pieces.length);
        return { start, end: start + 2 + dice.below(3), isCut: dice.oneIn(2) };
      },
      (stretch) => expect(isCostly(stretch)).toBe(false),
      { each: 1, runs: 2 },
    );
    await fuzz(
      (dice) => mutated(dice, dice.pick([pieces.join(""), dice.text(pieces, 12)]), pieces),
      (text) => void parse(text),
      { runs: 4 },
    );
  },
);

test("a square is told from a line", () => {
  const spaces = (size) => `${" ".repeat(size)}!`;
  expect([/^ +$/, / +$/].map((end) => blowsUp((text) => end.test(text), spaces))).toEqual([
    false,
    true,
  ]);
});
