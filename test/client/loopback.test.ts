import assert from "node:assert/strict";
import { once } from "node:events";
import { createAguiClient, resolveChoice, resolveToolResult, resumeInput } from "../../lib/client/index.js";
import { serve, user } from "../support/server.js";
import { recorder } from "./peer.js";

const go = () => ({ threadId: "t", messages: [user("go")] });
const tools = [{ name: "locate", description: "" }];

async function deploy(turn) {
  const { choiceId } = await turn.ask({ prompt: "Where?", choices: [{ id: "staging", label: "Staging" }] });
  turn.text(`Deployed to ${choiceId}.`);
}

const locate = async (turn) => turn.text((await turn.callTool({ name: "locate" })).output);

async function clientOf(options) {
  const { url } = await serve(options);
  const { logger, warnings } = recorder();
  return { client: createAguiClient({ endpoint: url, agent: options.name, logger }), warnings };
}

describe("the client against the middleware", () => {
  for (const profile of ["auto", "nexus"]) {
    it(`answers a question on the ${profile} wire`, async () => {
      const { client, warnings } = await clientOf({ agent: deploy, profile });
      const asked = await client.run({ ...go(), state: { n: 1 } });
      const [{ id, message, metadata }] = asked.interrupts;
      assert.deepEqual([message, metadata.choices[0].id, asked.state], ["Where?", "staging", { n: 1 }]);
      const done = await client.run(resumeInput(asked, resolveChoice(id, "staging")));
      assert.deepEqual([done.outcome, done.text, warnings()], ["success", "Deployed to staging.", []]);
    });
  }

  it("answers a frontend tool with a message", async () => {
    const { client } = await clientOf({ agent: locate });
    const { messages, pendingToolCallIds } = await client.run({ ...go(), tools });
    const answer = { id: "answer", role: "tool", toolCallId: pendingToolCallIds[0], content: "Oslo" };
    assert.equal((await client.run({ threadId: "t", tools, messages: [...messages, answer] })).text, "Oslo");
  });

  it("answers a Nexus frontend tool with a resume", async () => {
    const { client } = await clientOf({ agent: locate, profile: "nexus" });
    const [{ id, reason }] = (await client.run({ ...go(), tools })).interrupts;
    assert.equal(reason, "frontend_tool");
    assert.equal((await client.run(resumeInput({ threadId: "t" }, resolveToolResult(id, "Oslo")))).text, "Oslo");
  });

  it("reloads a thread with its open question", async () => {
    const { client } = await clientOf({ agent: deploy, name: "ops" });
    assert.equal(await client.connect("t"), undefined);
    const asked = await client.run(go());
    const reloaded = await client.connect("t");
    assert.deepEqual([reloaded.interrupts, reloaded.messages], [asked.interrupts, asked.messages]);
  });

  it("leaves a detachable run, follows it again, and stops it", async () => {
    const { client } = await clientOf({ agent: (turn) => (turn.text("Working"), once(turn.signal, "abort")) });
    for await (const { delta } of client.stream(go(), { detachable: true })) if (delta) break;
    let stopped;
    const { outcome, text } = await client.connect("t", { onEvent: () => void (stopped ??= client.stop("t")) });
    assert.deepEqual([outcome, text, await stopped], ["cancelled", "Working", true]);
  });

  it("reads what the server says of itself", async () => {
    const { client } = await clientOf({ agent: deploy, name: "ops" });
    assert.deepEqual(Object.keys((await client.info()).agents), ["ops"]);
    assert.equal((await client.capabilities()).transport.streaming, true);
  });
});
