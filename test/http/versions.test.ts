import assert from "node:assert/strict";
import { echo } from "../support/core.js";
import { input, post, serve } from "../support/server.js";

describe("a client that declares another version", () => {
  for (const protocolVersion of ["1.1", "1.10", "next"]) {
    it(`is served 1.0 for ${protocolVersion}, which is logged`, async () => {
      const { url, logs } = await serve({ agent: echo });
      const { events, last, text } = await post(url, input({ protocolVersion }));
      assert.deepEqual([events[0].protocolVersion, text, last.outcome], ["1.0", "You said: hi", { type: "success" }]);
      assert.match(logs.find(({ level }) => level === "warn").protocolVersion, new RegExp(protocolVersion));
    });
  }
});
