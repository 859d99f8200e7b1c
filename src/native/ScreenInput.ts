import * as Result from "effect/Result";
import { isWayland } from "./Platform.ts";

/** The arguments with which ffmpeg reads the whole screen, or why it cannot. Run on X11 only. */
export const screenInput = (
  env: Readonly<Record<string, string>>,
  platform: NodeJS.Platform = process.platform,
): Result.Result<ReadonlyArray<string>, string> => {
  if (platform === "win32") return Result.succeed(["-f", "gdigrab", "-i", "desktop"]);
  if (platform === "darwin") {
    const screen = ["-capture_cursor", "1", "-i", "Capture screen 0:none"];
    return Result.succeed(["-f", "avfoundation", ...screen]);
  }
  // Xwayland's root window is black.
  if (isWayland(env)) {
    return Result.fail(
      "this is a Wayland session, whose screen ffmpeg cannot read. Log in with X11, or set desktop.recordScreenCommand to a recorder for Wayland",
    );
  }
  return env.DISPLAY
    ? Result.succeed(["-f", "x11grab", "-i", env.DISPLAY])
    : Result.fail("DISPLAY is not set. Set it to the X display to record, such as :0");
};
