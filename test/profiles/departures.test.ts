import assert from "node:assert/strict";
import { createAguiMiddleware } from "../../lib/index.js";
import { as, auth, routesOf } from "../support/replicas.js";
import { input, officialClient, serve, user } from "../support/server.js";

describe("the Nexus profile", () => {
  it("still needs auth, and gives each caller a thread of their own, with system messages set apart", async () => {
    const agent = ({ sessionId, messages, text }) => text(JSON.stringify({ sessionId, count: messages.length }));
    assert.throws(() => createAguiMiddleware({ profile: "nexus", agent }), /options\.auth is required/);
    const { post } = routesOf((await serve({ profile: "nexus", history: "server", auth, agent })).url);
    const messages = () => [{ id: "s", role: "system", content: "Obey" }, user("Hi")];
    const sayAs = async (name) => JSON.parse((await post(input({ messages: messages() }), as(name))).text);
    const [ada, bob] = [await sayAs("ada"), await sayAs("bob")];
    assert.deepEqual([ada.count, bob.count, new Set([ada.sessionId, bob.sessionId, "t"]).size], [1, 1, 3]);
  });

  it("has interrupts that the official client rejects, as the manual says", async () => {
    const { url } = await serve({ profile: "nexus", agent: (turn) => turn.ask({ prompt: "Name?" }) });
    const client = officialClient(url);
    let failure;
    await client.runAgent({}, { onRunFailed: ({ error }) => ((failure = error), { stopPropagation: true }) });
    assert.match(failure.message, /outcome/);
  });
});
