import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { describeHosts } from "../support/hosts.js";
import { input, post } from "../support/server.js";
import { cancelled, CLIENTS, ofType, resume, strictClient } from "../support/waiting.js";

const deltasIn = (events) => ofType(events, "STATE_DELTA").map(({ delta }) => delta);

describeHosts("scenes", (host) => {
  /** `loop` is given the turn and `scene(verb, sceneId, content)`. */
  async function staged(loop, options = {}) {
    const bus = new EventEmitter();
    const heard = [];
    bus.on("scene.seeded", ({ sceneId, content }) => heard.push([sceneId, content]));
    bus.on("io.input", () => heard.push("io.input"));
    bus.on("hitl.responded", () => heard.push("hitl.responded"));
    const run = (turn) =>
      loop(turn, (verb, sceneId, content) => bus.emit(`scene.${verb}`, { turnId: turn.id, sceneId, content }));
    return { ...(await host(run, { bus, emitState: true, ...options })), heard };
  }

  it("open every run with a snapshot, even an empty one", async () => {
    const { url } = await staged((turn) => turn.ask({ prompt: "?" }));
    const first = await post(url, input());
    for (const { events } of [first, await resume(url, first.interrupts.map(cancelled))]) {
      assert.deepEqual(events[1], { type: "STATE_SNAPSHOT", snapshot: {} });
    }
  });

  it("send each change as the patch between two whole contents", async () => {
    const { url } = await staged((_, scene) => {
      scene("created", "plan", { title: "A", steps: [1] });
      scene("patched", "plan", { title: "A", steps: [1, 2] });
      scene("patched", "plan", { title: "A", steps: [1, 2] });
      scene("deleted", "plan");
      scene("deleted", "plan");
    });
    assert.deepEqual(deltasIn((await post(url, input())).events), [
      [{ op: "add", path: "/plan", value: { title: "A", steps: [1] } }],
      [{ op: "add", path: "/plan/steps/1", value: 2 }],
      [{ op: "remove", path: "/plan" }],
    ]);
  });

  it("follow a content object that the host changes in place", async () => {
    const { url } = await staged((_, scene) => {
      const content = { n: 1 };
      scene("created", "count", content);
      content.n++;
      scene("patched", "count", content);
    });
    assert.deepEqual(deltasIn((await post(url, input())).events)[1], [{ op: "replace", path: "/count/n", value: 2 }]);
  });

  it("last across the thread's turns, and no other thread's", async () => {
    const { url } = await staged((turn, scene) => scene("created", turn.input, { n: 1 }));
    await post(url, input("first"));
    for (const state of [undefined, {}])
      assert.deepEqual((await post(url, input({ state }))).events[1].snapshot.first, { n: 1 });
    assert.deepEqual((await post(url, input({ threadId: "other" }))).events[1].snapshot, {});
  });

  it("take the client's entries as a shallow merge, and tell the host before the agent starts", async () => {
    const { url, heard } = await staged((turn, scene) => {
      if (turn.input !== "create") return turn.state.get();
      scene("created", "form", { kept: 1, nested: { a: 1 } });
      scene("created", "other", [1]);
    });
    await post(url, input("create"));
    const { events, last } = await post(url, input({ state: { form: { nested: { b: 2 } }, fresh: "text" } }));
    const form = { kept: 1, nested: { b: 2 } };
    for (const state of [events[1].snapshot, last.result]) assert.deepEqual(state, { form, other: [1], fresh: "text" });
    assert.deepEqual(heard.slice(1), [["form", form], ["fresh", "text"], "io.input"]);
    assert.deepEqual(deltasIn(events), []);
  });

  it("take the entries of a continuation before the loop wakes", async () => {
    const { url, heard } = await staged(async (turn) => (await turn.ask({ prompt: "?" }), turn.state.get()));
    const { interrupts } = await post(url, input());
    const { events, last } = await resume(url, interrupts.map(cancelled), { state: { form: { a: 1 } } });
    assert.deepEqual([events[1].snapshot, last.result], [{ form: { a: 1 } }, { form: { a: 1 } }]);
    assert.deepEqual(heard, ["io.input", ["form", { a: 1 }], "hitl.responded"]);
  });

  it("yield no delta when the host's store echoes the client's entry", async () => {
    const bus = new EventEmitter().on("scene.seeded", (seed) => bus.emit("scene.created", seed));
    const { events } = await post(
      (await host(() => {}, { bus, emitState: true })).url,
      input({ state: { form: { a: 1 } } }),
    );
    assert.deepEqual([events[1].snapshot, deltasIn(events)], [{ form: { a: 1 } }, []]);
  });

  it("skip and log a state that is not an object, and the run goes on", async () => {
    const { url, logs } = await staged((turn) => turn.state.get());
    await post(url, input({ state: { form: { a: 1 } } }));
    for (const state of [[1], "text", 7])
      assert.deepEqual((await post(url, input({ state }))).last.result, { form: { a: 1 } });
    assert.match(logs[0].message, /state was skipped/);
  });

  it("are ignored without emitState", async () => {
    const { url, heard } = await staged((_, scene) => scene("created", "plan", {}), { emitState: false });
    const { types } = await post(url, input({ state: { form: { a: 1 } } }));
    assert.deepEqual([types.filter((type) => type.startsWith("STATE")), heard], [[], ["io.input"]]);
  });

  for (const [name, Agent] of Object.entries(CLIENTS)) {
    it(`let the agent win over the seed of ${name}, in one delta`, async () => {
      const { url } = await staged((turn, scene) =>
        scene("patched", "form", { ...turn.state.get().form, title: "agent" }),
      );
      const client = strictClient(url, Agent, { initialState: { form: { title: "client", kept: 1 } } });
      assert.deepEqual(deltasIn(await client.say("hi")), [[{ op: "replace", path: "/form/title", value: "agent" }]]);
      assert.deepEqual(client.state, { form: { title: "agent", kept: 1 } });
    });
  }
});
