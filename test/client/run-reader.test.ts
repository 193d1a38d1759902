import assert from "node:assert/strict";
import fc from "fast-check";
import { createAguiClient } from "../../lib/client/index.js";
import { RunReader } from "../../lib/client/run-reader.js";
import { called, finished, frames, recorder, said, started } from "./peer.js";

function read(stream, { messages = [], ...options } = {}) {
  const [events, warnings] = [[], []];
  const reader = new RunReader(
    { threadId: "t", runId: "r", messages },
    { ...options, onEvent: (event) => events.push(event), onWarning: (warning) => warnings.push(warning) },
  );
  reader.feed(typeof stream === "string" ? stream : frames(stream.flat()));
  return { ...reader.end(), events, warnings, types: events.map(({ type }) => type) };
}

function runOver(pieces) {
  const body = new ReadableStream({
    start: (queue) => (pieces.forEach((piece) => queue.enqueue(piece)), queue.close()),
  });
  const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
  return createAguiClient({ endpoint: "http://127.0.0.1/", fetch, logger: recorder().logger }).run(
    {},
    { events: true },
  );
}

describe("reading a run", () => {
  describe("framing", () => {
    const framing = fc.record({
      eol: fc.constantFrom("\n", "\r\n", "\r"),
      prefix: fc.constantFrom("data: ", "data:"),
      mark: fc.constantFrom("", "\uFEFF"),
      indent: fc.constantFrom(0, 1),
      noise: fc.subarray([": comment", "id: 7", "event: message", "retry: 10", "other: x"]),
    });
    const deltas = fc.array(fc.string({ unit: "grapheme" }), { maxLength: 6 });

    function encode(events, { eol, prefix, mark, indent, noise }) {
      const lines = (event) => JSON.stringify(event, null, indent).split("\n");
      const frame = (event) => [...lines(event).map((line) => prefix + line), ...noise, "", ""].join(eol);
      return Buffer.from(mark + events.map(frame).join(""));
    }

    it("gives the same events however the stream is framed, and wherever its bytes are split", () =>
      fc.assert(
        fc.asyncProperty(deltas, framing, fc.array(fc.nat(), { maxLength: 60 }), async (deltas, framing, cuts) => {
          const events = [started(), ...said("m", ...deltas), finished()];
          const bytes = encode(events, framing);
          const edges = [0, ...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b)];
          for (const pieces of [
            edges.map((from, at) => bytes.subarray(from, edges[at + 1])),
            [...bytes].map((byte) => Uint8Array.of(byte)),
          ]) {
            const run = await runOver(pieces);
            assert.deepEqual(run.events, events);
            assert.equal(run.text, deltas.join(""));
          }
        }),
        { seed: 1, numRuns: 100 },
      ));

    it("calls a stream truncated wherever it is cut before its last event is whole", async () => {
      const bytes = Buffer.from(frames([started(), ...said("m", "é😀"), finished()]).trimEnd());
      for (let cut = 0; cut < bytes.length; cut++) {
        await assert.rejects(runOver([bytes.subarray(0, cut)]), { code: "truncated" }, `cut at ${cut}`);
      }
      assert.equal((await runOver([bytes])).outcome, "success");
    });

    it("ignores an empty data line", () => {
      assert.equal(read(`data:\n\n${frames([started(), finished()])}`).outcome, "success");
    });

    for (const data of ["{oops", "[]", "null", '"RUN_STARTED"', "{}", '{"type":7}']) {
      it(`refuses the frame ${data}`, () => {
        assert.throws(() => read(`${frames([started()])}data: ${data}\n\n`), { code: "protocol_violation" });
      });
    }
  });

  describe("bounds", () => {
    it("refuses a large frame that arrives whole", () => {
      const stream = [started(), said("m", "x".repeat(500)), finished()];
      assert.throws(() => read(stream, { maxFrameBytes: 400 }), { code: "too_large" });
    });

    it("refuses nesting that would overflow the stack later", () => {
      const deep = `data: {"type":"CUSTOM","name":"n","value":${"[".repeat(100_000)}${"]".repeat(100_000)}}\n\n`;
      assert.throws(() => read(frames([started()]) + deep), { code: "too_large" });
    });

    const many = (itemAt) => Array.from({ length: 2049 }, (_, index) => itemAt(`${index}`));

    it("refuses more pending things than can be looked through", () => {
      const steps = many((stepName) => ({ type: "STEP_STARTED", stepName }));
      assert.throws(() => read([started(), steps]), { code: "too_large", message: /2048 items open/ });
      const outcome = { type: "interrupt", interrupts: many((id) => ({ id, reason: "input_required" })) };
      assert.throws(() => read([started(), { ...finished(), outcome }]), {
        code: "too_large",
        message: /2048 interrupts/,
      });
    });

    it("counts the messages that each snapshot carries over", () => {
      const thoughts = many((messageId) => ({ type: "REASONING_MESSAGE_CHUNK", messageId, delta: "a" }));
      const snapshots = many(() => ({ type: "MESSAGES_SNAPSHOT", messages: [] }));
      assert.throws(() => read([started(), thoughts, snapshots, finished()]), { code: "too_large" });
    });

    const doubling = Array.from({ length: 60 }, (_, n) => [{ op: "copy", from: "", path: `/${n}` }]);
    const content = { text: "x".repeat(2 ** 20) };
    const activity = { messageId: "a", activityType: "plan" };
    for (const [what, snapshot, deltaOf] of [
      ["state", { type: "STATE_SNAPSHOT", snapshot: content }, (delta) => ({ type: "STATE_DELTA", delta })],
      [
        "an activity",
        { type: "ACTIVITY_SNAPSHOT", ...activity, content },
        (patch) => ({ type: "ACTIVITY_DELTA", ...activity, patch }),
      ],
    ]) {
      it(`refuses small patches that keep doubling ${what}`, () => {
        assert.throws(() => read([started(), snapshot, doubling.map(deltaOf), finished()]), { code: "too_large" });
      });
    }
  });

  describe("the result", () => {
    it("has as its text only what the agent itself newly said", () => {
      const messages = [{ id: "old", role: "assistant", content: "Earlier." }];
      const aside = said("s", "Subagent.").map((event) => ({ ...event, subagentRunId: "sub" }));
      const { text } = read([started(), said("a", "One."), aside, said("b", "Two."), finished()], { messages });
      assert.equal(text, "One.\n\nTwo.");
    });

    it("finds an answer that came only in a snapshot", () => {
      const messages = ["user", "assistant", "user", "assistant"].map((role, n) => ({
        id: `${n}`,
        role,
        content: `#${n}`,
      }));
      assert.equal(read([started(), { type: "MESSAGES_SNAPSHOT", messages }, finished()]).text, "#3");
    });

    it("works out the pending calls when the server names none", () => {
      const result = { type: "TOOL_CALL_RESULT", messageId: "m", toolCallId: "a", content: "done" };
      const run = read([started(), called("a", "server"), called("b", "browser"), result, finished()]);
      assert.deepEqual(run.pendingToolCallIds, ["b"]);
      const outcome = { type: "interrupt", interrupts: [{ id: "i", reason: "input_required" }] };
      assert.deepEqual(read([started(), called("b", "browser"), finished(undefined, { outcome })]).pendingToolCallIds, [
        "b",
      ]);
    });

    it("is that of the stream's last run", () => {
      const run = read([{ type: "RUN_ERROR", message: "Earlier." }, started(), finished()]);
      assert.deepEqual([run.outcome, run.error], ["success", undefined]);
    });

    it("does not let a later delta change a snapshot that was delivered", () => {
      const snapshot = { type: "STATE_SNAPSHOT", snapshot: { n: 1 } };
      const delta = { type: "STATE_DELTA", delta: [{ op: "replace", path: "/n", value: 2 }] };
      const { events, state } = read([started(), snapshot, delta, finished()]);
      assert.deepEqual([events[1], state], [snapshot, { n: 2 }]);
    });
  });

  describe("what Python and .NET servers send", () => {
    it("reads null in an optional field as absent, and keeps it inside data", () => {
      const nulls = { timestamp: null, rawEvent: null };
      const stream = [
        started(undefined, { parentRunId: null, input: null }),
        { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "f", parentMessageId: null },
        { type: "TOOL_CALL_END", toolCallId: "c" },
        { type: "STATE_SNAPSHOT", snapshot: { kept: null } },
        { type: "CUSTOM", name: "n", value: null },
        finished(undefined, { result: null, outcome: null }),
      ];
      const { events, warnings, state } = read(stream.map((event) => ({ ...event, ...nulls })));
      assert.deepEqual(events[1], { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "f" });
      assert.deepEqual(events[4], stream[4]);
      assert.deepEqual([state, warnings], [{ kept: null }, []]);
    });
  });

  describe("what 0.x servers send", () => {
    it("reads thinking as reasoning, and warns of the title that is lost", () => {
      const { messages, types, warnings } = read([
        started(),
        { type: "THINKING_START", title: "Planning" },
        { type: "THINKING_TEXT_MESSAGE_START" },
        { type: "THINKING_TEXT_MESSAGE_CONTENT", delta: "Hmm." },
        { type: "THINKING_TEXT_MESSAGE_END" },
        { type: "THINKING_END" },
        finished(),
      ]);
      assert.deepEqual(types.slice(1, -1), REASONING);
      assert.deepEqual(messages, [{ id: messages[0].id, role: "reasoning", content: "Hmm." }]);
      assert.deepEqual(warnings, ['removed the unknown "/title" from REASONING_START']);
    });

    it("reads a binary part as media", () => {
      const messages = [{ id: "u", role: "user", content: [{ type: "binary", mimeType: "image/png", data: "AAAA" }] }];
      assert.deepEqual(read([started(), { type: "MESSAGES_SNAPSHOT", messages }, finished()]).messages[0].content, [
        { type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } },
      ]);
    });
  });

  describe("what Nexus servers send", () => {
    const thought = [{ type: "REASONING_START" }, { type: "REASONING_MESSAGE_CONTENT", delta: "Hmm." }];
    const parked = (state, result) => [
      started(),
      { type: "STEP_STARTED", stepName: "turn" },
      thought,
      { type: "STATE_SNAPSHOT", snapshot: state },
      { type: "MESSAGES_SNAPSHOT", messages: [{ id: "m", role: "tool", toolCallId: "earlier" }] },
      finished(undefined, { outcome: "interrupt", result }),
    ];

    it("reads reasoning that has no ids", () => {
      const { messages, types } = read([started(), thought, { type: "REASONING_END" }, finished()]);
      assert.deepEqual(types.slice(1, -1), REASONING);
      assert.equal(messages[0].content, "Hmm.");
    });

    it("reads a question, closes what was left open, and takes the anchor out of the state", () => {
      const metadata = { mode: "choices", choices: [{ id: "a", label: "A" }], defaultChoiceId: "a" };
      const anchor = { interruptId: "i", prompt: "Which?", ...metadata };
      const run = read(parked({ scene: 1, interrupt: anchor }, anchor));
      assert.deepEqual(run.interrupts, [{ id: "i", reason: "input_required", message: "Which?", metadata }]);
      assert.deepEqual([run.outcome, run.result, run.state, run.warnings], ["interrupt", undefined, { scene: 1 }, []]);
      assert.deepEqual(run.types.slice(-3), ["REASONING_END", "STEP_FINISHED", "RUN_FINISHED"]);
    });

    it("reads a frontend tool's interrupt", () => {
      const toolCall = { interruptId: "i", toolCallId: "c", name: "locate", arguments: {} };
      const { interrupts, state } = read(parked({ toolCall }, { interruptId: "i" }));
      assert.deepEqual(interrupts, [{ id: "i", reason: "frontend_tool", toolCallId: "c", metadata: {} }]);
      assert.deepEqual(state, {});
    });

    it("reads a cancellation", () => {
      assert.equal(read([started(), thought, finished(undefined, { outcome: "cancelled" })]).outcome, "cancelled");
    });

    it("is refused from a server that declares 1.0", () => {
      const current = started(undefined, { protocolVersion: "1.0" });
      for (const event of [thought[0], finished(undefined, { outcome: "cancelled" })]) {
        assert.throws(() => read([current, event]), { code: "protocol_violation" });
      }
    });

    it("is refused when the interrupt has no id, or the outcome is not one of its own", () => {
      for (const ending of [{ outcome: "interrupt", result: {} }, { outcome: "interrupt" }, { outcome: "paused" }]) {
        assert.throws(() => read([started(), finished(undefined, ending)]), { code: "protocol_violation" });
      }
    });
  });
});

const REASONING = ["START", "MESSAGE_START", "MESSAGE_CONTENT", "MESSAGE_END", "END"].map((end) => `REASONING_${end}`);
