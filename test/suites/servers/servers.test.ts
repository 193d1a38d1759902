import assert from "node:assert/strict";
import { cancel, createAguiClient, resolveApproval, resumeInput } from "../../../lib/client/index.js";
import { createRemoteAgentTool } from "../../../lib/index.js";
import { recorder } from "../../client/peer.js";
import { officialClient, serve, user } from "../../support/server.js";
import { startMockModel } from "./mock-model.js";
import { startServer } from "./start-server.js";

const SERVERS = [
  { title: "LangGraph", name: "langgraph" },
  { title: "LangGraph with emitInterruptOutcome", name: "langgraph", path: "/outcome" },
  { title: "Mastra", name: "mastra" },
  { title: "TanStack AI", name: "tanstack" },
  // Its interrupt tools have no code: the answer is the result.
  { title: "CopilotKit", name: "copilotkit", path: "/agent/default/run", approved: { approved: true }, refunds: [] },
];

const inputTokens = (usage) => usage.reduce((sum, entry) => sum + entry.inputTokens, 0);
const callsIn = (messages) => messages.flatMap(({ toolCalls = [] }) => toolCalls.map((call) => call.function));

for (const { title, name, path = "/", ...differences } of SERVERS) {
  const { approved = { refunded: 5 }, refunds = [{ amount: 5 }] } = differences;
  describe(`a ${title} server`, () => {
    const refundText = `Result: ${JSON.stringify(approved)}`;
    let model, server, endpoint, log, client;
    before(async () => {
      model = await startMockModel();
      server = await startServer(name, model.url);
      endpoint = server.origin + path;
    });
    after(() => (model.close(), server?.stop()));
    beforeEach(() => {
      model.refunds.length = 0;
      log = recorder();
      client = createAguiClient({ endpoint, logger: log.logger });
    });
    afterEach(() => assert.deepEqual(log.warnings(), []));

    const say = (content, { threadId, messages = [], state } = {}) =>
      client.run({ threadId, state, messages: [...messages, user(content)] });

    describe("called by the client", () => {
      it("answers each turn of a conversation", async () => {
        const first = await say("one");
        const second = await say("two", first);
        assert.deepEqual([first.text, second.text], ["You said one", "You said two"]);
        assert.deepEqual(
          second.messages.map(({ content }) => content),
          ["one", "You said one", "two", "You said two"],
        );
      });

      it("runs a tool of its own, and reports both model calls' usage", async () => {
        const run = await say("add");
        assert.deepEqual([run.outcome, run.text, run.pendingToolCallIds], ["success", 'Result: {"sum":5}', []]);
        assert.deepEqual(callsIn(run.messages), [{ name: "add", arguments: '{"a":2,"b":3}' }]);
        assert.equal(inputTokens(run.usage), 20);
        assert.equal((await say("more", run)).text, "You said more");
      });

      it("reports its model's failure", async () => {
        const { outcome, error } = await say("fail");
        assert.equal(outcome, "error");
        assert.match(error.message, /The model refused/);
      });

      it("waits for an approval, then makes the call once, and goes on to another", async () => {
        const approve = (run) => client.run(resumeInput(run, resolveApproval(run.interrupts[0].id, true)));
        const asked = await say("refund");
        assert.deepEqual([asked.outcome, model.refunds], ["interrupt", []]);
        const done = await approve(asked);
        assert.deepEqual([done.text, model.refunds], [refundText, refunds]);
        assert.deepEqual(callsIn(done.messages), [{ name: "refund", arguments: '{"amount":5}' }]);
        const again = await say("refund", done);
        assert.equal(again.outcome, "interrupt", again.error?.message);
        assert.deepEqual([(await approve(again)).text, model.refunds], [refundText, [...refunds, ...refunds]]);
      });
    });

    describe("called as a tool", () => {
      const toolWith = (options = {}) => createRemoteAgentTool({ name, endpoint, logger: log.logger, ...options });

      /** Serves an agent that hands its input to the server, and returns what came back. */
      async function serveParent() {
        const tool = toolWith({ interrupts: "forward" });
        const run = (turn) => turn.callTool({ name: tool.name, args: { task: turn.input } });
        const { url, logs } = await serve({ agent: { run, tools: [tool] } });
        return { url, logs, parent: createAguiClient({ endpoint: url }) };
      }

      it("gives its text, or its error", async () => {
        assert.deepEqual(await toolWith().execute({ task: "hello" }), { output: "You said hello" });
        assert.match((await toolWith().execute({ task: "fail" })).error, /run error: .*The model refused/);
      });

      it("shows its tool to the official client, and adds its usage to the run's", async () => {
        const { url } = await serveParent();
        const events = await officialClient(url).say("add");
        const { result, usage } = events.at(-1);
        assert.deepEqual([result, inputTokens(usage)], [{ output: 'Result: {"sum":5}' }, 20]);
        assert.ok(events.some(({ type, content }) => type === "TOOL_CALL_RESULT" && content === '{"sum":5}'));
      });

      it("fails, and does nothing, when it waits for an approval that is not forwarded", async () => {
        assert.match((await toolWith().execute({ task: "refund" })).error, /interrupted awaiting input: .*refund/);
        assert.deepEqual(model.refunds, []);
      });

      it("has the user approve a call whose name and arguments they are shown", async () => {
        const { parent, logs } = await serveParent();
        const asked = await parent.run({ messages: [user("refund")] });
        const [{ id, message, toolCallId }] = asked.interrupts;
        const call = asked.messages.flatMap(({ toolCalls = [] }) => toolCalls).find((call) => call.id === toolCallId);
        assert.match(message, /refund/);
        assert.match(message + (call?.function.arguments ?? ""), /"amount":5/);

        const done = await parent.run(resumeInput(asked, resolveApproval(id, true)));
        assert.deepEqual([done.result, done.pendingToolCallIds, model.refunds], [{ output: refundText }, [], refunds]);
        assert.deepEqual(callsIn(done.messages).slice(1), [{ name: "refund", arguments: '{"amount":5}' }]);
        assert.deepEqual([inputTokens(asked.usage), inputTokens(done.usage)], [10, 10]);
        assert.deepEqual(
          logs.filter(({ level }) => level !== "debug"),
          [],
        );
      });

      it("counts each model call once, through two approvals", async () => {
        const { parent } = await serveParent();
        const runs = [await parent.run({ messages: [user("refund twice")] })];
        for (let last; (last = runs.at(-1)).outcome === "interrupt";)
          runs.push(await parent.run(resumeInput(last, resolveApproval(last.interrupts[0].id, true))));
        assert.deepEqual(
          runs.map(({ usage }) => inputTokens(usage)),
          [10, 10, 10],
        );
      });

      for (const [what, answer] of [
        ["denies", (id) => resolveApproval(id, false)],
        ["dismisses", cancel],
      ]) {
        it(`does nothing when the user ${what} the approval`, async () => {
          const { parent } = await serveParent();
          const asked = await parent.run({ messages: [user("refund")] });
          const done = await parent.run(resumeInput(asked, answer(asked.interrupts[0].id)));
          assert.deepEqual([done.outcome, model.refunds], ["success", []]);
          assert.match(
            done.result.output ?? done.result.error,
            /denied|declined|not approved|false|cancel|interrupted/i,
          );
        });
      }
    });
  });
}
