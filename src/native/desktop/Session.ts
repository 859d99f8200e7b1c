/** A Wayland session has a DISPLAY too, which shows only some of its windows. */
export const isWayland = (): boolean =>
  process.platform === "linux" &&
  (Boolean(process.env.WAYLAND_DISPLAY) || process.env.XDG_SESSION_TYPE === "wayland");
