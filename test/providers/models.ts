import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createAnthropic } from "@ai-sdk/anthropic";
import Anthropic from "@anthropic-ai/sdk";
import { simulateReadableStream, streamText } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import OpenAI from "openai";
import {
  fromAiSdk,
  fromAnthropic,
  fromOpenAI,
  fromOpenAIResponses,
  toAiSdk,
  toAnthropic,
  toOpenAI,
  toOpenAIResponses,
} from "../../lib/providers/index.js";
import { SAMPLES } from "./files.js";

/** In a scripted response: leave the connection open from here on. */
export const HANG = Symbol("hang");

/** A model API on loopback for the enclosing `describe`. Each request gets the next scripted list of events. */
export function useModelServer() {
  const model = { url: "", requests: [], closed: [], responses: [], script: (...all) => model.responses.push(...all) };
  const server = createServer(async (req, res) => {
    model.requests.push(await json(req));
    model.closed.push(once(res, "close"));
    model.socket = req.socket;
    const events = model.responses.shift();
    if (!events) return res.writeHead(400).end('{"error":{"message":"nothing is scripted for sk-secret"}}');
    res.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) {
      if (event === HANG) return;
      res.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    res.end(req.url.endsWith("/chat/completions") ? "data: [DONE]\n\n" : "");
  });
  before(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    model.url = `http://127.0.0.1:${server.address().port}`;
  });
  beforeEach(() => Object.assign(model, { requests: [], closed: [], responses: [] }));
  after(() => server.close().closeAllConnections());
  return model;
}

export const chunk = (delta, finish_reason = null) => ({ model: "gpt", choices: [{ index: 0, delta, finish_reason }] });
export const callChunk = (index, id, name, args) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: args } }] });

/** A Messages response. Each block is its start, then its deltas. */
export function messageEvents(blocks, stop_reason = "end_turn", { start, end, stop_details } = {}) {
  const usage = { input_tokens: 10, output_tokens: 1, ...start };
  return [
    { type: "message_start", message: { id: "msg", role: "assistant", model: "claude", content: [], usage } },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason, stop_details }, usage: { output_tokens: 5, ...end } },
    { type: "message_stop" },
  ];
}

export const textBlock = (...pieces) => [
  { type: "text", text: "" },
  ...pieces.map((text) => ({ type: "text_delta", text })),
];
export const thinkingBlock = (thinking, signature) => [
  { type: "thinking", thinking: "", signature: "" },
  { type: "thinking_delta", thinking },
  { type: "signature_delta", signature },
];
export const toolBlock = (id, name, ...pieces) => [
  { type: "tool_use", id, name, input: {} },
  ...pieces.map((partial_json) => ({ type: "input_json_delta", partial_json })),
];

/** An AI SDK provider with no URL support, for the parts that Anthropic's never makes. */
export function scriptedProvider(...chunks) {
  const usage = { inputTokens: {}, outputTokens: {} };
  const finish = { type: "finish", finishReason: { unified: "stop" }, usage };
  return new MockLanguageModelV3({
    doStream: async () => ({ stream: simulateReadableStream({ chunks: [...chunks, finish] }) }),
  });
}

export const openaiAt = ({ url }) => new OpenAI({ baseURL: url, apiKey: "test", maxRetries: 0 });
export const anthropicAt = ({ url }) => new Anthropic({ baseURL: url, apiKey: "test", maxRetries: 0 });
export const aiSdkAt = ({ url }) => ({
  model: createAnthropic({ baseURL: url, apiKey: "test" })("claude-sonnet-5-5"),
  maxRetries: 0,
  onError() {},
});

/** One model call through each real SDK, as a source for `turn.pipe`. */
export const viaOpenAI = (model, turn = turnOf(), options = {}) =>
  fromOpenAI(
    openaiAt(model).chat.completions.create({ model: "gpt", ...toOpenAI(turn, options) }, { signal: turn.signal }),
    { provider: options.provider },
  );
export const viaResponses = (model, turn = turnOf(), options = {}) =>
  fromOpenAIResponses(
    openaiAt(model).responses.create({ model: "gpt", ...toOpenAIResponses(turn, options) }, { signal: turn.signal }),
    { provider: options.provider },
  );
export const viaAnthropic = (model, turn = turnOf(), options = {}) =>
  fromAnthropic(
    anthropicAt(model).messages.create(
      { model: "claude", max_tokens: 100, ...toAnthropic(turn, options) },
      { signal: turn.signal },
    ),
    { provider: options.provider },
  );
export const viaAiSdk = (model, turn = turnOf(), options = {}) =>
  fromAiSdk(streamText({ ...aiSdkAt(model), ...toAiSdk(turn, options) }).fullStream);

export const user = (content) => ({ id: "u", role: "user", content });
export const assistant = (content, ...toolCalls) => ({ id: "a", role: "assistant", content, toolCalls });
export const call = (id, name = "look", args = "{}") => ({ id, type: "function", function: { name, arguments: args } });
export const result = (toolCallId, content, error) => ({ id: "t", role: "tool", toolCallId, content, error });
export const inline = (type, mimeType, value = SAMPLES[mimeType] ?? "AAAA") => ({
  type,
  source: { type: "data", value, mimeType },
});
export const linked = (type, value, mimeType) => ({ type, source: { type: "url", value, mimeType } });
export const handle = (type, provider) => ({ type, source: { type: "file", value: "file-1", provider } });

export function turnOf(messages = [user("Hi")], rest = {}) {
  return { messages, tools: [], context: [], clientInstructions: [], signal: new AbortController().signal, ...rest };
}

/** What a source held, up to its end or its error. Reasoning and calls come as a history would hold them. */
export async function drain(source) {
  const held = { items: [], text: "", reasoning: [], calls: [], ended: [], usage: [], error: undefined };
  const find = (id) => [...held.reasoning, ...held.calls].find((entity) => entity.id === id) ?? {};
  try {
    for await (const item of source) {
      held.items.push(item);
      if (typeof item === "string") held.text += item;
      else if (item.type === "TEXT_MESSAGE_CONTENT") held.text += item.delta;
      else if (item.usage) held.usage.push(item.usage);
      else if (item.type === "TOOL_CALL_START") held.calls.push(call(item.toolCallId, item.toolCallName, ""));
      else if (item.type === "TOOL_CALL_ARGS") find(item.toolCallId).function.arguments += item.delta;
      else if (item.type === "TOOL_CALL_END") held.ended.push(item.toolCallId);
      else if (item.type === "REASONING_MESSAGE_CONTENT") find(item.messageId).content += item.delta;
      else if (item.type === "REASONING_ENCRYPTED_VALUE") find(item.entityId).encryptedValue = item.encryptedValue;
      else if (item.type === "REASONING_MESSAGE_START") {
        held.reasoning.push({ id: item.messageId, role: "reasoning", content: "" });
      }
    }
  } catch (error) {
    held.error = error;
  }
  return held;
}
