import assert from "node:assert/strict";
import { createAguiClient } from "../../lib/client/index.js";
import { recorder, said, startPeer } from "./peer.js";

describe("what the client must put up with", () => {
  async function read(events) {
    const { endpoint } = await startPeer(({ run }) => run(events));
    const { logger, warnings } = recorder();
    return { ...(await createAguiClient({ endpoint, logger }).run()), warnings: warnings() };
  }

  async function capabilities(document) {
    const { endpoint } = await startPeer(({ response }) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(document)),
    );
    return createAguiClient({ endpoint }).capabilities();
  }

  it("takes events in the order of arrival, whatever their timestamps say", async () => {
    const events = said("m", "one ", "two").map((event, index) => ({ ...event, timestamp: 1000 - index }));
    assert.equal((await read(events)).text, "one two");
  });

  it("applies a subagent's state events to the run's state", async () => {
    const { state } = await read([
      { type: "STATE_SNAPSHOT", snapshot: { a: 1 }, subagentRunId: "s" },
      { type: "STATE_DELTA", delta: [{ op: "add", path: "/b", value: 2 }], subagentRunId: "t" },
    ]);
    assert.deepEqual(state, { a: 1, b: 2 });
  });

  it("keeps a subagent's step apart from the agent's of the same name", async () => {
    const steps = ["STEP_STARTED", "STEP_FINISHED"].flatMap((type) => [
      { type, stepName: "plan" },
      { type, stepName: "plan", subagentRunId: "s" },
    ]);
    assert.equal((await read(steps)).outcome, "success");
  });

  it("drops an encrypted value of a kind that it does not know, with a warning", async () => {
    const sealed = { type: "REASONING_ENCRYPTED_VALUE", subtype: "hologram", entityId: "m", encryptedValue: "x" };
    const { messages, warnings } = await read([...said("m", "hi"), sealed]);
    assert.deepEqual(messages, [{ id: "m", role: "assistant", content: "hi" }]);
    assert.equal(warnings.length, 1);
  });

  it("takes a newer agent's capabilities, with their open parts whole", async () => {
    const open = { identity: { metadata: { team: null } }, custom: { beta: [1] } };
    const { identity, custom } = await capabilities({ ...open, telepathy: { supported: true } });
    assert.deepEqual({ identity, custom }, open);
  });
});
