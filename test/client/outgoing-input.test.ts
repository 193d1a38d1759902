import assert from "node:assert/strict";
import { createAguiClient, resolveText, resumeInput } from "../../lib/client/index.js";
import { user } from "../support/server.js";
import { recorder, startPeer } from "./peer.js";

describe("what the client sends", () => {
  const progress = { type: "ACTIVITY_SNAPSHOT", messageId: "a", activityType: "search", content: { found: 3 } };
  const asking = { outcome: { type: "interrupt", interrupts: [{ id: "i", reason: "input_required" }] } };
  const rolesOf = ({ messages }) => messages.map(({ role }) => role);

  async function askThenAnswer(events) {
    const peer = await startPeer(({ run, count }) => (count === 1 ? run(events, asking) : run()));
    const client = createAguiClient({ endpoint: peer.endpoint });
    const asked = await client.run({ messages: [user("hi")] });
    const answered = await client.run(resumeInput(asked, resolveText("i", "yes")));
    return { answered, sent: peer.requests[1].input };
  }

  it("has no activity messages, which its result keeps", async () => {
    const { answered, sent } = await askThenAnswer([progress]);
    assert.deepEqual(rolesOf(sent), ["user"]);
    assert.deepEqual(rolesOf(answered), ["user", "activity"]);
  });

  it("returns encrypted values as they came", async () => {
    const { sent } = await askThenAnswer([
      { type: "REASONING_MESSAGE_CHUNK", messageId: "r", delta: "Hmm." },
      { type: "REASONING_ENCRYPTED_VALUE", subtype: "message", entityId: "r", encryptedValue: "{ not JSON" },
      { type: "TOOL_CALL_CHUNK", toolCallId: "c", toolCallName: "search", delta: "{}" },
      { type: "REASONING_ENCRYPTED_VALUE", subtype: "tool-call", entityId: "c", encryptedValue: " sealed " },
    ]);
    const [, thought, { toolCalls }] = sent.messages;
    assert.deepEqual([thought.encryptedValue, toolCalls[0].encryptedValue], ["{ not JSON", " sealed "]);
  });

  it("has no unknown members or optional nulls, and keeps the nulls inside data", async () => {
    const { endpoint, requests } = await startPeer(({ run }) => run());
    const { logger, warnings } = recorder();
    const data = { state: { chosen: null }, forwardedProps: { trace: [null] } };
    const messages = [{ ...user("hi", "m"), name: null, mood: "fine" }];
    await createAguiClient({ endpoint, logger }).run({ ...data, messages, parentRunId: null });

    const { threadId, runId, protocolVersion, ...sent } = requests[0].input;
    assert.deepEqual(sent, { ...data, messages: [user("hi", "m")], tools: [], context: [] });
    assert.match(warnings().join(), /messages\[0\]\.mood/);
  });
});
