import assert from "node:assert/strict";
import { aggregateTokenUsage } from "@ag-ui/core";
import { fromAnthropic, toAiSdk, toAnthropic, toOpenAI } from "../../lib/providers/index.js";
import { PDF, PNG } from "./files.js";
import {
  anthropicAt,
  assistant,
  call,
  drain,
  handle,
  inline,
  linked,
  messageEvents,
  result,
  textBlock,
  thinkingBlock,
  toolBlock,
  turnOf,
  useModelServer,
  user,
  viaAnthropic,
} from "./models.js";

const png = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } };

describe("toAnthropic", () => {
  it("builds a streaming request with no empty system prompt or tool list", () => {
    assert.deepEqual(toAnthropic(turnOf()), {
      messages: [{ role: "user", content: [{ type: "text", text: "Hi" }] }],
      stream: true,
    });
  });

  it("puts a batch's results, then the user's next words, in one message", () => {
    const { messages } = toAnthropic(
      turnOf([
        user("Hi"),
        assistant("", call("a"), call("b"), call("c"), call("d")),
        result("a", [inline("audio", "audio/wav")]),
        result("b", [inline("image", "image/png")]),
        result("c", [{ type: "text", text: "Row 3" }, inline("image", "image/png")], "Bad file"),
        result("d", "", ""),
        user("And?"),
      ]),
    );
    assert.deepEqual(messages[2].content, [
      { type: "tool_result", tool_use_id: "a", content: "" },
      { type: "tool_result", tool_use_id: "b", content: [png] },
      { type: "tool_result", tool_use_id: "c", content: "Bad file\n\nRow 3", is_error: true },
      { type: "tool_result", tool_use_id: "d", content: "The call failed.", is_error: true },
      { type: "text", text: "And?" },
    ]);
  });

  it("passes images, PDFs and its own file handles", () => {
    const parts = [
      linked("image", `data:image/png;base64,${PNG}`),
      linked("image", "https://example.com/a"),
      inline("document", "Application/PDF; version=1.7", PDF),
      handle("document", "anthropic"),
    ];
    assert.deepEqual(toAnthropic(turnOf([user(parts)])).messages[0].content, [
      png,
      { type: "image", source: { type: "url", url: "https://example.com/a" } },
      { type: "document", source: { type: "base64", media_type: "application/pdf", data: PDF } },
      { type: "document", source: { type: "file", file_id: "file-1" } },
    ]);
  });

  it("leaves out reasoning that it did not sign", () => {
    const values = [undefined, "raw", "null", '{"issuer":"anthropic/anthropic","signature":{"signature":7}}'];
    const reasoning = values.map((encryptedValue) => ({ id: "r", role: "reasoning", content: "Hm", encryptedValue }));
    const { messages } = toAnthropic(turnOf([user("Hi"), ...reasoning, assistant("Yes"), user("Why?")]));
    assert.deepEqual(messages[1].content, [{ type: "text", text: "Yes" }]);
  });
});

describe("fromAnthropic", () => {
  const model = useModelServer();
  const read = (events) => (model.script(events), drain(viaAnthropic(model)));

  it("yields text, and calls with or without arguments", async () => {
    const blocks = [textBlock("One ", "moment"), toolBlock("a", "f", '{"x"', ":1}"), toolBlock("b", "g", "")];
    const { text, calls, ended } = await read(messageEvents(blocks, "tool_use"));
    assert.deepEqual([text, calls, ended], ["One moment", [call("a", "f", '{"x":1}'), call("b", "g")], ["a", "b"]]);
  });

  it("reads the SDK's stream helper", async () => {
    model.script(messageEvents([textBlock("Hel", "lo")]));
    const stream = anthropicAt(model).messages.stream({ model: "claude", max_tokens: 9, ...toAnthropic(turnOf()) });
    const { text, error } = await drain(fromAnthropic(stream));
    assert.deepEqual([text, error], ["Hello", undefined]);
  });

  it("does not announce a call that Anthropic runs itself", async () => {
    const search = [
      { type: "server_tool_use", id: "s", name: "web_search", input: {} },
      { type: "input_json_delta", partial_json: "{}" },
    ];
    const { items } = await read(messageEvents([search, textBlock("Found")]));
    assert.deepEqual(
      items.filter(({ usage }) => !usage),
      ["Found"],
    );
  });

  it("returns thinking, hidden and redacted too, to Anthropic and to nobody else", async () => {
    const redacted = { type: "redacted_thinking", data: "SECRET-3" };
    const blocks = [thinkingBlock(" Hm\n", "SECRET-1"), thinkingBlock("", "SECRET-2"), [redacted], textBlock("Yes")];
    const { reasoning } = await read(messageEvents(blocks));
    const turn = turnOf([user("Hi"), ...reasoning, assistant("Yes"), user("Why?")]);
    assert.deepEqual(toAnthropic(turn).messages[1].content, [
      { type: "thinking", thinking: " Hm\n", signature: "SECRET-1" },
      { type: "thinking", thinking: "", signature: "SECRET-2" },
      redacted,
      { type: "text", text: "Yes" },
    ]);
    for (const request of [toOpenAI(turn), toAiSdk(turn), toAnthropic(turn, { provider: "minimax" })]) {
      assert.doesNotMatch(JSON.stringify(request), /SECRET/);
    }
  });

  it("adds the cache counts into the input total, and keeps a count that the end leaves null", async () => {
    const start = { cache_read_input_tokens: 200, cache_creation_input_tokens: 30 };
    const end = { input_tokens: null, cache_read_input_tokens: null, output_tokens_details: { thinking_tokens: 2 } };
    const { usage } = await read(messageEvents([], "end_turn", { start, end }));
    const totals = { inputTokens: 240, outputTokens: 5, totalTokens: 245 };
    const parts = { cachedInputTokens: 200, cacheWriteInputTokens: 30, reasoningTokens: 2 };
    assert.deepEqual(aggregateTokenUsage(usage), [{ provider: "anthropic", model: "claude", ...totals, ...parts }]);
  });

  it("throws a refusal with its explanation", async () => {
    const stop_details = { type: "refusal", explanation: "Against policy." };
    const { error } = await read(messageEvents([], "refusal", { stop_details }));
    assert.deepEqual([error.code, error.message], ["model_refused", "The model declined to answer. Against policy."]);
  });

  it("does not end a call that the token limit cut off", async () => {
    const { error, ended } = await read(messageEvents([toolBlock("a", "delete_all", "")], "max_tokens"));
    assert.deepEqual([error.code, ended], ["model_truncated", []]);
  });

  it("throws when the stream ends before its stop reason, and still reports the prompt's cost", async () => {
    const { error, usage } = await read(messageEvents([textBlock("Hel")]).slice(0, -2));
    assert.deepEqual([error.code, usage[0].inputTokens], ["model_incomplete", 10]);
  });

  it("throws an error event, with or without the SDK", async () => {
    const failure = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
    const events = messageEvents([textBlock("Hel")]).toSpliced(3, 0, failure);
    assert.match((await read(events)).error.message, /Overloaded/);
    const bare = (async function* () {
      yield* events;
    })();
    assert.equal((await drain(fromAnthropic(bare))).error.cause, failure.error);
  });
});
