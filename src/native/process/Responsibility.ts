import { orNothing } from "../../internal/OrNothing.ts";
import { library, structure } from "../Ffi.ts";

const system = library("/usr/lib/libSystem.B.dylib");
const initAttributes = system("int posix_spawnattr_init(void*)");
const setFlags = system("int posix_spawnattr_setflags(void*, int16_t)");
const setDisclaim = system("int responsibility_spawnattrs_setdisclaim(void*, int)");
const initActions = system("int posix_spawn_file_actions_init(void*)");
const inherit = system("int posix_spawn_file_actions_addinherit_np(void*, int)");
const spawn = system("int posix_spawn(void*, str, void*, void*, const char**, const char**)");

const SET_EXEC = 0x40;
const MARK = "BELAY_DISCLAIMED";

/**
 * macOS gives a process the privacy permissions of the application that started it, which for the
 * daemon would be whichever came first. This runs the same command anew in this process, answering for
 * itself. It returns if that has been done, or cannot be.
 */
export const disclaimResponsibility = (): void => {
  const isDone = process.env[MARK] === String(process.pid);
  delete process.env[MARK];
  if (isDone) return;
  const variables = Object.entries({ ...process.env, [MARK]: process.pid }).map((pair) =>
    pair.join("="),
  );
  const [attributes, actions] = [structure(8), structure(8)];
  orNothing(
    () =>
      initAttributes(attributes) ||
      setFlags(attributes, SET_EXEC) ||
      setDisclaim(attributes, 1) ||
      initActions(actions) ||
      [0, 1, 2].some((descriptor) => inherit(actions, descriptor)) ||
      spawn(
        null,
        process.execPath,
        actions,
        attributes,
        [...process.argv, null],
        [...variables, null],
      ),
  );
};
