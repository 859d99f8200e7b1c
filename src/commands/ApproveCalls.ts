import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { userFolders } from "../native/UserFolders.ts";
import type { HeldReport } from "../protocol/Desk.ts";
import { asSentence } from "../protocol/Wording.ts";
import { answerHeld, heldCalls } from "../services/control/Desk.ts";
import { type CommandFailed, wrongUsage } from "./Failure.ts";
import { asLine, asText, styled } from "./Terminal.ts";

const unreachable = ({ reason }: { readonly reason: string }): CommandFailed =>
  wrongUsage(`Held calls cannot be reached: ${asSentence(reason)}`);

export const waitingCalls: Effect.Effect<ReadonlyArray<HeldReport>, CommandFailed> = Effect.suspend(
  () => Effect.mapError(heldCalls(userFolders().state), unreachable),
);

export const answerCall = (
  id: string,
  isApproved: boolean,
): Effect.Effect<HeldReport | undefined, CommandFailed> =>
  Effect.mapError(answerHeld(userFolders().state, id, isApproved), unreachable);

export const describeCalls = (
  calls: ReadonlyArray<HeldReport>,
): Effect.Effect<ReadonlyArray<string>> =>
  Effect.map(Clock.currentTimeMillis, (nowMs) =>
    calls.flatMap(({ id, session, tool, expiresAtMs, arguments: args }) => [
      styled("bold", asLine(`${session} wants to call ${tool}`)),
      ...asText(args)
        .split("\n")
        .map((line) => `  ${line}`),
      asLine(
        `Within ${Math.max(0, Math.floor((expiresAtMs - nowMs) / 1000))} s, run: belay approve ${id}, or: belay approve ${id} --deny`,
      ),
      "",
    ]),
  );
