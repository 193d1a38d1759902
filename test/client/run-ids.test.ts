import assert from "node:assert/strict";
import { createAguiClient } from "../../lib/client/index.js";
import { finished, recorder, said, started, startPeer } from "./peer.js";

describe("the ids of a run", () => {
  const asked = { threadId: "t", runId: "r" };
  const earlier = { threadId: "t", runId: "earlier" };
  const foreign = { threadId: "other", runId: "other" };
  const current = { protocolVersion: "1.0" };

  async function run(events, input = asked) {
    const { endpoint } = await startPeer(({ send, response }) => (send(...events), response.end()));
    const { logger, warnings } = recorder();
    return { ...(await createAguiClient({ endpoint, logger }).run(input)), warnings: warnings() };
  }

  for (const [fault, opens, closes, code, message] of [
    ["finishes under another runId", asked, earlier, "protocol_violation", /ids of RUN_FINISHED/],
    ["finishes on another thread", asked, { ...asked, threadId: "u" }, "protocol_violation", /ids of RUN_FINISHED/],
    ["only replays an earlier run", earlier, earlier, "truncated", /without the run that was asked for/],
    ["answers for another thread", foreign, foreign, "truncated", /without the run that was asked for/],
  ]) {
    it(`fail a 1.0 server that ${fault}, and are a warning from an older one`, async () => {
      await assert.rejects(run([started(opens, current), finished(closes)]), { code, message });
      const { outcome, warnings } = await run([started(opens), finished(closes)]);
      assert.equal(outcome, "success");
      assert.match(warnings.join(), message);
    });
  }

  it("may differ in a run that is replayed first", async () => {
    const replay = [started(earlier, current), finished(earlier)];
    const { text, warnings } = await run([replay, started(asked, current), said("m", "new"), finished(asked)]);
    assert.deepEqual([text, warnings], ["new", []]);
  });

  it("do not hide the error of a run that failed before it started", async () => {
    const { error } = await run([started(earlier, current), finished(earlier), { type: "RUN_ERROR", message: "no" }]);
    assert.deepEqual(error, { message: "no" });
  });

  it("may both be the server's own when the caller gave neither", async () => {
    const { threadId, warnings } = await run([started(foreign, current), finished(foreign)], {});
    assert.deepEqual([threadId, warnings], ["other", []]);
  });
});
