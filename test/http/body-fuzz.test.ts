import assert from "node:assert/strict";
import fc from "fast-check";
import { transcript } from "../support/core.js";
import { searching } from "../support/property.js";
import { post, serve, user } from "../support/server.js";

const call = { id: "c1", type: "function", function: { name: "add", arguments: "{}" } };
const VALID = {
  protocolVersion: "1.0",
  threadId: "t",
  runId: "r",
  parentRunId: "p",
  state: { a: [1] },
  forwardedProps: { b: null },
  context: [{ description: "locale", value: "en" }],
  tools: [{ name: "locate", description: "", parameters: { type: "object" } }],
  resume: [{ interruptId: "i", status: "cancelled", payload: {} }],
  messages: [
    { id: "s", role: "system", content: "Be brief" },
    user([{ type: "binary", mimeType: "image/png", data: "AA==" }], "u1"),
    { id: "r1", role: "reasoning", content: "hm", encryptedValue: "e" },
    { id: "a1", role: "assistant", content: "Adding", toolCalls: [call], metadata: { k: 1 } },
    { id: "t1", role: "tool", toolCallId: "c1", content: "3", error: "no" },
    { id: "v1", role: "activity", activityType: "plan", content: {}, subagentRunId: "sub" },
    user(
      [
        { type: "text", text: "hi" },
        { type: "image", source: { type: "data", value: "AA==", mimeType: "image/png" } },
      ],
      "u2",
    ),
  ],
};

const pathsIn = (value, path = []) =>
  typeof value === "object" && value !== null
    ? Object.keys(value).flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])])
    : [];
const valueAt = (root, path) => path.reduce((value, key) => value?.[key], root);
const anyPath = fc.constantFrom(...pathsIn(VALID));

const replacement = fc.oneof(
  fc.constantFrom(undefined, null, "", "__proto__", "toString", "\ud800", 0, true, [], {}, [null], [[]], {
    toString: 1,
  }),
  fc.jsonValue({ maxDepth: 2 }),
  // Pieces of the body itself give repeated ids, and well-formed values in the wrong place.
  anyPath.map((path) => valueAt(VALID, path)),
);

const reshaped = fc.array(fc.tuple(anyPath, replacement), { minLength: 1, maxLength: 3 }).map((edits) => {
  const body = structuredClone(VALID);
  for (const [path, value] of edits) {
    const parent = valueAt(body, path.slice(0, -1));
    if (typeof parent === "object" && parent !== null) parent[path.at(-1)] = structuredClone(value);
  }
  return JSON.stringify(body);
});

const BYTES = Buffer.from(JSON.stringify(VALID));
const corrupted = fc
  .tuple(fc.nat(BYTES.length), fc.constantFrom(0, 1, 5, BYTES.length), fc.uint8Array({ maxLength: 3 }))
  .map(([at, cut, added]) => Buffer.concat([BYTES.subarray(0, at), added, BYTES.subarray(at + cut)]));

describe("the request reader, given random damage to a valid body", () => {
  for (const [what, bodies, numRuns] of [
    ["values", reshaped, 400],
    ["bytes", corrupted, 150],
  ]) {
    it(`either runs it to the end, or answers 400 and leaves the thread as it was (${what})`, async () => {
      let calls = 0;
      const agent = (turn) => (
        calls++,
        turn.text(JSON.stringify([turn.input, turn.messages, turn.tools, turn.state.get()]))
      );
      const { url, logs } = await serve({ agent });
      await post(url, VALID);
      let held = await transcript(url);
      const statuses = new Set();
      const property = fc.asyncProperty(bodies, async (body) => {
        const before = calls;
        const response = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
        const answer = await response.text();
        const now = await transcript(url);
        statuses.add(response.status);
        if (response.status === 200) assert.match(answer, /"type":"RUN_FINISHED".*\n\n$/);
        else {
          assert.equal(response.status, 400, answer);
          assert.match(JSON.parse(answer).error.code, /^invalid_(json|input)$/);
          assert.deepEqual([calls, now], [before, held]);
        }
        assert.deepEqual(
          logs.splice(0).filter(({ level }) => level === "error"),
          [],
        );
        held = now;
      });
      await fc.assert(property, searching(numRuns));
      assert.deepEqual([...statuses].sort(), [200, 400]);
    });
  }

  for (const path of ["connect", "stop/t"]) {
    it(`answers it on ${path} without calling the agent or changing the thread`, async () => {
      let calls = 0;
      const { url, logs } = await serve({ agent: () => void calls++ });
      await post(url, VALID);
      const held = await transcript(url);
      const statuses = new Set();
      const property = fc.asyncProperty(fc.oneof(reshaped, corrupted), async (body) => {
        const request = { method: "POST", headers: { "content-type": "application/json" }, body };
        const response = await fetch(`${url}/agent/default/${path}`, request);
        assert.doesNotMatch(await response.text(), /RUN_ERROR/);
        statuses.add(response.status);
      });
      await fc.assert(property, searching(150));
      assert.deepEqual([...statuses].sort(), [200, 400]);
      assert.deepEqual([calls, await transcript(url), logs.filter(({ level }) => level === "error")], [1, held, []]);
    });
  }
});
