import assert from "node:assert/strict";
import { once } from "node:events";
import { createBus } from "../../lib/index.js";
import { fromAiSdk, fromAnthropic, fromOpenAI } from "../../lib/providers/index.js";
import { createTestChat } from "../../lib/testing/index.js";
import * as mock from "./models.js";

const { anthropicAt, chunk, HANG, messageEvents, openaiAt, textBlock, useModelServer } = mock;
const begun = messageEvents([textBlock("Hel")]).slice(0, 3);

describe("closing a source whose request has no signal", () => {
  const model = useModelServer();
  const request = { model: "m", max_tokens: 100, messages: [{ role: "user", content: "Hi" }], stream: true };

  for (const [name, events, source] of [
    ["OpenAI", [chunk({ content: "Hel" })], () => fromOpenAI(openaiAt(model).chat.completions.create(request))],
    ["Anthropic", begun, () => fromAnthropic(anthropicAt(model).messages.create(request))],
    ["Anthropic messages.stream", begun, () => fromAnthropic(anthropicAt(model).messages.stream(request))],
  ]) {
    it(`hangs up on a silent model: ${name}`, async () => {
      model.script([...events, HANG]);
      const items = source()[Symbol.asyncIterator]();
      const { value } = await items.next();
      assert.equal(value.usage ? (await items.next()).value : value, "Hel");
      const reading = items.next().catch(() => {});
      await Promise.all([items.return(), reading, model.closed[0]]);
      assert.equal((await items.next()).done, true);
    });
  }

  for (const reads of [true, false]) {
    it(`closes any other stream, ${reads ? "in the middle of a read" : "before it is read"}`, async () => {
      const reason = await new Promise((resolve) => {
        const chunks = { next: () => new Promise(() => {}), return: async () => resolve("closed") };
        const items = fromAiSdk({ [Symbol.asyncIterator]: () => chunks })[Symbol.asyncIterator]();
        if (reads) items.next();
        items.return();
      });
      assert.equal(reason, "closed");
    });
  }
});

describe("a model whose connection breaks mid-answer", () => {
  const model = useModelServer();
  const item = { type: "response.output_item.added", output_index: 0, item: { type: "message" } };

  for (const [name, events, via] of [
    ["Chat Completions", [chunk({ content: "Hel" })], mock.viaOpenAI],
    ["Responses", [item, { type: "response.output_text.delta", output_index: 0, delta: "Hel" }], mock.viaResponses],
    ["Anthropic", begun, mock.viaAnthropic],
    ["the AI SDK", begun, mock.viaAiSdk],
  ]) {
    for (const breaking of ["destroy", "resetAndDestroy"]) {
      it(`gives model_incomplete, with the SDK's error as its cause: ${name}, ${breaking}`, async () => {
        model.script([...events, HANG]);
        async function read() {
          for await (const item of via(model)) if (item === "Hel") model.socket[breaking]();
        }
        await assert.rejects(read, ({ code, cause }) => code === "model_incomplete" && cause instanceof Error);
      });
    }
  }
});

describe("a reply from Anthropic", () => {
  const model = useModelServer();
  const usage = { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 1 };
  const start = { ...begun[0], message: { ...begun[0].message, model: "m", usage } };
  const input = { provider: "anthropic", model: "m", inputTokens: 100, cachedInputTokens: 90 };

  async function usageOf(rest, stops) {
    model.script([start, ...begun.slice(1), ...rest]);
    const bus = createBus();
    const ended = once(bus, "agui.run.end");
    const chat = createTestChat({ bus, agent: async (turn) => void (await turn.pipe(mock.viaAnthropic(model))) });
    await chat.send("Hi", { onEvent: ({ delta }) => void (stops && delta && chat.stop()) });
    return (await ended)[0].usage;
  }

  it("counts its prompt though it is stopped, and makes up no count for its output", async () => {
    assert.deepEqual(await usageOf([HANG], true), [input]);
  });

  it("counts its prompt once when it is whole", async () => {
    const end = {
      type: "message_delta",
      delta: { stop_reason: "end_turn" },
      usage: { input_tokens: 15, output_tokens: 7 },
    };
    assert.deepEqual(await usageOf([end], false), [{ ...input, inputTokens: 105, outputTokens: 7, totalTokens: 112 }]);
  });
});
