import assert from "node:assert/strict";
import fc from "fast-check";
import { Conversation } from "../../lib/conversation/conversation.js";
import { GrowingView } from "../../lib/conversation/growing-view.js";
import { toModelView } from "../../lib/conversation/model-view.js";
import { toJson } from "../../lib/protocol/json.js";
import { Violation } from "../../lib/protocol/violation.js";
import { searching } from "../support/property.js";

// Few ids, so that messages, calls and results meet, repeat and miss each other.
const id = fc.constantFrom("m1", "m2", "m3", "m4", "m5", "m6");
const toolCallId = fc.constantFrom("c1", "c2", "c3");
const text = fc.constantFrom("a", "b");
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, arbitrary);
const subagentRunId = rarely(fc.constant("sub"));
const metadata = rarely(fc.record({ isError: fc.boolean() }));

const toolCalls = fc.array(
  toolCallId.map((id) => ({ id, type: "function", function: { name: "f", arguments: "" } })),
  { maxLength: 2 },
);
const message = fc.oneof(
  fc.record({ id, role: fc.constantFrom("user", "system", "reasoning"), content: text }),
  fc.record({ id, role: fc.constant("assistant"), toolCalls, subagentRunId }),
  fc.record({ id, role: fc.constant("tool"), toolCallId, content: text, subagentRunId }),
);
const history = fc.array(message, { maxLength: 6 });

const event = fc.oneof(
  ...Object.entries({
    TEXT_MESSAGE_START: { messageId: id, subagentRunId, metadata },
    TEXT_MESSAGE_CONTENT: { messageId: id, delta: text },
    TEXT_MESSAGE_END: { messageId: id, metadata },
    TOOL_CALL_START: { toolCallId, toolCallName: text, parentMessageId: id, subagentRunId, metadata },
    TOOL_CALL_ARGS: { toolCallId, delta: text },
    TOOL_CALL_END: { toolCallId, metadata },
    TOOL_CALL_RESULT: { messageId: id, toolCallId, content: text, subagentRunId, metadata },
    REASONING_ENCRYPTED_VALUE: {
      subtype: fc.constantFrom("message", "tool-call"),
      entityId: fc.oneof(id, toolCallId),
      encryptedValue: text,
    },
    ACTIVITY_SNAPSHOT: { messageId: id, activityType: text, content: fc.constant({}) },
    MESSAGES_SNAPSHOT: { messages: history },
  }).map(([type, fields]) => fc.record({ type: fc.constant(type), ...fields })),
);

const doing = (arbitrary, act) => arbitrary.map((value) => (to) => act(to, toJson(value)));

/** As in a turn, a call can be given an error only under an id that no other message has used. */
function setError(conversation, [callId, error]) {
  const holders = conversation.messages.filter(({ toolCalls }) => toolCalls?.some(({ id }) => id === callId));
  if (holders.length !== 1) return;
  const { calls } = conversation;
  conversation.setError(calls.get(callId) ?? calls.add({ id: callId, hostId: callId }), error ?? undefined);
}

const change = fc.oneof(
  { arbitrary: doing(event, ({ transcript }, event) => transcript.apply(event)), weight: 6 },
  doing(message, ({ transcript }, message) => transcript.add(message)),
  doing(toolCallId, ({ transcript }, id) => transcript.removeResult(id)),
  doing(fc.tuple(toolCallId, text), (conversation, [id, args]) => conversation.setArguments(id, args)),
  doing(fc.tuple(toolCallId, fc.option(text)), setError),
);

describe("the model's view of a transcript that is being written", () => {
  it("is after any changes what it would be if built afresh", () => {
    const batches = fc.array(fc.array(change, { maxLength: 3 }), { minLength: 8, maxLength: 20 });
    fc.assert(
      fc.property(history, batches, (messages, batches) => {
        const conversation = new Conversation({ messages: toJson(messages) });
        const { transcript, calls } = conversation;
        const errorOf = (id) => calls.get(id)?.error;
        const view = new GrowingView();
        for (const batch of batches) {
          for (const apply of batch) {
            try {
              apply(conversation);
            } catch (error) {
              if (!(error instanceof Violation)) throw error;
            }
          }
          assert.deepEqual(view.update(transcript, errorOf), toModelView(transcript.messages, errorOf));
        }
      }),
      searching(500),
    );
  });

  it("leaves alone the messages before a change", () => {
    const { transcript } = new Conversation({ messages: [{ id: "asked", role: "user", content: "hi" }] });
    const view = new GrowingView();
    const [asked] = view.update(transcript, () => undefined);
    transcript.apply({ type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "f", parentMessageId: "m" });
    view.update(transcript, () => undefined);
    transcript.apply({ type: "TOOL_CALL_RESULT", toolCallId: "c", messageId: "r", content: "done" });
    const after = view.update(transcript, () => undefined);
    assert.equal(after[0], asked);
    assert.equal(after[2].content, "done");
  });
});
