import assert from "node:assert/strict";
import { createBus } from "../../lib/index.js";
import { adasThread, as, auth, office } from "../support/office.js";
import { cluster, eventually, latch } from "../support/replicas.js";
import { input } from "../support/server.js";

const contentsOf = ({ messages }) => messages.map(({ content }) => content);

describe("startTurn", () => {
  it("runs for the principal that the host named, and is reported on the bus", async () => {
    const bus = createBus();
    const ended = new Promise((resolve) => bus.once("agui.run.end", resolve));
    const agent = (turn) => turn.text(`${turn.principal.id} ${turn.input} ${turn.forwardedProps.job}`);
    const { router } = await cluster()({ auth, bus, agent });
    const { turnId } = await router.startTurn(adasThread, { input: "report", forwardedProps: { job: 7 } });
    const event = await ended;
    assert.deepEqual(
      [event.turnId, event.outcome, event.principal],
      [turnId, "success", { id: "ada", issuer: "sso", tenant: "acme" }],
    );
    assert.deepEqual(contentsOf(await router.getThread(adasThread)), ["report", "ada report 7"]);
  });

  it("meets the gates", async () => {
    const bus = createBus().on("before:io.input", ({ veto }) => veto("Over budget"));
    const { router } = await cluster()({ auth, bus, agent: () => assert.fail("it ran") });
    await assert.rejects(router.startTurn(adasThread, { input: "report" }), { code: "vetoed", message: "Over budget" });
    assert.equal(await router.getThread(adasThread), undefined);
  });

  it("queues behind a running turn, and a user's message waits for it without cancelling it", async () => {
    const gates = { first: latch(), second: latch(), hi: undefined };
    const run = async (turn) => (await gates[turn.input], turn.text(`Done ${turn.input}`));
    const a = await office({ agent: { run } }).start();
    await a.router.startTurn(adasThread, { input: "first" });
    await a.router.startTurn(adasThread, { input: "second" });
    assert.deepEqual(
      (await a.thread()).otherTurns.map(({ status }) => status),
      ["queued"],
    );
    const waiting = await a.open(input(), as("ada"));
    gates.first.open();
    gates.second.open();
    await waiting.done;
    assert.deepEqual(contentsOf(await a.settled()), ["first", "Done first", "second", "Done second", "hi", "Done hi"]);
  });

  it("needs a principal", async () => {
    const { router } = await office().start();
    await assert.rejects(router.startTurn({ threadId: "t" }, { input: "x" }), /thread\.principal is required/);
  });
});

describe("turn.sleep", () => {
  const run = async (turn) => (turn.input === "Nap" && (await turn.sleep(300)), turn.text(`After ${turn.input}`));

  it("keeps the run open while it is short", async () => {
    const a = await office({ agent: { run } }).start();
    assert.equal((await a.say("Nap")).text, "After Nap");
  });

  it("may last a year, which is longer than a timer of Node's can", async () => {
    const warnings = [];
    const note = ({ name }) => warnings.push(name);
    process.on("warning", note);
    const a = await office({ agent: { run: (turn) => turn.sleep(365 * 86_400_000) } }).start();
    await a.say("Nap").finally(() => process.off("warning", note));
    assert.deepEqual([(await a.thread()).lastTurn.status, warnings], ["aside", []]);
  });

  it("steps aside when it is long, and wakes on another replica", async () => {
    const { start } = office({ agent: { run, durable: true }, limits: { residentMs: 100 } });
    const a = await start();
    const asleep = await a.say("Nap");
    assert.deepEqual([asleep.text, asleep.last.outcome.type], ["", "success"]);
    await a.crash();
    const b = await start();
    await eventually(async () => contentsOf(await b.thread()).includes("After Nap"));
    assert.deepEqual(contentsOf(await b.settled()), ["Nap", "After Nap"]);
  });
});

describe("a question to someone else", () => {
  it("is answered from the inbox, and says by whom", async () => {
    async function run(turn) {
      const { freeText, answeredBy } = await turn.ask({ prompt: "Cost centre?", to: { ids: ["bob"] } });
      turn.text(`${freeText} from ${answeredBy.id}`);
    }
    const a = await office({ agent: { run } }).start();
    assert.deepEqual((await a.say("Book it")).interrupts, []);
    const [{ id, kind, prompt }] = await a.inbox("bob");
    assert.deepEqual([kind, prompt, await a.inbox("max")], ["question", "Cost centre?", []]);
    await a.decide("bob", id, { freeText: "4711" });
    assert.equal(contentsOf(await a.settled()).at(-1), "4711 from bob");
  });

  it("works for a host that has only the bus", async () => {
    const bus = createBus();
    bus.on("io.input", ({ emit }) => emit("hitl.requested", { id: "q", prompt: "Fine?", to: { ids: ["bob"] } }));
    bus.on("hitl.responded", ({ turnId, freeText, principal }) => {
      bus.emit("io.output", { turnId, content: `${freeText} from ${principal.id}` });
      bus.emit("agent.turn.end", { turnId });
    });
    const { router, post } = await cluster()({ auth, bus });
    assert.equal((await post(input(), as("ada"))).last.outcome.type, "success");
    const bob = { id: "bob", issuer: "sso", tenant: "acme" };
    const { requests } = await router.listInbox({ principal: bob });
    await router.answer(requests[0].id, { by: bob, payload: { freeText: "Yes" } });
    await eventually(async () => contentsOf(await router.getThread(adasThread)).includes("Yes from bob"));
  });
});
