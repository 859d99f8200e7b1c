import { join, parse } from "node:path";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { findCommand } from "../../../../native/process/Launch.ts";

/** The browser could not be had, so nothing was sent to any page. */
export class BrowserUnavailable extends Data.TaggedError("BrowserUnavailable")<{
  /** The cause and the fix. */
  readonly reason: string;
}> {}

type Env = Readonly<Record<string, string>>;

const ON_PATH = [
  "chromium",
  "chromium-browser",
  "google-chrome-stable",
  "google-chrome",
  "chrome",
  "microsoft-edge-stable",
  "microsoft-edge",
  "msedge",
];

const usualPlaces = (env: Env): ReadonlyArray<string> => {
  const folders = (names: RegExp): ReadonlyArray<string> =>
    Object.entries(env).flatMap(([name, value]) => (names.test(name) ? value : []));
  switch (process.platform) {
    case "darwin":
      return ["Chromium", "Google Chrome", "Microsoft Edge"].flatMap((name) =>
        ["/", ...folders(/^HOME$/)].map((root) =>
          join(root, "Applications", `${name}.app`, "Contents/MacOS", name),
        ),
      );
    case "win32":
      return [
        "Chromium/Application/chrome.exe",
        "Google/Chrome/Application/chrome.exe",
        "Microsoft/Edge/Application/msedge.exe",
      ].flatMap((path) =>
        folders(/^(LOCALAPPDATA|PROGRAMFILES(\(X86\))?)$/i).map((root) => join(root, path)),
      );
    default:
      return [
        "/usr/bin/chromium",
        "/usr/bin/chromium-browser",
        "/opt/google/chrome/chrome",
        "/opt/microsoft/msedge/msedge",
        "/snap/bin/chromium",
      ];
  }
};

const INSTALL: Readonly<Record<string, string>> = {
  darwin: "brew install --cask google-chrome",
  win32: "winget install Google.Chrome",
};

export const HOW_TO_INSTALL = `Install Chromium, Chrome or Edge (such as with: ${INSTALL[process.platform] ?? "apt install chromium"})`;

export const findBrowser = (
  named: string | undefined,
  env: Env,
): Effect.Effect<string, BrowserUnavailable> => {
  const cwd = parse(process.execPath).root;
  const candidates = named === undefined ? [...ON_PATH, ...usualPlaces(env)] : [named];
  return Effect.mapError(
    Effect.firstSuccessOf(
      candidates.map((command) => findCommand({ command, args: [], env, cwd })),
    ),
    () =>
      new BrowserUnavailable({
        reason:
          named === undefined
            ? `No browser was found. ${HOW_TO_INSTALL}, or name one in browser.executablePath`
            : `browser.executablePath names ${named}, which is not a program. ${HOW_TO_INSTALL}, and correct or remove that setting`,
      }),
  );
};
