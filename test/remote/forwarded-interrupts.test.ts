import assert from "node:assert/strict";
import { createRemoteAgentTool } from "../../lib/index.js";
import { startPeer } from "../client/peer.js";
import { input, post, serve } from "../support/server.js";
import { frontend, ofType } from "../support/waiting.js";

describe("a remote agent's forwarded interrupt", () => {
  it("never reaches a Nexus client as a frontend tool to run", async () => {
    const interrupts = [{ id: "i", reason: "tool_result", metadata: { name: "read_clipboard", arguments: "{}" } }];
    const { endpoint } = await startPeer(({ run }) => run([], { outcome: { type: "interrupt", interrupts } }));
    const tool = createRemoteAgentTool({ name: "child", endpoint, interrupts: "forward" });
    const run = (turn) => turn.callTool({ name: tool.name, args: { task: "Go" } });
    const { url } = await serve({ profile: "nexus", agent: { run, tools: [tool] } });

    const { events } = await post(url, input({ tools: [frontend("read_clipboard")] }));
    assert.deepEqual(Object.keys(ofType(events, "STATE_SNAPSHOT").at(-1).snapshot), ["interrupt"]);
  });
});
