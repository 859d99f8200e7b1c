import { spawnSync } from "node:child_process";

// Debian's names for the display, the browser, the database, the tools and the applications that tests drive.
const PACKAGES =
  `bubblewrap gnome-keyring libsecret-tools xvfb xauth openbox dbus at-spi2-core libxkbcommon0 fonts-dejavu-core ffmpeg xdotool
  chromium x11-utils xdg-utils xinput zenity mousepad galculator featherpad python3-gi gir1.2-gtk-3.0 gir1.2-gtk-4.0
  postgresql`.split(/\s+/);

const missing = (packages) => {
  const query = ["-W", "-f", "${Package} ${db:Status-Status}\n", ...packages];
  const lines = spawnSync("dpkg-query", query, { encoding: "utf8" }).stdout?.split("\n") ?? [];
  return packages.filter((name) => !lines.includes(`${name} installed`));
};

/** Whether they are all there, once what can be installed has been. */
export const ensurePackages = (more = []) => {
  const packages = [...PACKAGES, ...more];
  let absent = missing(packages);
  const command = `apt-get update -qq && apt-get install -y -qq --no-install-recommends ${absent.join(" ")}`;
  if (absent.length > 0) {
    console.error(
      `Desktop, browser and cluster tests need these Debian packages: ${absent.join(" ")}`,
    );
    if (process.getuid?.() === 0 && spawnSync("apt-get", ["--version"]).status === 0) {
      console.error("Installing them...");
      const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
      spawnSync("sh", ["-c", command], { env, stdio: ["ignore", "ignore", "inherit"] });
      absent = missing(packages);
    }
  }
  if (absent.length > 0) {
    const advice = `To install them, run: sudo sh -c '${command}'`;
    if (process.env.CI) throw new Error(`Those tests may not be skipped in CI. ${advice}`);
    console.error(`Those tests are skipped. ${advice}`);
  }
  return absent.length === 0;
};

/** Runs once before the tests, and tells them whether those that need the packages can run. */
export default function setUp(project) {
  project.provide("hasDesktop", process.platform === "linux" && ensurePackages());
}
