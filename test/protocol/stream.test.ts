import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";
import fc from "fast-check";
import { Chunks } from "../../lib/protocol/chunks.js";
import { closerOf, Ordering } from "../../lib/protocol/ordering.js";
import { Transcript } from "../../lib/protocol/transcript.js";
import { called, finished, frames, started } from "../client/peer.js";

const message = { messageId: fc.constantFrom("m1", "m2") };
const thought = { messageId: fc.constantFrom("r1", "r2") };
const call = { toolCallId: fc.constantFrom("c1", "c2") };
const delta = { delta: fc.constantFrom("a", "b") };
const step = { stepName: fc.constant("s") };
const subagent = { subagentRunId: fc.constantFrom("x", "y") };
const name = fc.constant("n");

const anyEvent = fc.oneof(
  ...Object.entries({
    TEXT_MESSAGE_START: message,
    TEXT_MESSAGE_CONTENT: { ...message, ...delta },
    TEXT_MESSAGE_END: message,
    REASONING_START: thought,
    REASONING_MESSAGE_START: { ...thought, role: fc.constant("reasoning") },
    REASONING_MESSAGE_CONTENT: { ...thought, ...delta },
    REASONING_MESSAGE_END: thought,
    REASONING_END: thought,
    TOOL_CALL_START: { ...call, toolCallName: name },
    TOOL_CALL_ARGS: { ...call, ...delta },
    TOOL_CALL_END: call,
    STEP_STARTED: step,
    STEP_FINISHED: step,
    SUBAGENT_STARTED: { ...subagent, name },
    SUBAGENT_FINISHED: subagent,
  }).map(([type, fields]) => {
    const model = { type: fc.constant(type), ...subagent, ...fields };
    return fc.record(model, { requiredKeys: ["type", ...Object.keys(fields)], noNullPrototype: true });
  }),
);

/** The events that the tracker accepts out of any, with whatever they leave open closed. */
function wellOrdered(candidates) {
  const ordering = new Ordering();
  const accepted = [started(), ...candidates].filter((event) => {
    try {
      return (ordering.accept(event), true);
    } catch (error) {
      assert.equal(error.name, "Violation");
      return false;
    }
  });
  const ending = [...ordering.open.reverse().map(closerOf), finished()];
  for (const event of ending) ordering.accept(event);
  return [...accepted, ...ending];
}

async function officialMessages(events) {
  const fetch = async () => new Response(frames(events), { headers: { "content-type": "text/event-stream" } });
  const agent = new HttpAgent({ url: "http://127.0.0.1/", fetch });
  await agent.runAgent();
  return agent.messages;
}

function transcriptOf(events, messages = []) {
  const transcript = new Transcript(messages);
  for (const event of events) transcript.apply(event);
  return transcript.messages;
}

function expand(...events) {
  const delivered = [];
  const chunks = new Chunks((event) => delivered.push(event));
  for (const event of events) chunks.accept(event);
  return delivered;
}

describe("ordering and the transcript", () => {
  it("accept only streams that the official client accepts, and build the same messages", () =>
    fc.assert(
      fc.asyncProperty(fc.array(anyEvent, { maxLength: 80, size: "max" }), async (candidates) => {
        // On a reopened call the official client replaces the arguments, where the specification appends.
        const opensCall = (id) => (event) => event.type === "TOOL_CALL_START" && event.toolCallId === id;
        const reopens = (event, at) =>
          event.type === "TOOL_CALL_START" && candidates.findIndex(opensCall(event.toolCallId)) < at;
        const events = wellOrdered(candidates.filter((event, at) => !reopens(event, at)));
        assert.deepEqual(transcriptOf(events), await officialMessages(events));
      }),
      { seed: 1, numRuns: 200 },
    ));

  it("append to the arguments of a reopened call", () => {
    const [message] = transcriptOf(wellOrdered([...called("c", "f", "a"), ...called("c", "f", "b")]));
    assert.equal(message.toolCalls[0].function.arguments, "ab");
  });

  it("start each run with nothing open", () => {
    const ordering = new Ordering();
    const open = { type: "STEP_STARTED", stepName: "s" };
    for (const event of [started(), open, { type: "RUN_ERROR", message: "" }, started()]) ordering.accept(event);
    assert.deepEqual(ordering.open, []);
  });

  it("put a result next to its call", () => {
    const messages = transcriptOf([
      { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "f", parentMessageId: "a" },
      { type: "TEXT_MESSAGE_START", messageId: "b" },
      { type: "TOOL_CALL_RESULT", messageId: "result", toolCallId: "c", content: "" },
    ]);
    assert.deepEqual(
      messages.map(({ id }) => id),
      ["a", "result", "b"],
    );
  });

  it("keep reasoning through a snapshot that has none, and drop what else it leaves out", () => {
    const held = ["reasoning", "assistant", "user"].map((role) => ({ id: role, role, content: "" }));
    const messages = transcriptOf([{ type: "MESSAGES_SNAPSHOT", messages: [held[2]] }], [...held]);
    assert.deepEqual(messages, [held[0], held[2]]);
  });

  it("refuse a patch that leaves an activity with no object, and change nothing", () => {
    const transcript = new Transcript([{ id: "a", role: "activity", activityType: "plan", content: { n: 1 } }]);
    const patch = [
      { op: "replace", path: "/n", value: 2 },
      { op: "replace", path: "", value: 7 },
    ];
    const event = { type: "ACTIVITY_DELTA", messageId: "a", activityType: "plan", patch };
    assert.throws(() => transcript.apply(event), { name: "Violation" });
    assert.deepEqual(transcript.message("a").content, { n: 1 });
  });
});

describe("chunks", () => {
  const chunk = (fields) => ({ type: "TEXT_MESSAGE_CHUNK", ...fields });
  const [ofX, ofY] = ["x", "y"].map((id) => chunk({ messageId: id, subagentRunId: id, delta: id }));
  const contents = (events) => transcriptOf(events).map(({ content }) => content);

  it("give each subagent a lane", () => {
    assert.deepEqual(contents(expand(ofX, ofY, chunk({ subagentRunId: "x", delta: "!" }))), ["x!", "y"]);
  });

  it("continue the agent's own item first, and otherwise the only one", () => {
    assert.deepEqual(contents(expand(chunk({ messageId: "m" }), ofX, chunk({ delta: "!" }))), ["!", "x"]);
    assert.deepEqual(contents(expand(ofX, chunk({ delta: "!" }))), ["x!"]);
  });

  it("refuse a continuation that could be either subagent's", () => {
    assert.throws(() => expand(ofX, ofY, chunk({ delta: "!" })), { name: "Violation" });
  });

  it("carry a last chunk's metadata to the item", () => {
    const [message] = transcriptOf(expand(ofX, chunk({ metadata: { finish: "stop" } })));
    assert.deepEqual([message.content, message.metadata], ["x", { finish: "stop" }]);
  });
});
