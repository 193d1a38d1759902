import assert from "node:assert/strict";
import fc from "fast-check";
import { mergeEdits } from "../../lib/conversation/merge.js";

describe("two turns' edits of one state", () => {
  it("both hold, whatever each adds, removes, changes or reorders in a list", () => {
    const base = [0, 1, 2, 3, 4].map((id) => ({ id }));
    const side = fc.record({
      order: fc.shuffledSubarray([0, 1, 2, 3, 4, "new"]),
      marked: fc.subarray([0, 1, 2, 3, 4]),
    });
    const listOf = (name, { order, marked }) =>
      order.map((id) => (id === "new" ? { id: name } : { id, ...(marked.includes(id) && { [name]: true }) }));
    fc.assert(
      fc.property(side, side, (one, other) => {
        const [ours, theirs] = [listOf("ours", one), listOf("theirs", other)];
        const both = (id) => [ours, theirs].map((list) => list.find((item) => item.id === id));
        const kept = base.flatMap(({ id }) => (both(id).includes(undefined) ? [] : Object.assign({}, ...both(id))));
        const added = [...ours, ...theirs].filter(({ id }) => typeof id === "string");
        assert.deepEqual(
          new Set(mergeEdits({ list: base }, { list: ours }, { list: theirs }).list),
          new Set([...kept, ...added]),
        );
      }),
    );
  });

  it("keep the order of whichever sorted the list", () => {
    assert.deepEqual(mergeEdits([3, 1, 2], [1, 2, 3], [0, 3, 1, 2]), [0, 1, 2, 3]);
    assert.deepEqual(mergeEdits([3, 1, 2], [0, 3, 1, 2], [1, 2, 3]), [0, 1, 2, 3]);
  });

  it("end in the later value where both set one", () => {
    assert.deepEqual(mergeEdits({ a: 0, b: 0 }, { a: 1, b: 0 }, { a: 2, b: 2 }), { a: 1, b: 2 });
  });
});
