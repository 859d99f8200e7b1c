import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";

export type Step<State, Command> = readonly [State, ReadonlyArray<Command>];

export interface Behaviour<State, Message, Command> {
  readonly capacity: number;
  readonly initial: State;
  readonly step: (state: State, message: Message) => Step<State, Command>;
  /** Must not wait: work that takes time is forked, and reports back with a message. */
  readonly perform: (command: Command) => Effect.Effect<void>;
}

export interface Actor<Message> {
  /** Waits only while the mailbox is full. Does nothing once the actor has stopped. */
  readonly tell: (message: Message) => Effect.Effect<void>;
  readonly stop: () => void;
}

/** One fiber, one bounded mailbox, and state that nobody else touches. */
export const start = Effect.fnUntraced(function* <State, Message, Command>(
  behaviour: Behaviour<State, Message, Command>,
): Effect.fn.Return<Actor<Message>> {
  const mailbox = yield* Queue.bounded<Message>(behaviour.capacity);
  const receive = Queue.take(mailbox);

  const loop = Effect.gen(function* () {
    let state = behaviour.initial;
    while (true) {
      const [next, commands] = behaviour.step(state, yield* receive);
      state = next;
      for (const command of commands) yield* behaviour.perform(command);
    }
  });
  yield* Effect.forkDetach(loop, { startImmediately: true });

  return {
    tell: (message) =>
      Effect.suspend(() => {
        if (!Queue.offerUnsafe(mailbox, message))
          return Effect.asVoid(Queue.offer(mailbox, message));
        // Otherwise the actor wakes on the event loop's next turn, which a call would pay twice.
        Queue.flushUnsafe(mailbox);
        return Effect.void;
      }),
    stop: () => void Queue.shutdownUnsafe(mailbox),
  };
});
