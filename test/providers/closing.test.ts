import assert from "node:assert/strict";
import { fromAiSdk, fromAnthropic, fromOpenAI } from "../../lib/providers/index.js";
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
      assert.equal((await items.next()).value, "Hel");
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
