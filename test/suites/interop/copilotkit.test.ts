import assert from "node:assert/strict";
import { APPROVE, useChat } from "./chat.js";
import { byRuntimeUrl, copilotKitCore, copilotKitHooks, direct, useWindow } from "./clients/copilotkit.js";
import { itApprovesAfterReload, itPasses, LOCATED, REFUNDED, turnOf } from "./scenarios.js";
import { eventually } from "./transcript.js";

function itPassesWithHooks(chat) {
  itPasses(chat, { except: ["handles a server call, an approval and a frontend call in one batch"] });

  it("completes a mixed batch, after an error of its own for following up too soon", async () => {
    chat.say("mixed");
    await eventually(() => assert.match(String(chat.client.errors), /pending interrupt.* not addressed by resume/));
    const [error] = chat.client.errors;
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("mixed", "clock() -> noon", REFUNDED, LOCATED), { errors: [error] });
    assert.deepEqual([chat.located, chat.host.refunds], [1, [7]]);
  });
}

for (const [name, flavour] of Object.entries({ core: copilotKitCore, hooks: copilotKitHooks })) {
  const itChats = name === "core" ? itPasses : itPassesWithHooks;
  describe(`CopilotKit ${name}, directly`, () => itChats(useChat(flavour(direct))));

  describe(`CopilotKit ${name}, by runtimeUrl`, () => {
    useWindow();
    const chat = useChat(flavour(byRuntimeUrl));
    itChats(chat);

    it("restores messages and state after a reload", async () => {
      const lines = ["user: count", "assistant: Counted."];
      chat.say("count");
      await chat.shows(lines);
      await chat.reload();
      await chat.endsWith(lines);
      assert.deepEqual(chat.client.state(), { count: 1 });
    });

    it("follows the run after a reload mid-stream", async () => {
      const hasBegun = () => assert.deepEqual(chat.client.lines(), ["user: slow", "assistant: One,"]);
      chat.say("slow");
      await eventually(hasBegun);
      await chat.reload();
      await eventually(hasBegun);
      chat.host.letSlowFinish();
      await chat.endsWith(["user: slow", "assistant: One, two."]);
    });

    it("stops a run that it rejoined", async () => {
      const lines = ["user: slow", "assistant: One,"];
      chat.say("slow");
      await eventually(() => assert.deepEqual(chat.client.lines(), lines));
      await chat.reload();
      await eventually(() => assert.deepEqual(chat.client.lines(), lines));
      chat.client.stop();
      await eventually(() => assert.ok(chat.host.turns[0].signal.aborted));
      await chat.endsWith(lines);
    });

    itApprovesAfterReload(chat);

    async function reloadWhileLocating(toolOptions?) {
      chat.locate = () => new Promise(() => {});
      chat.say("locate");
      await eventually(() => assert.equal(chat.located, 1));
      chat.locate = () => "Oslo";
      await chat.reload(toolOptions);
    }

    it("runs a frontend tool that was pending at a reload, if the tool asks for that", async () => {
      await reloadWhileLocating({ reconnectBehavior: "resume-pending" });
      await chat.endsWith(turnOf("locate", LOCATED));
    });

    it("otherwise leaves that call unanswered, and can go on", async () => {
      await reloadWhileLocating();
      const before = ["user: locate", "assistant: On it."];
      const seen = [...before, "locate() -> The call was not completed."];
      await chat.endsWith([...before, "locate() -> nothing"], { seen });
      assert.equal(chat.located, 1);
    });
  });
}
