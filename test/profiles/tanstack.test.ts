import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { input, post, serve, user } from "../support/server.js";

describe("TanStack's client, known by the mark on its messages", () => {
  it("gets the binding with which it answers an interrupt, beside the question's own metadata", async () => {
    const { url } = await serve({
      agent: (turn) => turn.ask({ prompt: "?", responseSchema: { type: "number", minimum: 1 } }),
    });
    const messages = [{ ...user("hi"), metadata: { tanstack: {} } }];
    const [{ id, metadata }] = (await post(url, input({ protocolVersion: undefined, runId: "r1", messages })))
      .interrupts;
    assert.deepEqual(metadata, {
      mode: "free_text",
      "tanstack:interruptBinding": {
        v: 1,
        kind: "generic",
        interruptId: id,
        interruptedRunId: "r1",
        generation: 0,
        responseSchemaHash: `sha256:${hash("sha256", '{"minimum":1,"type":"number"}')}`,
      },
    });
  });
});
