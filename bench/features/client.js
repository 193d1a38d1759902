import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";
import { createRemoteAgentTool } from "agui-middleware";
import { createAguiClient } from "agui-middleware/client";
import { expectedTexts } from "../contenders/model.js";
import { mount } from "../contenders/ours.js";
import { historyOf, textsIn } from "../harness/connections.js";
import { timesUnder } from "../harness/report.js";
import { cpuPerTask, cpuPerUnit } from "../harness/rounds.js";
import { startSubject } from "../harness/subject.js";

const TOKENS = { sizes: [1000, 10_000], counts: "tokens" };
const IDS = { threadId: "thread", runId: "run" };

/** The other end: the floor, in a process of its own, which sends an event for every token. */
async function startRemote(params) {
  const module = new URL("../contenders/floor.js", import.meta.url).href;
  const { url, stop } = await startSubject({ module, params });
  return { facts: { url }, stop };
}

/** Each resolves to the thread's messages after a run. */
const CLIENTS = {
  ours(url) {
    const client = createAguiClient({ endpoint: url });
    return async (messages) => (await client.run({ ...IDS, messages })).messages;
  },
  official: (url) => async (initialMessages) => {
    const agent = new HttpAgent({ url, threadId: IDS.threadId, initialMessages });
    await agent.runAgent({ runId: IDS.runId });
    return agent.messages;
  },
};

function clients(name, history, times) {
  const feature = (kind, label) => ({
    name: `${name}-${kind}`,
    label: `${label} with ${history} messages, µs`,
    serve(tokens, { url }) {
      const run = CLIENTS[kind](url);
      const messages = JSON.parse(historyOf(history, 200));
      const [expected] = expectedTexts({ tokens });
      return { run: async () => assert.equal((await run(messages))[history].content, expected) };
    },
    sample: () => cpuPerUnit(({ call }) => call("run").then(() => 1)),
  });
  const target = timesUnder(times, `${name}-official`, "`HttpAgent`");
  const features = [
    feature("official", "`HttpAgent`"),
    { ...feature("ours", "Our client"), targets: [target, target] },
  ];
  return { ...TOKENS, name, fixture: (tokens) => startRemote({ tokens }), settings: { warmUpMs: 1000 }, features };
}

const client = clients("client", 0, 3);
const clientWithHistory = clients("client-history", 500, 15);

const remote = {
  ...TOKENS,
  name: "remote",
  // The tool makes up its own ids, and looks for them in the answer.
  fixture: (tokens) => startRemote({ tokens, echoesIds: true }),
  features: [
    {
      name: "delegate",
      label: "A remote agent relayed as a subagent, µs",
      serve(_, { url }) {
        const tool = createRemoteAgentTool({ name: "remote", endpoint: url, cache: false });
        const run = async (turn) => (await turn.callTool({ name: tool.name, args: { task: "Find it" } })).error;
        return mount({ agent: { tools: [tool], run } });
      },
      sample(tokens) {
        const expected = expectedTexts({ tokens });
        return cpuPerTask(async (connections) => {
          const events = await connections.run();
          assert.equal(events.at(-1).result, undefined);
          assert.deepEqual(textsIn(events), expected);
        });
      },
    },
  ],
};

export const groups = [client, clientWithHistory, remote];
