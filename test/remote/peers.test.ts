import assert from "node:assert/strict";
import { cancel, createAguiClient, resolve, resumeInput } from "../../lib/client/index.js";
import { createRemoteAgentTool } from "../../lib/index.js";
import { called, said, started, startPeer } from "../client/peer.js";
import { serve, user } from "../support/server.js";

async function parentOf(script, options = {}) {
  const { endpoint, requests } = await startPeer(script);
  const tool = createRemoteAgentTool({ name: "billing", endpoint, ...options });
  const run = (turn) => turn.callTool({ name: tool.name, args: { task: "Go" } });
  const client = createAguiClient({ endpoint: (await serve({ agent: { run, tools: [tool] } })).url });
  return { client, requests, first: await client.run({ messages: [user("go")] }) };
}

describe("a remote agent on another kind of server", () => {
  const usage = [{ model: "m", inputTokens: 7 }];

  it("gets a UUID as its thread's id", async () => {
    const { requests } = await parentOf(({ run }) => run());
    assert.match(requests[0].input.threadId, /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
  });

  for (const [what, script] of [
    ["succeeds", ({ run }) => run(said("m", "Hi"), { usage })],
    [
      "fails",
      ({ send, input, response }) => (
        send(started(input), { type: "RUN_ERROR", message: "No", usage }),
        response.end()
      ),
    ],
  ]) {
    it(`adds its usage to the run's when it ${what}`, async () => {
      assert.deepEqual((await parentOf(script)).first.usage, usage);
    });
  }

  for (const [what, about, added] of [
    ["less what Mastra counts again", { metadata: { mastra: {} } }, 13],
    ["whole from any other server", {}, 20],
    ["whole if Mastra is only that server's subagent", { metadata: { mastra: {} }, subagentRunId: "s" }, 20],
  ]) {
    it(`adds a resumed run's usage ${what}`, async () => {
      const outcome = { type: "interrupt", interrupts: [{ id: "i", reason: "input_required", ...about }] };
      const endings = [{ outcome, usage }, { usage: [{ model: "m", inputTokens: 20 }] }];
      const { client, first } = await parentOf(({ run, count }) => run([], endings[count - 1]), {
        interrupts: "forward",
      });
      const second = await client.run(resumeInput(first, resolve(first.interrupts[0].id, {})));
      assert.deepEqual(second.usage, [{ model: "m", inputTokens: added }]);
    });
  }

  it("has an interrupt with no message described by its call", async () => {
    const outcome = { type: "interrupt", interrupts: [{ id: "i", reason: "tool_call", toolCallId: "c" }] };
    const { first } = await parentOf(({ run }) => run(called("c", "refund", '{"amount":5}'), { outcome }), {
      interrupts: "forward",
    });
    assert.equal(first.interrupts[0].message, 'Run refund with {"amount":5}?');
  });

  describe("that is a waiting graph, which might take a cancellation for a yes,", () => {
    const waiting = ({ run }) => run([...said("m", "Sure."), { type: "CUSTOM", name: "on_interrupt", value: "Go?" }]);
    const error = "remote agui agent interrupted awaiting input: Go?";

    it("fails the call and is left as it is", async () => {
      const { first, requests } = await parentOf(waiting);
      assert.deepEqual([first.result, requests.length], [{ error }, 1]);
    });

    it("is not resumed when the user dismisses its question", async () => {
      const { client, first, requests } = await parentOf(waiting, { interrupts: "forward" });
      const { result } = await client.run(resumeInput(first, cancel(first.interrupts[0].id)));
      assert.deepEqual([result, requests.length], [{ error }, 1]);
    });
  });
});
