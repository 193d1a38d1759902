import assert from "node:assert/strict";
import { input, post, serve } from "../support/server.js";
import { ofType, strictClient } from "../support/waiting.js";

/** Runs `edit` over the client's `state`, and checks that both sides end with the same document. */
async function edited(state, edit) {
  const { url, logs } = await serve({
    agent: async (turn) => ({ returned: await edit(turn.state), state: turn.state.get() }),
  });
  const client = strictClient(url, undefined, { initialState: state });
  const events = await client.say("hi");
  const { result } = events.at(-1);
  assert.deepEqual(logs, []);
  assert.deepEqual(client.state, result.state);
  return { ...result, deltas: ofType(events, "STATE_DELTA").map(({ delta }) => delta) };
}

describe("turn.state", () => {
  it("starts as the input's state, which yields no delta", async () => {
    assert.deepEqual(await edited({ a: [1] }, () => {}), { state: { a: [1] }, deltas: [] });
  });

  it("sets, merges one level deep, and deletes", async () => {
    const { state, deltas } = await edited(
      { form: { name: "A", address: { city: "Oslo" }, old: 1 }, gone: 1 },
      (state) => {
        state.set("step", null);
        state.patch("form", { address: { zip: "1" }, old: undefined });
        state.delete("gone");
      },
    );
    assert.deepEqual(state, { form: { name: "A", address: { zip: "1" } }, step: null });
    assert.equal(deltas.length, 3);
  });

  it("lets patch replace what is not an object", async () => {
    const { state } = await edited({ list: [1] }, (state) =>
      ["list", "fresh"].forEach((key) => state.patch(key, { a: 1 })),
    );
    assert.deepEqual(state, { list: { a: 1 }, fresh: { a: 1 } });
  });

  it("sends nothing for an edit that changes nothing", async () => {
    const { deltas } = await edited({ a: { b: 1 } }, (state) => {
      state.delete("missing");
      state.patch("a", {});
      state.update((draft) => (draft.a.b = 1));
    });
    assert.deepEqual(deltas, []);
  });

  it("sends the edit, not the document", async () => {
    const rows = Array.from({ length: 1000 }, (_, id) => ({ id, done: false }));
    const { deltas } = await edited({ rows }, (state) => {
      state.update((draft) => (draft.rows[500].done = true));
      state.update((draft) => draft.rows.push({ id: 1000 }));
    });
    assert.deepEqual(deltas, [
      [{ op: "replace", path: "/rows/500/done", value: true }],
      [{ op: "add", path: "/rows/1000", value: { id: 1000 } }],
    ]);
  });

  it("gives a frozen document that later edits leave alone, and whose untouched parts they share", async () => {
    await edited({ a: { n: 1 }, b: { n: 1 } }, (state) => {
      const before = state.get();
      assert.equal(Reflect.set(before.a, "n", 2), false);
      state.patch("a", { n: 3 });
      assert.deepEqual([before.a.n, state.get().a.n], [1, 3]);
      assert.equal(state.get().b, before.b);
    });
  });

  it("stores a copy of each value, as JSON holds it", async () => {
    const { state } = await edited({}, (state) => {
      const value = { when: new Date(0), ratio: NaN, unset: undefined };
      state.set("a", value);
      state.update((draft) => Object.assign(draft, { b: value, c: [undefined], d: NaN, e: undefined }));
      value.ratio = 1;
    });
    const held = { when: "1970-01-01T00:00:00.000Z", ratio: null };
    assert.deepEqual(state, { a: held, b: held, c: [null], d: null });
  });

  it("keeps one thread's edits out of a default that every thread is given", async () => {
    const DEFAULT = [];
    const { url } = await serve({
      agent({ state, threadId }) {
        state.set("items", DEFAULT);
        state.update((draft) => draft.items.push(threadId));
        return state.get();
      },
    });
    await post(url, input({ threadId: "a" }));
    assert.deepEqual((await post(url, input({ threadId: "b" }))).last.result, { items: ["b"] });
    assert.deepEqual([DEFAULT, Object.isFrozen(DEFAULT)], [[], false]);
  });

  it("throws, and changes nothing, for an edit that cannot be made", async () => {
    const cycle = {};
    cycle.self = cycle;
    const { state, deltas } = await edited({ a: { n: 1 } }, (state) => {
      assert.throws(() => state.set("a", cycle), TypeError);
      assert.throws(() => state.patch("a", { n: 2, big: 1n }), TypeError);
      assert.throws(() => state.patch("a", [1]), /must be an object/);
      assert.throws(() => state.update(async (draft) => (draft.a.n = 2)), /synchronous/);
      assert.throws(() => state.update((draft) => ((draft.a.n = 2), assert.fail("midway"))), /midway/);
    });
    assert.deepEqual([state, deltas], [{ a: { n: 1 } }, []]);
  });

  it("edits an array with update, and says that it has no keys", async () => {
    const { state } = await edited([1, 2, 3], (state) => {
      assert.throws(() => state.set("a", 1), /not an object/);
      state.update((draft) => draft.splice(0, 2, 9));
    });
    assert.deepEqual(state, [9, 3]);
  });

  it("gives a draft's objects no inherited members, so that any key is data", async () => {
    const { state } = await edited({ a: 1 }, (state) =>
      state.update((draft) => {
        for (const key of ["__proto__", "constructor"]) (draft[key] ??= {}).polluted = 1;
      }),
    );
    assert.equal(JSON.stringify(state), '{"a":1,"__proto__":{"polluted":1},"constructor":{"polluted":1}}');
    assert.deepEqual([{}.polluted, Object.polluted], [undefined, undefined]);
  });

  for (const key of [
    "__proto__",
    "constructor",
    "toString",
    "hasOwnProperty",
    "toJSON",
    "length",
    "~",
    "~1",
    "/",
    "-",
    "",
  ]) {
    const holding = (value) => ({ [key]: value });

    it(`treats ${JSON.stringify(key)} as data in set, patch and delete`, async () => {
      const { returned, state } = await edited({ a: 1 }, (state) => {
        state.set(key, { polluted: 1 });
        state.patch(key, { ...holding({ polluted: 2 }), prototype: { polluted: 3 } });
        const before = state.get();
        state.delete(key);
        return before;
      });
      assert.deepEqual(returned, {
        a: 1,
        ...holding({ polluted: 1, ...holding({ polluted: 2 }), prototype: { polluted: 3 } }),
      });
      assert.deepEqual([state, {}.polluted, Object.polluted], [{ a: 1 }, undefined, undefined]);
    });

    it(`treats ${JSON.stringify(key)} as data in update`, async () => {
      const { state } = await edited({ inner: holding({ n: 1 }) }, (state) => {
        state.update((draft) => (draft.inner.beside = 1));
        state.update((draft) => draft.inner[key].n++);
        state.update((draft) => (draft.copy = draft.inner));
        state.update((draft) => delete draft.inner[key]);
      });
      assert.deepEqual(state, { inner: { beside: 1 }, copy: { ...holding({ n: 2 }), beside: 1 } });
      assert.equal({}.n, undefined);
    });
  }
});
