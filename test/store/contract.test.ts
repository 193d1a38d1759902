import assert from "node:assert/strict";
import fc from "fast-check";
import { createMemoryStore } from "../../lib/store/memory.js";
import { threadStoreContract } from "../../lib/testing/index.js";
import { searching } from "../support/property.js";

describe("the memory store", () => {
  const store = createMemoryStore();
  for (const { name, run } of threadStoreContract(() => store)) it(name, run);

  it("keeps a list in order, however few or many changes come between two reads", async () => {
    const move = fc.record({ thread: fc.nat(400), place: fc.option(fc.nat(3), { nil: undefined, freq: 3 }) });
    const moves = fc.oneof(fc.array(move, { maxLength: 5 }), fc.array(move, { minLength: 400, maxLength: 500 }));
    const property = fc.asyncProperty(fc.array(moves, { minLength: 4 }), async (rounds) => {
      const own = createMemoryStore();
      const positions = new Map();
      for (const round of rounds) {
        for (const { thread, place } of round) {
          const key = `${thread}`;
          const position = place === undefined ? undefined : `${place} ${key}`;
          const expected = (await own.read(key))?.sequence ?? 0;
          const listings = [{ list: "all", id: "", position }];
          await own.commit({ key, expected, sequence: expected + 1, erase: [], records: [], listings, keepUntil: 0 });
          positions.set(key, position);
        }
        const listed = (await own.list(["all"], { limit: 1000 })).map(({ position }) => position);
        assert.deepEqual(listed, [...positions.values()].filter(Boolean).sort());
      }
    });
    await fc.assert(property, searching(20));
  });
});
