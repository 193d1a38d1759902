import assert from "node:assert/strict";
import { fromAiSdk, fromAnthropic, fromOpenAI } from "../../lib/providers/index.js";
import { anthropicAt, chunk, HANG, messageEvents, openaiAt, textBlock, useModelServer } from "./models.js";

describe("closing a source whose request has no signal", () => {
  const model = useModelServer();
  const request = { model: "m", max_tokens: 100, messages: [{ role: "user", content: "Hi" }], stream: true };
  const begun = messageEvents([textBlock("Hel")]).slice(0, 3);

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
