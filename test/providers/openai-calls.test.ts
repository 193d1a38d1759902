import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { fromOpenAI } from "../../lib/providers/index.js";
import { createTestChat } from "../../lib/testing/index.js";
import { callChunk, chunk } from "./models.js";

describe("fromOpenAI, given calls to two tools at one index", () => {
  for (const [quirk, id, text, args] of [
    ["under one id", "call_0", '{"x":1}', { x: 1 }],
    ["with no ids, the first with no arguments", "", "", {}],
  ]) {
    it(`tells them apart ${quirk}`, async () => {
      const chunks = [callChunk(0, id, "list", text), callChunk(0, id, "remove", '{"y":2}'), chunk({}, "tool_calls")];
      const chat = createTestChat({ agent: (turn) => turn.pipe(fromOpenAI(Readable.from(chunks))) });
      const { result } = await chat.send("go").finally(() => chat.close());
      assert.deepEqual(
        result.toolCalls.map((call) => [call.name, call.args]),
        [
          ["list", args],
          ["remove", { y: 2 }],
        ],
      );
    });
  }
});
