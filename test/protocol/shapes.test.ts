import assert from "node:assert/strict";
import { EventSchema } from "@ag-ui/core/schemas";
import fc from "fast-check";
import { conformEvent, conformInput, isContentParts } from "../../lib/protocol/shapes.js";

const image = { type: "image", source: { type: "url", value: "https://example.com/a.png" } };
const call = { id: "c", type: "function", function: { name: "f", arguments: "{}" } };
const messages = [
  { id: "u", role: "user", content: [{ type: "text", text: "Hi" }, image] },
  { id: "a", role: "assistant", toolCalls: [call] },
];
const ids = { threadId: "t", runId: "r" };
const SAMPLES = [
  { type: "TEXT_MESSAGE_START", messageId: "m", role: "assistant", timestamp: 1, metadata: { a: 1 } },
  { type: "TOOL_CALL_RESULT", messageId: "m", toolCallId: "c", content: [image], role: "tool" },
  { type: "STATE_DELTA", delta: [{ op: "move", from: "/a", path: "/b" }] },
  { type: "MESSAGES_SNAPSHOT", messages },
  { type: "ACTIVITY_SNAPSHOT", messageId: "m", activityType: "plan", content: { a: 1 }, replace: true },
  { type: "CUSTOM", name: "n", value: 1 },
  { type: "RUN_STARTED", ...ids, input: { ...ids, messages, tools: [{ name: "f", description: "" }], context: [] } },
  { type: "RUN_FINISHED", ...ids, outcome: { type: "interrupt", interrupts: [{ id: "i", reason: "r" }] } },
  { type: "RUN_ERROR", message: "m", usage: [{ totalTokens: 1 }] },
];

function conform(event) {
  const removed = [];
  return { known: conformEvent(event, (path) => removed.push(path.join("."))), removed };
}

const slotsOf = (value) =>
  typeof value === "object" && value ? Object.keys(value).flatMap((key) => [[value, key], ...slotsOf(value[key])]) : [];

describe("conforming to the protocol's shapes", () => {
  it("leaves a valid event as it is", () => {
    for (const sample of SAMPLES) {
      const event = structuredClone(sample);
      assert.deepEqual(conform(event), { known: true, removed: [] });
      assert.deepEqual(event, sample);
    }
  });

  it("passes only what the official schema passes, and refuses nothing that it passes", () => {
    const junk = fc.constantFrom(undefined, null, -1, 0.5, true, "", "novel", [], [7], {}, { type: "novel" });
    const property = fc.property(fc.constantFrom(...SAMPLES), fc.nat(), junk, (sample, pick, value) => {
      const damaged = JSON.parse(JSON.stringify(sample));
      const slots = slotsOf(damaged);
      const [holder, key] = slots[pick % slots.length];
      holder[key] = value;
      const event = JSON.parse(JSON.stringify(damaged));
      const valid = EventSchema.safeParse(event).success;
      let known;
      try {
        ({ known } = conform(event));
      } catch (error) {
        assert.equal(error.name, "Violation");
        return !valid;
      }
      return known ? EventSchema.safeParse(event).success : !valid;
    });
    fc.assert(property, { seed: 1, numRuns: 5000 });
  });

  it("removes the smallest thing that holds unknown material", () => {
    const content = [
      { ...image, source: { type: "hologram" } },
      { ...image, glow: 1 },
    ];
    const event = { type: "MESSAGES_SNAPSHOT", messages: [{ id: "u", role: "user", content }, { role: "narrator" }] };
    assert.deepEqual(conform(event).removed, ["messages.0.content.0", "messages.0.content.1.glow", "messages.1"]);
    assert.deepEqual(event.messages, [{ id: "u", role: "user", content: [image] }]);
  });

  it("treats an object's built-in names as unknown", () => {
    const event = JSON.parse('{"type":"STEP_STARTED","stepName":"s","__proto__":{},"constructor":1}');
    assert.deepEqual(conform(event).removed, ["__proto__", "constructor"]);
    assert.equal(conform({ type: "constructor" }).known, false);
  });

  it("names the path of a malformed value", () => {
    const input = { ...ids, messages: [messages[0], { id: "t", role: "tool", content: "" }] };
    assert.throws(() => conformInput(structuredClone(input), () => {}), {
      message: "messages[1].toolCallId is required",
    });
  });

  it("tells content parts from data that resembles them", () => {
    assert.equal(isContentParts([image]), true);
    for (const other of [[], [{ type: "text", text: "a", score: 1 }], [{ type: "text" }], "text"]) {
      assert.equal(isContentParts(other), false);
    }
  });
});
