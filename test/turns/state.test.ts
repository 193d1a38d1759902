import assert from "node:assert/strict";
import { describeHosts } from "../support/hosts.js";
import { input, post } from "../support/server.js";
import { cancelled, CLIENTS, frontend, ofType, resume, strictClient, toolMessage } from "../support/waiting.js";

const patch = (turn, ...delta) => turn.emit({ type: "STATE_DELTA", delta });
const add = (turn, key, value) => patch(turn, { op: "add", path: `/${key}`, value });
const stateEvents = (events) => events.filter(({ type }) => type.startsWith("STATE_"));
const snapshot = (state) => ({ type: "STATE_SNAPSHOT", snapshot: state });

describeHosts("shared state", (host) => {
  it("starts as the input's, whatever JSON value that is, with no event", async () => {
    const { url } = await host((turn) => [turn.state.get()]);
    for (const state of [{ a: null }, [], [1], "text", "", 0, false]) {
      const { last, events } = await post(url, input({ state }));
      assert.deepEqual([last.result, stateEvents(events)], [[state], []]);
    }
  });

  it("sends each change as a delta against what the client holds", async () => {
    const { events } = await post((await host((turn) => add(turn, "b", 2))).url, input({ state: { a: 1 } }));
    assert.deepEqual(stateEvents(events), [{ type: "STATE_DELTA", delta: [{ op: "add", path: "/b", value: 2 }] }]);
  });

  it("gives a client that sent none an empty document before the first delta", async () => {
    const { events } = await post((await host((turn) => add(turn, "b", 2))).url, input());
    assert.deepEqual(
      stateEvents(events).map(({ snapshot, type }) => snapshot ?? type),
      [{}, "STATE_DELTA"],
    );
  });

  it("is not wiped by an absent, null or empty one, and a snapshot then goes first", async () => {
    const { url } = await host((turn) => turn.state.get());
    await post(url, input({ state: { a: 1 } }));
    for (const state of [undefined, null, {}]) {
      const { last, events } = await post(url, input({ state }));
      assert.deepEqual([last.result, events[1]], [{ a: 1 }, snapshot({ a: 1 })]);
    }
  });

  it("is replaced, not merged, by the next turn's, and belongs to one thread", async () => {
    const { url } = await host((turn) => turn.state.get());
    await post(url, input({ state: { a: 1 } }));
    assert.deepEqual((await post(url, input({ state: { b: 2 } }))).last.result, { b: 2 });
    assert.deepEqual((await post(url, input({ threadId: "other" }))).last.result, {});
  });

  it("survives a continuation that sends none", async () => {
    const { url } = await host(async (turn) => (add(turn, "b", 2), await turn.ask({ prompt: "?" }), turn.state.get()));
    const { interrupts } = await post(url, input({ state: { a: 1 } }));
    const { last, events } = await resume(url, interrupts.map(cancelled));
    assert.deepEqual([last.result, events[1]], [{ a: 1, b: 2 }, snapshot({ a: 1, b: 2 })]);
  });

  it("drops and logs a patch that does not apply, wholly", async () => {
    const { url, logs } = await host((turn) => {
      patch(turn, { op: "add", path: "/b", value: 2 }, { op: "remove", path: "/missing" });
      return turn.state.get();
    });
    const { last, events } = await post(url, input({ state: { a: 1 } }));
    assert.deepEqual([last.result, stateEvents(events)], [{ a: 1 }, []]);
    assert.match(logs[0].err.message, /missing/);
  });

  it("is replaced by the host's snapshot, which later deltas build on", async () => {
    const { url } = await host((turn) => (turn.emit(snapshot({ fresh: 1 })), add(turn, "b", 2), turn.state.get()));
    const client = strictClient(url, undefined, { initialState: { a: 1 } });
    assert.deepEqual((await client.say("hi")).at(-1).result, { fresh: 1, b: 2 });
    assert.deepEqual(client.state, { fresh: 1, b: 2 });
  });

  it("is restated to a client whose copy the agent emptied while it had no stream", async () => {
    const retraction = new AbortController();
    const { url } = await host(async (turn) => {
      await turn.ask({ prompt: "?", signal: retraction.signal });
      patch(turn, { op: "remove", path: "/draft" });
    });
    const client = strictClient(url, undefined, { initialState: { draft: "x" } });
    await client.say("hi");
    retraction.abort();
    await client.send({ resume: client.pendingInterrupts.map(cancelled) });
    assert.deepEqual(client.state, {});
  });

  for (const [name, Agent] of Object.entries(CLIENTS)) {
    it(`takes what ${name} edited while the turn was parked, and the agent wins afterwards`, async () => {
      const { url } = await host(async (turn) => {
        add(turn, "title", "draft");
        await turn.ask({ prompt: "?" });
        add(turn, "seen", turn.state.get().title);
        await turn.callTool({ id: "f1", name: "edit" });
        add(turn, "title", `${turn.state.get().title}!`);
      });
      const tools = [frontend("edit")];
      const client = strictClient(url, Agent);
      await client.say("hi");
      client.setState({ ...client.state, title: "mine" });
      const events = await client.send({ tools, resume: client.pendingInterrupts.map(cancelled) });
      assert.equal(ofType(events, "STATE_DELTA").length, 1);
      client.setState({ ...client.state, title: "final" });
      client.addMessage(toolMessage("f1", "ok"));
      await client.send({ tools });
      assert.deepEqual(client.state, { title: "final!", seen: "mine" });
    });

    it(`keeps an edit that ${name} missed, over its older copy`, async () => {
      const retraction = new AbortController();
      const { url } = await host(async (turn) => {
        const stay = turn.ask({ prompt: "A?" });
        await turn.ask({ prompt: "B?", signal: retraction.signal });
        add(turn, "n", 2);
        await stay;
        add(turn, "twice", turn.state.get().n * 2);
      });
      const client = strictClient(url, Agent, { initialState: { n: 1 } });
      await client.say("hi");
      retraction.abort();
      await client.send({ resume: client.pendingInterrupts.map(cancelled) });
      assert.deepEqual(client.state, { n: 2, twice: 4 });
    });

    it(`takes what ${name} edited after it was caught up by a repeated interrupt`, async () => {
      const retraction = new AbortController();
      const { url } = await host(async (turn) => {
        await turn.ask({ prompt: "A?", signal: retraction.signal });
        turn.text("Meanwhile");
        await turn.ask({ prompt: "B?" });
        return turn.state.get();
      });
      const client = strictClient(url, Agent, { initialState: { n: 1 } });
      await client.say("hi");
      retraction.abort();
      await client.send({ resume: client.pendingInterrupts.map(cancelled) });
      client.setState({ n: 2 });
      assert.deepEqual((await client.send({ resume: client.pendingInterrupts.map(cancelled) })).at(-1).result, {
        n: 2,
      });
    });
  }
});
