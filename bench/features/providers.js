import assert from "node:assert/strict";
import { fromAiSdk, fromAnthropic, fromOpenAI, toAiSdk, toAnthropic, toOpenAI } from "agui-middleware/providers";
import { expectedTexts, tokenAt } from "../contenders/model.js";
import { mount } from "../contenders/ours.js";
import { textsIn } from "../harness/connections.js";
import { cpuPerTask, cpuPerUnit } from "../harness/rounds.js";

const choice = (delta, finish_reason = null) => ({ model: "model", choices: [{ index: 0, delta, finish_reason }] });

/** `chunks` is what each provider's SDK yields for an answer, already parsed. */
const BRIDGES = [
  {
    name: "openai",
    to: toOpenAI,
    from: fromOpenAI,
    chunks: (tokens) => [...tokens.map((content) => choice({ content })), choice({}, "stop")],
  },
  {
    name: "anthropic",
    to: toAnthropic,
    from: fromAnthropic,
    chunks: (tokens) => [
      { type: "message_start", message: { model: "model", usage: { input_tokens: 10, output_tokens: 1 } } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      ...tokens.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: tokens.length } },
      { type: "message_stop" },
    ],
  },
  {
    name: "ai-sdk",
    to: toAiSdk,
    from: fromAiSdk,
    chunks: (tokens) => [
      { type: "text-start", id: "0" },
      ...tokens.map((text) => ({ type: "text-delta", id: "0", text })),
      { type: "text-end", id: "0" },
      { type: "finish-step", finishReason: "stop", usage: { inputTokens: 10 }, response: { modelId: "model" } },
      { type: "finish" },
    ],
  },
];

/** A history of whole exchanges, each with a question, a call, its result and an answer, and then one more question. */
function historyWithCalls(count) {
  const exchange = (_, index) => {
    const call = { id: `call${index}`, type: "function", function: { name: "look_up", arguments: '{"order":1}' } };
    return [
      { id: `a${index}`, role: "user", content: "Where is my order?" },
      { id: `b${index}`, role: "assistant", toolCalls: [call] },
      { id: `c${index}`, role: "tool", toolCallId: call.id, content: "In transit" },
      { id: `d${index}`, role: "assistant", content: "It is on its way." },
    ];
  };
  return [
    ...Array.from({ length: Math.ceil(count / 4) }, exchange).flat(),
    { id: "last", role: "user", content: "Thanks" },
  ];
}

const REPEATS = 100;

const providerRequests = {
  name: "provider-requests",
  sizes: [100, 1000],
  counts: "messages",
  settings: { warmUpMs: 300, roundMs: 100 },
  features: BRIDGES.map(({ name, to }) => ({
    name: `to-${name}`,
    label: `\`${to.name}\`, µs`,
    serve(size) {
      const { signal } = new AbortController();
      const turn = { messages: historyWithCalls(size), tools: [], context: [], clientInstructions: [], signal };
      function build() {
        for (let count = 0; count < REPEATS; count++) assert.equal(to(turn).messages.length, turn.messages.length);
        return REPEATS;
      }
      return { build };
    },
    sample: () => cpuPerUnit(({ call }) => call("build")),
  })),
};

const providerStreams = {
  name: "provider-streams",
  sizes: [1000, 10_000],
  counts: "tokens",
  features: BRIDGES.map(({ name, from, chunks }) => ({
    name: `from-${name}`,
    label: `A run through \`${from.name}\`, µs`,
    serve(tokens) {
      const script = chunks(Array.from({ length: tokens }, (_, index) => tokenAt(index)));
      async function* stream() {
        for (const chunk of script) yield chunk;
      }
      return mount({ agent: async (turn) => void (await turn.pipe(from(stream()))) });
    },
    sample(tokens) {
      const expected = expectedTexts({ tokens });
      return cpuPerTask(async (client) => assert.deepEqual(textsIn(await client.run()), expected));
    },
  })),
};

export const groups = [providerRequests, providerStreams];
