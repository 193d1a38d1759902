import assert from "node:assert/strict";
import { input, post, serve } from "../support/server.js";

describe("a turn", () => {
  it("can be spread and destructured", async () => {
    const { url } = await serve({
      async agent(turn) {
        const { text, callTool, tools, input } = { ...turn };
        const [{ error }] = await Promise.all([{ name: "nothing" }].map(callTool));
        text(`${input}, ${tools[0].name}, ${error}`);
      },
    });
    const { text } = await post(url, { ...input("hi"), tools: [{ name: "locate", description: "" }] });
    assert.equal(text, "hi, locate, Unknown tool: nothing");
  });
});
