import { Arbitrary, Effect, Layer } from "effect";
import { TestRunner } from "effect/cluster";
import { expect, test } from "vitest";
import { exchangesLayer } from "../../src/services/gateway/cluster/Exchanges.ts";
import { entityId, Session } from "../../src/services/gateway/cluster/Messages.ts";
import { sendJson } from "../../src/services/gateway/http/SseWriter.ts";
import { forAll, pick } from "../support/Property.ts";

const token = { name: "ann", sha256: "" };

const messages = Arbitrary.array(
  Arbitrary.all({
    kind: pick("Send", "Send", "Close"),
    origin: pick("a", "b"),
    number: pick(1, 2, 3),
    waits: pick(true, false),
  }),
  { maxLength: 12 },
);

test("2. a request that a node is sent again, in any order, is served once at most", async () => {
  let runs = [];
  const answer = ({ headers }, response) =>
    Effect.andThen(
      Effect.sync(() => runs.push(headers.name)),
      Effect.delay(
        Effect.sync(() => sendJson(response, 200, headers)),
        1,
      ),
    );
  let round = 0;
  const check = (client) => async (sent) => {
    runs = [];
    round++;
    const first = new Map();
    const pending = [];
    for (const { kind, number, waits, ...from } of sent) {
      const origin = from.origin + round;
      const name = `${origin} ${number}`;
      if (!first.has(name)) first.set(name, kind);
      const asked = Effect.runPromise(
        client[kind]({
          origin,
          number,
          token,
          upload: 0,
          pieces: 0,
          method: "POST",
          headers: { name },
          body: "",
        }),
      );
      pending.push(
        asked.then(
          (batch) =>
            batch?.state !== "ended" || JSON.parse(Buffer.from(batch.body, "base64")).name === name,
        ),
      );
      if (waits) await asked;
    }
    expect(await Promise.all(pending)).not.toContain(false);
    expect(runs.toSorted()).toEqual(
      [...first].flatMap(([name, kind]) => (kind === "Send" ? name : [])).toSorted(),
    );
  };
  await Effect.runPromise(
    Effect.flatMap(Session.client, (clientOf) =>
      Effect.promise(() => forAll(messages, check(clientOf(entityId("default", "s"))))),
    ).pipe(Effect.provide(Layer.provideMerge(exchangesLayer(answer), TestRunner.layer))),
  );
});

test("an answer that is whole takes one round trip", async () => {
  const answer = (_request, response) =>
    Effect.delay(
      Effect.sync(() => sendJson(response, 200, {})),
      1,
    );
  const batch = await Effect.runPromise(
    Effect.flatMap(Session.client, (clientOf) =>
      clientOf(entityId("default", "s")).Send({
        origin: "a",
        number: 1,
        token,
        upload: 0,
        pieces: 0,
        method: "POST",
        headers: {},
        body: "",
      }),
    ).pipe(Effect.provide(Layer.provideMerge(exchangesLayer(answer), TestRunner.layer))),
  );
  expect(batch).toMatchObject({ head: { status: 200 }, body: btoa("{}"), state: "ended" });
});
