import { Arbitrary, Effect } from "effect";
import { expect, test } from "vitest";
import { Belay, mcpServer } from "../../src/index.ts";
import { FrameInbox } from "../../src/native/framing/FrameInbox.ts";
import * as RevisionRouter from "../../src/services/gateway/RevisionRouter.ts";
import { declaring, FORM } from "../support/Agent.ts";
import { anyTool, fakeTransport, textResult } from "../support/FakeServer.ts";
import { forAll, pick } from "../support/Property.ts";
import { simulate } from "../support/Simulation.ts";

const CALL_MS = 1000;

/** A legacy server whose tool asks as often as it is told to, and then answers or hangs. */
const askingServer = (runs, lives) => {
  const questions = new Map();
  let lastId = 0;
  const work = (server, id, { label, asks, hangs }) => {
    if (asks === 0) return hangs || server.send({ id, result: textResult(label) });
    questions.set(++lastId, () => work(server, id, { label, asks: asks - 1, hangs }));
    server.send({ id: lastId, ...FORM });
  };
  return fakeTransport({
    lists: () => ({ tools: [anyTool("work")] }),
    onStart: (server) => lives.push(server),
    onMessage: ({ id, method, params }, server) => {
      if (method === undefined) questions.get(id)();
      else if (method !== "tools/call") return false;
      else work(server, id, runs[runs.push(params.arguments) - 1]);
      return true;
    },
  });
};

/** A modern client of the real gateway, which keeps each request with its answers. */
const connect = (sim) => {
  const inbox = new FrameInbox();
  const requests = [];
  const link = {
    read: inbox.read,
    write: (answer) => requests[answer.id].answers.push(answer),
    isCongested: () => false,
    drained: Effect.void,
  };
  const abort = sim.belay.abortSession("s");
  sim.fork(RevisionRouter.serve(link, { view: sim.belay, sessionId: "s", cwd: "/", abort }));
  const send = (message) => {
    inbox.add({ _tag: "Message", value: { jsonrpc: "2.0", ...message }, bytes: 0 });
    inbox.flush();
  };
  return {
    requests,
    call: (args, more) => {
      const _meta = declaring({ elicitation: {}, roots: {} });
      const id = requests.push({ args, answers: [] }) - 1;
      send({
        id,
        method: "tools/call",
        params: { name: "s__work", arguments: args, _meta, ...more },
      });
    },
    cancel: (request) => {
      request.wasCancelled = true;
      send({ method: "notifications/cancelled", params: { requestId: requests.indexOf(request) } });
    },
    hangUp: () => inbox.close("it hung up"),
  };
};

const answersTo = ({ inputRequests }, answer) =>
  Object.fromEntries(Object.keys(inputRequests).map((key) => [key, answer]));

const ANSWER = { action: "accept", roots: [] };

const RETRIES = {
  answered: (asked) => ({
    requestState: asked.requestState,
    inputResponses: answersTo(asked, ANSWER),
  }),
  unanswered: ({ requestState }) => ({ requestState }),
  garbled: (asked) => ({ requestState: asked.requestState, inputResponses: answersTo(asked, 7) }),
  stateless: (asked) => ({ inputResponses: answersTo(asked, ANSWER) }),
  misaddressed: ({ requestState }) => ({ requestState, name: "s__other" }),
};

const step = Arbitrary.all({
  does: pick("call", "call", "retry", "retry", "retry", "retry", "cancel", "wait", "wait", "crash"),
  asks: pick(1, 0, 2),
  hangs: pick(false, false, true),
  // Counted from the latest, so a state that is spent is often replayed.
  back: pick(0, 0, 0, 1, 2, 5),
  how: pick("answered", "answered", ...Object.keys(RETRIES)),
  ms: pick(100, 300, CALL_MS, 2 * CALL_MS),
  // Otherwise the next step races this one.
  settles: pick(true, true, false),
});

const script = Arbitrary.all({
  roots: pick(false, true),
  steps: Arbitrary.array(step, { maxLength: 25 }),
});

test("2. a held call runs once, whatever its client does, and leaves no fiber", () =>
  forAll(
    script,
    async ({ roots, steps }) => {
      const [runs, lives] = [[], []];
      const transport = askingServer(runs, lives);
      const server = mcpServer({
        name: "s",
        transport,
        roots,
        callTimeout: CALL_MS,
        idleTimeout: 500,
      });
      const sim = await simulate(() => Belay.layer({ capabilities: [server] }));
      const client = connect(sim);
      const { requests } = client;
      const resultOf = ({ answers }) => answers[0]?.result;
      const rest = async () => {
        await sim.advance(3 * CALL_MS, CALL_MS / 2);
        await sim.advance(180_000, 30_000);
      };
      await sim.settle();
      const fibersAtRest = sim.fibers.size;

      for (const [index, { does, asks, hangs, back, how, ms, settles }] of steps.entries()) {
        const among = (list) => list.at(-1 - (back % list.length));
        const asked = among(requests.filter((request) => resultOf(request)?.requestState));
        if (does === "call") client.call({ label: `call ${index}`, asks, hangs });
        if (does === "retry" && asked) client.call(asked.args, RETRIES[how](resultOf(asked)));
        if (does === "cancel" && requests.length > 0) client.cancel(among(requests));
        if (does === "wait") await sim.advance(ms, 250);
        if (does === "crash") lives.findLast(({ isAlive }) => isAlive)?.crash();
        if (settles) await sim.settle();
      }
      await rest();

      for (const { answers, wasCancelled } of requests)
        expect(wasCancelled ? [0, 1] : [1]).toContain(answers.length);
      for (const args of new Set(requests.map((request) => request.args))) {
        const own = requests.filter((request) => request.args === args);
        const results = own.flatMap((request) => resultOf(request) ?? []);
        const ran = runs.filter(({ label }) => label === args.label).length;
        const successes = results.filter(({ content }) => content?.[0].text === args.label).length;
        const isUnsent = results.some(
          ({ _meta }) => _meta["belay/outcome"]?.delivery === "not-sent",
        );
        expect(ran).toBeLessThanOrEqual(isUnsent ? 0 : 1);
        expect(successes).toBeLessThanOrEqual(ran);
        // With roots, a call goes out only once its client has given them.
        const hasCrash = steps.some(({ does }) => does === "crash");
        const mayNotRun = roots || isUnsent || own[0].wasCancelled || hasCrash;
        expect(ran).toBeGreaterThanOrEqual(mayNotRun ? 0 : 1);
      }
      // The conversation goes on, so this leaves whatever the gateway still holds.
      await sim.exitAfter(sim.belay.releaseSession("s"));
      expect(sim.fibers.size).toBe(fibersAtRest);
      client.hangUp();
      await sim.exitAfter(sim.dispose, 200);
      expect(sim.fibers.size).toBe(0);
    },
    { runs: 100 },
  ));
