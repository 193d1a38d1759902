import assert from "node:assert/strict";
import { APPROVE } from "./chat.js";
import { eventually } from "./transcript.js";

/** The lines of a turn in which the model made one round of calls. */
export const turnOf = (said, ...calls) => [`user: ${said}`, "assistant: On it.", ...calls, "assistant: All done."];

export const greeting = (said) => [`user: ${said}`, "assistant: Hello there."];

export const REFUNDED = "refund() -> refunded 7";
export const RESEARCHED = "research() -> Digging.\n\nFound it.";
export const RESEARCH = ["  assistant: Digging.", "  remote_clock() -> noon", "  assistant: Found it."];
export const LOCATED = "locate() -> Oslo";

/** What any client should do. A client's own test file replaces those in which it is known to differ. */
export const scenarios = {
  async "chats, with reasoning"(chat) {
    chat.say("think");
    await chat.endsWith(["user: think", "reasoning: Hmm.", "assistant: Thought."]);
  },

  async "shows a server tool's call and result"(chat) {
    chat.say("clock");
    await chat.endsWith(turnOf("clock", "clock() -> noon"));
  },

  async "runs a frontend tool once, within the same turn"(chat) {
    chat.say("locate");
    await chat.endsWith(turnOf("locate", LOCATED));
    assert.equal(chat.located, 1);
    assert.deepEqual(
      chat.host.turns.map(({ input }) => input),
      ["locate", "thanks"],
    );
  },

  async "approves a call"(chat) {
    chat.say("refund");
    const [{ reason }] = await chat.asked();
    assert.equal(reason, "tool_call");
    assert.deepEqual(chat.host.refunds, []);
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("refund", REFUNDED));
    assert.deepEqual(chat.host.refunds, [7]);
  },

  async "approves a call with edited arguments"(chat) {
    chat.say("refund");
    await chat.answer({ approved: true, editedArgs: { order: 9 } });
    await chat.endsWith(turnOf("refund", "refund() -> refunded 9"));
  },

  async "denies a call"(chat) {
    chat.say("refund");
    await chat.answer({ approved: false });
    await chat.endsWith(turnOf("refund", "refund() -> Not run: the user denied the call."));
    assert.deepEqual(chat.host.refunds, []);
  },

  async "dismisses an approval"(chat) {
    chat.say("refund");
    await chat.answer(null);
    await chat.endsWith(turnOf("refund", "refund() -> Not run: the request for approval was not answered."));
    assert.deepEqual(chat.host.refunds, []);
  },

  async "is asked again after a bad answer, and then approves"(chat) {
    chat.say("refund");
    const [first] = await chat.asked();
    const answered = chat.host.nextResponse();
    await chat.answer({ approved: "yes" });
    await answered;
    await eventually(() => assert.notEqual(chat.client.interrupts()[0] ?? first, first));
    assert.equal((await chat.asked())[0].id, first.id);
    assert.deepEqual(chat.host.refunds, []);
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("refund", REFUNDED));
    assert.deepEqual(chat.host.refunds, [7]);
  },

  async "approves one call of two"(chat) {
    chat.say("refunds");
    await chat.answer(APPROVE, { approved: false });
    await chat.endsWith(turnOf("refunds", REFUNDED, "refund() -> Not run: the user denied the call."));
    assert.deepEqual(chat.host.refunds, [7]);
  },

  async "goes through an approval, a frontend tool and another approval in one turn"(chat) {
    chat.say("sequence");
    await chat.answer(APPROVE);
    await eventually(() => assert.deepEqual([chat.located, chat.client.lines().at(-1)], [1, "refund() -> nothing"]));
    await chat.answer(APPROVE);
    const next = "assistant: On it.";
    await chat.endsWith(turnOf("sequence", REFUNDED, next, LOCATED, next, "refund() -> refunded 8"));
    assert.deepEqual(chat.host.refunds, [7, 8]);
  },

  async "answers the model's question"(chat) {
    chat.say("ask");
    const [{ reason, message, metadata }] = await chat.asked();
    assert.deepEqual([reason, message, metadata.choices.length], ["input_required", "Which colour?", 2]);
    await chat.answer({ choiceId: "blue" });
    await chat.endsWith(turnOf("ask", 'ask_user() -> {"status":"resolved","choiceId":"blue"}'));
  },

  async "answers the loop's question"(chat) {
    chat.say("confirm");
    await chat.answer({ freeText: "Ada" });
    await chat.endsWith(["user: confirm", "assistant: One question.", "assistant: Hello, Ada."]);
  },

  async "handles a server call and a frontend call in one batch"(chat) {
    chat.say("unguarded");
    await chat.endsWith(turnOf("unguarded", "clock() -> noon", LOCATED));
    assert.equal(chat.located, 1);
  },

  async "handles a server call, an approval and a frontend call in one batch"(chat) {
    chat.say("mixed");
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("mixed", "clock() -> noon", REFUNDED, LOCATED));
    assert.deepEqual([chat.located, chat.host.refunds], [1, [7]]);
  },

  async "shares state both ways"(chat) {
    const counted = ["user: count", "assistant: Counted."];
    chat.say("count");
    await chat.shows(counted);
    await eventually(() => assert.deepEqual(chat.client.state(), { count: 1 }));
    chat.client.setState({ count: 10, theme: "dark" });
    chat.say("count");
    await chat.endsWith([...counted, ...counted]);
    assert.deepEqual(chat.client.state(), { count: 11, theme: "dark" });
  },

  async "stops a run, and keeps what it had said"(chat) {
    const lines = ["user: slow", "assistant: One,"];
    chat.say("slow");
    await eventually(() => assert.deepEqual(chat.client.lines(), lines));
    chat.client.stop();
    await eventually(() => assert.ok(chat.host.turns[0].signal.aborted));
    await chat.endsWith(lines);
  },

  async "reports a failure, and goes on"(chat) {
    chat.say("fail");
    await chat.endsWith(["user: fail", "assistant: Trying."], { errors: ["The agent failed."] });
  },

  async "shows a subagent's work, which the loop does not see"(chat) {
    chat.say("research");
    await chat.endsWith(turnOf("research", RESEARCHED, ...RESEARCH));
  },

  async "keeps a subagent's work apart through an approval in the same turn"(chat) {
    chat.say("review");
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("review", RESEARCHED, ...RESEARCH, "assistant: On it.", REFUNDED));
  },

  async "keeps a subagent's work apart through an approval in a later turn"(chat) {
    const first = turnOf("research", RESEARCHED, ...RESEARCH);
    chat.say("research");
    await chat.shows(first);
    chat.say("refund");
    await chat.answer(APPROVE);
    await chat.endsWith([...first, ...turnOf("refund", REFUNDED)]);
  },

  async "approves a subagent's call"(chat) {
    chat.say("delegate");
    await chat.answer(APPROVE);
    const work = ["  assistant: Digging.", `  remote_${REFUNDED}`, "  assistant: Found it."];
    await chat.endsWith(turnOf("delegate", RESEARCHED, ...work));
    assert.deepEqual(chat.host.refunds, [7]);
  },
};

/** Declares a test for each scenario but those named, which the caller pins with tests of its own. */
export function itPasses(chat, { except = [] } = {}) {
  for (const title of except) assert.ok(title in scenarios, `there is no scenario "${title}"`);
  for (const [title, scenario] of Object.entries(scenarios))
    if (!except.includes(title)) it(title, () => scenario(chat));
}

/** For a client that can get its thread back. */
export function itApprovesAfterReload(chat) {
  it("approves after a reload mid-approval", async () => {
    chat.say("refund");
    await chat.asked();
    await chat.reload();
    await chat.answer(APPROVE);
    await chat.endsWith(turnOf("refund", REFUNDED));
    assert.deepEqual(chat.host.refunds, [7]);
  });
}
