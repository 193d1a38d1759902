import assert from "node:assert/strict";
import { serve } from "../support/server.js";
import { CLIENTS, strictClient } from "../support/waiting.js";

describe("an older client's binary attachment", () => {
  for (const source of [{ data: "AAAA" }, { url: "https://example.com/a.pdf" }, { id: "file-1" }]) {
    it(`comes back in a snapshot that the client can read, given by ${Object.keys(source)}`, async () => {
      const { url } = await serve({ agent: (turn) => turn.ask({ prompt: "Summarise it?" }) });
      const client = strictClient(url, CLIENTS["@ag-ui/client 0.0.59"]);
      const events = await client.say([{ type: "binary", mimeType: "application/pdf", ...source }]);
      assert.equal(events.at(-1).outcome.type, "interrupt");
      assert.ok(JSON.stringify(client.messages[0]).includes(Object.values(source)[0]));
    });
  }
});
