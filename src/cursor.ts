// Every name here is a promise to keep, so there are few. docs/cursor.md describes them.

export type { CursorEvent, PlainMessage, PlainReply } from "./protocol/cursor/Turn.ts";
export { Cursor } from "./services/cursor/Cursor.ts";
export { EventMapper } from "./services/cursor/EventMapper.ts";
export type { TurnOptions } from "./services/cursor/Options.ts";
