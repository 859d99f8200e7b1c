export const isWindows = process.platform === "win32";
export const isMac = process.platform === "darwin";
export const isLinux = process.platform === "linux";

/** A Wayland session has a DISPLAY too, which shows only some of its windows. */
export const isWayland = (env: NodeJS.ProcessEnv = process.env): boolean =>
  Boolean(env.WAYLAND_DISPLAY) || env.XDG_SESSION_TYPE === "wayland";

/** Environment variables, as `process.env` has them. */
export type Env = Readonly<Record<string, string | undefined>>;

/** Windows takes `Path` and `PATH` for one variable. */
export const canonicalName = (name: string): string => (isWindows ? name.toUpperCase() : name);
