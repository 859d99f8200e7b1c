import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { Socket } from "node:net";

// Any user can list the machine's pipes, connect to one, or take the name of one whose owner has died.
// So both ends first prove that they can read a secret in the user's own folder.

const BYTES = 32;
const PATIENCE_MS = 30_000;

export const newSecret = (): string => randomBytes(BYTES).toString("hex");

const proof = (secret: string, role: string, challenge: Buffer | string): Buffer =>
  createHmac("sha256", secret).update(role).update(challenge).digest();

export const pipeName = (secret: string): string =>
  `\\\\.\\pipe\\belay-${proof(secret, "name", "").toString("hex", 0, 16)}`;

const readBlock = (socket: Socket): Promise<Buffer | undefined> =>
  new Promise((resolve) => {
    const done = (block?: Buffer): void => {
      socket.off("readable", look).off("end", done).off("close", give);
      resolve(block?.length === BYTES ? block : undefined);
    };
    const give = (): void => done();
    const look = (): void => {
      const block = socket.read(BYTES) as Buffer | null;
      if (block !== null) done(block);
    };
    socket.on("readable", look).on("end", done).on("close", give);
    look();
  });

/** Whether the other end knows the secret too. Nothing else may be sent or read before. */
export const authenticate = async (
  socket: Socket,
  secret: string,
  role: "listener" | "caller",
): Promise<boolean> => {
  const timer =
    role === "listener" ? setTimeout(() => socket.destroy(), PATIENCE_MS).unref() : undefined;
  const own = randomBytes(BYTES);
  socket.write(own);
  const challenge = await readBlock(socket);
  if (challenge !== undefined) socket.write(proof(secret, role, challenge));
  const answer = challenge && (await readBlock(socket));
  clearTimeout(timer);
  const expected = proof(secret, role === "listener" ? "caller" : "listener", own);
  const isKnown = answer !== undefined && timingSafeEqual(answer, expected);
  if (!isKnown) socket.destroy();
  return isKnown;
};
