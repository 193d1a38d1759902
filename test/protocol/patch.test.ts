import assert from "node:assert/strict";
import fc from "fast-check";
import jsonPatch from "fast-json-patch";
import { freeze, toJson } from "../../lib/protocol/json.js";
import { applyPatch } from "../../lib/protocol/patch.js";

const key = fc.constantFrom("a", "b", "a/b", "~", "~1", "", "0");
const { value, object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1, "x"),
    tie("object"),
    fc.array(tie("value"), { maxLength: 3 }),
  ),
  object: fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
}));
const check = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 500 });

describe("applyPatch", () => {
  it("turns a document into any other, given another library's patch between them", () =>
    check(object, object, (from, to) => {
      assert.deepEqual(applyPatch(toJson(from), jsonPatch.compare(from, to)), to);
    }));

  it("copies what is frozen in place of editing it", () =>
    check(object, object, (from, to) => {
      assert.deepEqual(applyPatch(freeze(toJson(from)), jsonPatch.compare(from, to)), to);
    }));

  it("changes nothing when any operation fails", () =>
    check(object, object, value, (from, to, last) => {
      const document = toJson(from);
      const patch = [...jsonPatch.compare(from, to), { op: "replace", path: "/missing", value: last }];
      assert.throws(() => applyPatch(document, patch), { name: "Violation" });
      assert.deepEqual(document, from);
    }));

  for (const [operation, after] of [
    [{ op: "add", path: "/list/-", value: 3 }, [1, 2, 3]],
    [{ op: "add", path: "/list/0", value: 3 }, [3, 1, 2]],
    [{ op: "move", from: "/list/0", path: "/list/1" }, [2, 1]],
    [{ op: "copy", from: "/list", path: "/list/-" }, [1, 2, [1, 2]]],
    [{ op: "test", path: "/list", value: [1, 2] }, [1, 2]],
  ]) {
    it(`applies ${JSON.stringify(operation)}`, () => {
      assert.deepEqual(applyPatch({ list: [1, 2] }, [operation]), { list: after });
    });
  }

  for (const operation of [
    { op: "add", path: "/list/3", value: 0 },
    { op: "add", path: "/list/01", value: 0 },
    { op: "replace", path: "/list/length", value: 0 },
    { op: "remove", path: "/toString" },
    { op: "add", path: "/constructor/prototype/polluted", value: 1 },
    { op: "add", path: "/__proto__/polluted", value: 1 },
    { op: "move", from: "/list", path: "/list/0" },
    { op: "test", path: "/list/0", value: "1" },
  ]) {
    it(`refuses ${JSON.stringify(operation)}`, () => {
      assert.throws(() => applyPatch({ list: [1, 2] }, [operation]), { name: "Violation" });
    });
  }

  it("keeps a key named __proto__ as data", () => {
    const patched = applyPatch({}, [{ op: "add", path: "/__proto__", value: { a: 1 } }]);
    assert.equal(JSON.stringify(patched), '{"__proto__":{"a":1}}');
    assert.equal(patched.a, undefined);
  });

  it("lets its caller refuse a copy, and then changes nothing", () => {
    const document = { a: 1 };
    const patch = [
      { op: "add", path: "/b", value: 2 },
      { op: "copy", from: "/a", path: "/c" },
    ];
    assert.throws(() => applyPatch(document, patch, (copied) => assert.fail(`no copy of ${copied}`)), /no copy of 1/);
    assert.deepEqual(document, { a: 1 });
  });
});
