import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { refused, type WorkerFailure } from "../../../protocol/Worker.ts";
import { hasFfi, NO_FFI } from "../../Ffi.ts";
import { isWindows } from "../../Platform.ts";
import type { Backend } from "../Backend.ts";
import { withAutomation } from "./Automation.ts";
import { captures } from "./Captures.ts";
import * as Devices from "./Devices.ts";
import { useRealPixels } from "./Display.ts";
import { byMessages } from "./Trees.ts";
import * as User from "./User.ts";
import * as Windows from "./Windows.ts";

/** The user's desktop on Windows, through window messages, MSAA and UI Automation. */
export const make: Effect.Effect<Backend, WorkerFailure, Scope.Scope> = Effect.gen(function* () {
  if (!isWindows) return yield* refused("the win32 backend needs Windows");
  if (!hasFfi()) return yield* refused(`the win32 backend cannot start: ${NO_FFI}`);
  useRealPixels();
  const user = yield* User.make;
  const devices = Devices.make(user);
  const windows = Windows.make(devices.nudge);
  return {
    ...windows,
    activate: (id) =>
      Effect.andThen(
        Effect.sync(() => user.noteOwn()),
        windows.activate(id),
      ),
    ...(yield* withAutomation(byMessages, windows.window)),
    ...captures,
    devices,
    pointer: Devices.pointer,
    userIdleMs: user.userIdleMs,
    watchHotkey: user.watchHotkey,
  };
});
