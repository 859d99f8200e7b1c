// Makes `npm install --global GIT-URL` work before npm 12.
//
// To build a git URL, npm starts a second npm in a temporary clone. That one inherits --global, so it
// deletes the folder that the first is about to unpack into, and links the clone there. This puts a
// folder back. Nothing else is being written there meanwhile, because npm unpacks a package that has
// `bundleDependencies` before its dependencies: that is the only reason why package.json has one.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { root } from "./project.mjs";

const { _PACOTE_NO_PREPARE_, npm_config_global_prefix = "", npm_package_name = "" } = process.env;
const modules = process.platform === "win32" ? "node_modules" : "lib/node_modules";
const folder = join(npm_config_global_prefix, modules, npm_package_name);

// Only the second npm has this variable, so a link to somebody's own clone stays.
if (_PACOTE_NO_PREPARE_ && existsSync(folder) && realpathSync(folder) === realpathSync(root)) {
  unlinkSync(folder);
  mkdirSync(folder);
}
