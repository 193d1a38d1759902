import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { fromLangGraph, fromOpenAIAgents, toOpenAIAgents } from "../../lib/providers/index.js";
import { assistant, drain, handle, linked, turnOf, user } from "./models.js";

// The models suite runs these against the frameworks themselves, which need a later Node.
describe("a bridge to an agent framework", () => {
  for (const [what, source, advice] of [
    ["a run that is not streamed", () => fromOpenAIAgents({ newItems: [] }), /stream: true/],
    ["a graph's stream that was not awaited", () => fromLangGraph(Promise.resolve()), /await graph\.stream/],
    ["a graph's stream in its default mode", () => fromLangGraph(Readable.from([{ model: {} }])), /streamMode/],
    ["a graph's stream of messages alone", () => fromLangGraph(Readable.from([[{ type: "ai" }, {}]])), /streamMode/],
  ]) {
    it(`names the fix for ${what}`, async () => assert.match((await drain(source())).error.message, advice));
  }

  it("gives the Agents SDK only the new message, with its links and file handles", () => {
    const url = "https://files.example.com/a.pdf";
    const turn = turnOf([user("Old"), assistant("Yes"), user([linked("document", url), handle("image", "openai")])]);
    assert.deepEqual(toOpenAIAgents(turn), [
      {
        role: "user",
        content: [
          { type: "input_file", file: url, filename: undefined },
          { type: "input_image", image: { id: "file-1" } },
        ],
      },
    ]);
  });
});
