import assert from "node:assert/strict";
import { createMemoryStore } from "../../lib/store/memory.js";
import { threadStoreContract } from "../../lib/testing/index.js";

const DAY_MS = 86_400_000;

/** Each fault, the rule that must catch it, and the methods that put it into a sound store. */
const faults = {
  "has a record for every key": [
    /unknown thread/,
    (store) => ({ claim: async (...args) => ({ ...(await store.claim(...args)), record: { format: 1 } }) }),
  ],
  "lets anyone take a held thread": [
    /names the holder/,
    (store) => ({ claim: (key, holder) => store.claim(key, holder, 0) }),
  ],
  "checks and sets a claim in two steps": [
    /simultaneous/,
    (store) => {
      const taken = new Set();
      return {
        async claim(key, holder, leaseMs) {
          const wasFree = !taken.has(key);
          const answer = await store.claim(key, holder, leaseMs);
          taken.add(key);
          return wasFree && "heldBy" in answer ? { claim: { holder, version: 1 } } : answer;
        },
      };
    },
  ],
  "folds the case of keys": [
    /only in case/,
    (store) => ({
      claim: (key, ...rest) => store.claim(key.toLowerCase(), ...rest),
      write: (key, ...rest) => store.write(key.toLowerCase(), ...rest),
    }),
  ],
  "cuts long text short": [
    /as it was written/,
    (store) =>
      rewriting(store, ({ record }) => ({ record: record && { ...record, text: record.text.slice(0, 65_535) } })),
  ],
  "drops the record on a write that has none": [
    /replaces the record whole/,
    (store) => rewriting(store, ({ record = null }) => ({ record })),
  ],
  "releases on every write": [/does not release/, (store) => rewriting(store, () => ({ release: true }))],
  "takes null for no change": [
    /for null/,
    (store) => rewriting(store, ({ record }) => ({ record: record ?? undefined })),
  ],
  "reports every write as done": [
    /released claim/,
    (store) => ({ write: async (...args) => (await store.write(...args), true) }),
  ],
  "checks the holder and not the version": [
    /claim again/,
    (store) => {
      const latest = new Map();
      return {
        async claim(key, holder, leaseMs) {
          const answer = await store.claim(key, holder, leaseMs);
          if (answer.claim) latest.set(key + holder, answer.claim);
          return answer;
        },
        write: (key, { holder }, change) => store.write(key, latest.get(key + holder), change),
      };
    },
  ],
  "never lets a lease lapse": [
    /passes a thread on/,
    (store) => ({ claim: (key, holder) => store.claim(key, holder, DAY_MS) }),
  ],
  "lets a lost claim write wherever there is no holder": [
    /deleted thread/,
    (store) => ({
      async write(key, claim, change) {
        if (await store.write(key, claim, change)) return true;
        const again = await store.claim(key, claim.holder, DAY_MS);
        return "claim" in again && store.write(key, again.claim, change);
      },
    }),
  ],
  "hides a lapse": [
    /reports a lapsed lease/,
    (store) => ({ renew: async (...args) => (await store.renew(...args), true) }),
  ],
  "does not renew": [/one renewal/, () => ({ renew: async () => true })],
  "extends a lease only with the first claim": [
    /each new one/,
    (store) => {
      const seen = new Set();
      return {
        claim: (key, holder, leaseMs) => store.claim(key, holder, seen.has(holder) ? 1 : seen.add(holder) && leaseMs),
      };
    },
  ],
  "cuts long messages short": [
    /unchanged/,
    (store) => ({ send: (holder, message) => store.send(holder, message.slice(0, 8000)) }),
  ],
  "lets messages overtake each other": [
    /in order/,
    (store) => ({
      send: async (holder, message) => store.send(holder, message === "0" ? await message : message),
    }),
  ],
  "sends everything to everyone": [
    /addressee alone/,
    (store) => {
      const listeners = new Set();
      return {
        listen: (holder, receive) => (listeners.add(holder), store.listen(holder, receive)),
        send: async (_, message) =>
          (await Promise.all([...listeners].map((each) => store.send(each, message)))).includes(true),
      };
    },
  ],
  "reports every message as heard": [
    /is not listening/,
    (store) => ({ send: async (...args) => (await store.send(...args), true) }),
  ],
  "never stops listening": [
    /stopped listening/,
    (store) => ({ listen: async (...args) => (await store.listen(...args), async () => {}) }),
  ],
};

function rewriting(store, edit) {
  return { write: (key, claim, change) => store.write(key, claim, { ...change, ...edit(change) }) };
}

describe("threadStoreContract", () => {
  for (const [fault, [rule, methodsFor]] of Object.entries(faults)) {
    it(`fails a store that ${fault}`, async () => {
      const sound = createMemoryStore();
      const broken = { ...sound, ...methodsFor(sound) };
      const { run } = threadStoreContract(() => broken).find(({ name }) => rule.test(name));
      await assert.rejects(run, assert.AssertionError);
    });
  }

  it("has no rule that none of those faults breaks", () => {
    const rules = Object.values(faults).map(([rule]) => rule);
    const unproven = threadStoreContract(createMemoryStore).filter(
      ({ name }) => !rules.some((rule) => rule.test(name)),
    );
    assert.deepEqual(unproven, []);
  });

  it("fails stores that share nothing with each other", async () => {
    const { run } = threadStoreContract(async () => createMemoryStore()).find(({ name }) => /next holder/.test(name));
    await assert.rejects(run, /came back changed/);
  });

  it("says so when it is given a store and not a function", () => {
    assert.throws(() => threadStoreContract(createMemoryStore()), /openStore must be a function/);
  });
});
